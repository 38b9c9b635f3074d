"""What a ledger holds back, as a table and as checks."""

from dataclasses import replace

import polars as pl

from aml_pipeline.engine.checks import Check
from aml_pipeline.ledger.rows import IS_HELD, REASON, RULE
from aml_pipeline.ledger.version import LedgerVersion
from aml_pipeline.sources.tables import BATCH
from aml_pipeline.validation.findings import EXAMPLE_COUNT, Finding
from aml_pipeline.validation.ledger import allowed_bad_rows
from aml_pipeline.validation.rows import unreadable

PAYMENT = ["id", "time", "sender", "receiver", "amount", "currency"]
IN_SOURCE = "in_source"  # whether the source still has the row, so that it can be mended there
_FILES = pl.Schema({RULE: pl.String, "file": pl.String, REASON: pl.String, BATCH: pl.Int32})

_ADMIT = "`aml admit {dataset} --rule {rule}`"
# By rule: what it counts, and what to do.
_ADVICE = {
    "readable_files": ("Files that cannot be read", "Mend or remove them."),
    "same_conventions": (
        "Files that are written unlike the earlier ones",
        f"Export them as the others are, or read them as they are with {_ADMIT}.",
    ),
    "meets_expectations": (
        "Files that miss a critical expectation",
        f"Mend them or the suite, or take them as they are with {_ADMIT}.",
    ),
    "readable_rows": (
        "Unreadable rows",
        "Correct these rows, or raise max_bad_rows to quarantine them and go on.",
    ),
    "plausible_dates": (
        "Payments with a stray date",
        f"Correct the dates. If they are right, run {_ADMIT}.",
    ),
    "unique_ids": (
        "Rows that repeat an id of their file",
        "Keep one row for each id, or remove columns.id if it names no payment id.",
    ),
    "no_reused_ids": (
        "Payments with the id of another payment",
        "Give them ids of their own, or remove columns.id if ids start again in each file. To "
        f"correct a payment this much, mend its own file. {_ADMIT} keeps both payments.",
    ),
    "known_currencies": (
        "Payments in a currency without a rate",
        "Correct the currency. Or write in features.exchange_rates the worth of one unit of it, "
        "and of one unit of a currency that the champion knows: {rated}.",
    ),
    "known_accounts": (
        "Bookings on an account that `accounts` lacks",
        "Add the account to that table, or to `owners` if there is none, and the next run admits "
        f"its bookings. To take them as those of an outside party, run {_ADMIT}.",
    ),
    "same_accounts": (
        "Payments with an account that is spelt anew",
        "Write the ids as before. If only their case differs, you can set `account_case: "
        f"lower` and train again. If they are other accounts, run {_ADMIT}.",
    ),
}


def held_rows(ledger: LedgerVersion) -> pl.DataFrame:
    """A row for each held payment, unreadable row and held file, with its rule and its reason."""
    pages = [page for page in ledger.contents.pages if page.held]
    place = [RULE, "file", "line", REASON, BATCH]
    payments = ledger.aside(pages).filter(IS_HELD).select(*place, *PAYMENT).collect()
    rejected = ledger.unreadable().filter(pl.col("kind") != "label")
    rows = unreadable(rejected).with_columns(rejected[BATCH], pl.lit("readable_rows").alias(RULE))
    held = (batch for batch in ledger.contents.batches if batch.held_by)
    files = [(batch.held_by, batch.name, batch.held_because, batch.number) for batch in held]
    found = pl.concat([payments, rows, pl.DataFrame(files, _FILES, orient="row")], how="diagonal")
    is_current = pl.col(BATCH).is_in(mendable_batches(ledger))
    return found.with_columns(is_current.alias(IN_SOURCE)).sort(BATCH, "line")


def mendable_batches(ledger: LedgerVersion) -> list[int]:
    return [batch.number for batch in ledger.contents.batches if not batch.is_gone]


def held_checks(ledger: LedgerVersion, dataset: str, max_bad_rows: float) -> list[Check]:
    """Rows whose file has gone stay held and are counted, but they fail no check."""
    held, checks = held_rows(ledger), []
    standing = sum(ledger.contents.standing().values())
    rated = ", ".join(ledger.contents.rated_currencies or ())
    for rule, (counted, fix) in _ADVICE.items():
        own = held.filter(pl.col(RULE) == rule)
        present = own.filter(IN_SOURCE)
        examples = present.head(EXAMPLE_COUNT).select("file", "line", REASON).to_dicts()
        finding = Finding(
            len(present), counted, fix.format(dataset=dataset, rule=rule, rated=rated), examples
        )
        if rule == "readable_rows":
            allowed = allowed_bad_rows(max_bad_rows, standing + len(present))
            finding = replace(finding, allowed=allowed)
        if len(gone := own.filter(~pl.col(IN_SOURCE))):
            remark = (
                f"Still held from files that are gone, such as {gone['file'][0]}: {len(gone):,}."
            )
            finding = replace(finding, remark=remark)
        checks.append(finding.check(rule, finding.count <= finding.allowed))
    return checks
