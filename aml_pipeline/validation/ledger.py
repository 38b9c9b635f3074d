"""Count what breaks each of the LEDGER_RULES that hold for any one file too."""

from dataclasses import replace

import polars as pl

from aml_pipeline.settings.clock import DAY
from aml_pipeline.sources.tables import Tables
from aml_pipeline.validation import labels
from aml_pipeline.validation.allowance import allowance
from aml_pipeline.validation.findings import Finding, faulty, quoted
from aml_pipeline.validation.rows import empty_tables, incomplete, repeated_ids, unreadable

PLAUSIBLE_YEARS = 25
_MOST_HELD = 0.1  # as a share of all rows
_HELD = pl.Schema(
    {"rule": pl.String, "file": pl.String, "line": pl.Int64, "reason": pl.String, "in_source": bool}
)


def inspect_ledger(tables: Tables, max_bad_rows: float) -> dict[str, Finding]:
    """A stored ledger also gives the table `held`, and only an excerpt of its payments."""
    payments, held = tables["payments"], tables.frames.get("held", _HELD.to_frame())
    admitted = tables.facts.counts.get("payments", len(payments))
    mendable = held.filter("in_source")
    is_unread = pl.col("line").is_null() | (pl.col("rule") == "readable_rows")
    unread = pl.concat([unreadable(tables["rejected"]), _faults(mendable.filter(is_unread))])
    bad_rows = _unreadable_rows(unread, admitted, max_bad_rows)
    # Rows in quarantine are out of the data, so they break no other rule.
    rejected = (
        tables["rejected"].clear() if bad_rows.count <= bad_rows.allowed else tables["rejected"]
    )
    empty = empty_tables(tables, "payments")
    return {
        "not_empty": replace(empty, fix="Every payment is held. See `aml held`.")
        if len(held)
        else empty,
        "readable_rows": bad_rows,
        "schema": _incomplete_payments(payments),
        "unique_ids": repeated_ids(
            payments,
            "Keep one row for each id, or remove columns.id if it names no payment id.",
            _faults(mendable.filter(rule="unique_ids")),
        ),
        "little_is_held": _much_held(held, admitted),
        "finite_amounts": _non_finite_amounts(payments, rejected),
        "plausible_times": _placeholder_dates(tables),
        "known_label_values": labels.unknown_values(tables["labels"], rejected),
        "consistent_labels": labels.contradicted(tables["labels"]),
        "ordered_label_dates": labels.disordered_dates(tables),
        "labels_match_ledger": labels.ledger_mismatches(
            tables, allowed_bad_rows(max_bad_rows, len(tables["labels"]))
        ),
    }


def inspected(payments: pl.LazyFrame) -> pl.LazyFrame:
    """The columns that the rules read."""
    return payments.select(
        "id", "time", "sender", "receiver", "amount", "amount_received", "file", "line"
    )


def _faults(held: pl.DataFrame) -> pl.DataFrame:
    return held.select("file", "line", "reason")


def _unreadable_rows(faults: pl.DataFrame, sound_rows: int, max_bad_rows: float) -> Finding:
    """No allowance covers a whole file, which has no line."""
    finding = Finding.of_rows(
        faults.unique(["file", "line"], keep="first"),
        counted="Unreadable rows",
        fix="Correct these rows, or raise max_bad_rows to quarantine them and go on.",
    )
    if faults["line"].has_nulls():
        return replace(finding, fix="Mend these, or see `aml held` for the other ways.")
    return replace(finding, allowed=allowed_bad_rows(max_bad_rows, sound_rows + finding.count))


def allowed_bad_rows(max_bad_rows: float, rows: int) -> int:
    return int(pl.select(allowance(max_bad_rows, pl.lit(rows))).item())


def _much_held(held: pl.DataFrame, admitted: int) -> Finding:
    """A model of the remainder would be a model of another ledger."""
    implausible = held.filter(pl.col("line").is_not_null(), pl.col("rule") != "readable_rows")
    finding = Finding.of_rows(
        _faults(implausible),
        counted="Held payments",
        fix="Mend, admit or forget them. `aml held` lists them.",
    )
    return replace(finding, allowed=allowed_bad_rows(_MOST_HELD, admitted + finding.count))


def _incomplete_payments(payments: pl.DataFrame) -> Finding:
    return Finding.of_rows(
        incomplete(payments, "id", "time", "sender", "receiver"),
        counted="Incomplete payments",
        fix="Fill in these values. For cash, name an account and list it in external_accounts.",
    )


def _non_finite_amounts(payments: pl.DataFrame, rejected: pl.DataFrame) -> Finding:
    paid = payments.filter(~pl.col("amount").is_finite().fill_null(False))
    received = payments.filter(~pl.col("amount_received").cast(pl.Float64).is_finite())
    return Finding.of_rows(
        unreadable(rejected, "amount"),
        faulty(paid, pl.format("the amount is {}", quoted("amount"))),
        faulty(received, pl.format("the amount received is {}", quoted("amount_received"))),
        counted="Payments whose amount is not a finite number",
        fix="Correct these amounts. Zero and negative ones are fine.",
    )


def _placeholder_dates(tables: Tables) -> Finding:
    """Exports write 1900-01-01, 1970-01-01 or 9999-12-31 for a date that they lack."""
    middle = tables.facts.middle_time
    distance = (pl.col("time") - (pl.col("time").median() if middle is None else middle)).abs()
    far = tables["payments"].filter(
        tables.facts.clock.dated & (distance > PLAUSIBLE_YEARS * 365 * DAY)
    )
    day = pl.col("time").cast(pl.Datetime("us")).dt.date().cast(pl.String)
    reason = pl.format(f"{{}} is over {PLAUSIBLE_YEARS} years from the middle of the ledger", day)
    return Finding.of_rows(
        faulty(far, reason),
        counted="Payments with an implausible date",
        fix="Correct these dates, or empty them and set max_bad_rows to quarantine the rows.",
    )
