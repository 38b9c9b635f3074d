"""The bookings whose other side is missing or amiss, as a table and as checks that warn."""

import polars as pl

from aml_pipeline.engine.checks import Check
from aml_pipeline.ledger.contents import Page
from aml_pipeline.ledger.held import IN_SOURCE, mendable_batches
from aml_pipeline.ledger.rows import REASON, RULE
from aml_pipeline.ledger.version import LedgerVersion
from aml_pipeline.sources.tables import BATCH
from aml_pipeline.validation.findings import EXAMPLE_COUNT, Finding
from aml_pipeline.validation.sides import DISAGREEING, FAULTS, PARTED, UNMATCHED

_WAITS = "waits"  # whether the other side may still come
# By rule: what it counts, and what to do.
_ADVICE = {
    UNMATCHED: (
        "Sides of an internal payment whose other side never came",
        "Each counts as one payment. If the export lacks the other side, add it. If that was "
        "booked further away than `pairing_window`, raise that setting.",
    ),
    DISAGREEING: (
        "Bookings that disagree with the other side of their reference",
        "Correct the wrong one. If a counterparty is one of your accounts, add that name to "
        "`accounts`.",
    ),
    PARTED: (
        "Later sides that remain payments of their own",
        "Each account's money is right, but nothing links the two. Export the counterparty on "
        "both sides, and name its column in `accounts.aliases`.",
    ),
}


def faulty_sides(ledger: LedgerVersion) -> pl.DataFrame:
    """With the columns of `held_rows`, although these bookings are not held."""
    faults = _faults(ledger)
    waiting = pl.when(_WAITS).then(pl.lit(" so far")).otherwise(pl.lit(""))
    return faults.with_columns(pl.col(REASON) + waiting).drop(_WAITS, "due")


def side_checks(ledger: LedgerVersion) -> list[Check]:
    """Sides whose file has gone fail no check, since nobody can mend them."""
    if not ledger.contents.has_bookings:
        return []
    faults, checks = _faults(ledger).filter(IN_SOURCE), []
    for rule, (counted, fix) in _ADVICE.items():
        own = faults.filter(pl.col(RULE) == rule, ~pl.col(_WAITS))
        examples = own.head(EXAMPLE_COUNT).select("file", "line", REASON).to_dicts()
        checks.append(Finding(len(own), counted, fix, examples).check(rule, own.is_empty()))
    return checks


def side_warnings(ledger: LedgerVersion) -> list[str]:
    return [check.message for check in side_checks(ledger) if not check.passed]


def waiting_note(ledger: LedgerVersion) -> str | None:
    if not ledger.contents.has_bookings or (waiting := _faults(ledger).filter(_WAITS)).is_empty():
        return None
    return (
        f"Sides of an internal payment that still wait for the other side: {len(waiting):,}, such "
        f"as {waiting['file'][0]}, line {waiting['line'][0]}. Each counts as one payment."
    )


def _faults(ledger: LedgerVersion) -> pl.DataFrame:
    def of_page(page: Page) -> pl.DataFrame:
        return ledger.side_table(page.joined.faults if page.joined else None, FAULTS)

    faults = pl.concat([FAULTS.to_frame(), *map(of_page, ledger.contents.pages)])
    now = ledger.contents.span[1] if ledger.contents.span else 0
    return faults.sort(BATCH, "line").with_columns(
        pl.col(BATCH).is_in(mendable_batches(ledger)).alias(IN_SOURCE),
        ((pl.col(RULE) == UNMATCHED) & (pl.col("due") > now)).alias(_WAITS),
    )
