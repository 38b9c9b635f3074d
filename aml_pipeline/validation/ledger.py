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


def inspect_ledger(tables: Tables, max_bad_rows: float) -> dict[str, Finding]:
    payments = tables["payments"]
    bad_rows = unreadable_rows(tables["rejected"], len(payments), max_bad_rows)
    # Rows in quarantine are out of the data, so they break no other rule.
    rejected = (
        tables["rejected"].clear() if bad_rows.count <= bad_rows.allowed else tables["rejected"]
    )
    return {
        "not_empty": empty_tables(tables, "payments"),
        "readable_rows": bad_rows,
        "schema": _incomplete_payments(payments),
        "unique_ids": repeated_ids(
            payments, "Keep one row for each id, or remove columns.id if it names no payment id."
        ),
        "finite_amounts": _non_finite_amounts(payments, rejected),
        "plausible_times": _placeholder_dates(tables),
        "known_label_values": labels.unknown_values(tables["labels"], rejected),
        "consistent_labels": labels.contradicted(tables["labels"]),
        "ordered_label_dates": labels.disordered_dates(tables),
        "labels_match_ledger": labels.ledger_mismatches(tables),
    }


def inspected(payments: pl.LazyFrame) -> pl.LazyFrame:
    """The columns that the rules read."""
    return payments.select(
        "id", "time", "sender", "receiver", "amount", "amount_received", "file", "line"
    )


def unreadable_rows(rejected: pl.DataFrame, sound_rows: int, max_bad_rows: float) -> Finding:
    finding = Finding.of_rows(
        unreadable(rejected),
        counted="Unreadable rows",
        fix="Correct these rows, or raise max_bad_rows to quarantine them and go on.",
    )
    allowed = allowance(max_bad_rows, pl.lit(sound_rows + finding.count))
    return replace(finding, allowed=int(pl.select(allowed).item()))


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
    distance = (pl.col("time") - pl.col("time").median()).abs()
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
