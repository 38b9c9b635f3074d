"""A ledger's payments, as a table for notebooks and for a team's own assets."""

import polars as pl

from aml_pipeline.ledger.contents import Span
from aml_pipeline.ledger.version import LedgerVersion
from aml_pipeline.settings.clock import FOREVER, UNIT_LENGTHS, Clock
from aml_pipeline.sources.sides import with_later_credits


def payments(ledger: LedgerVersion, span: Span = (-FOREVER, FOREVER)) -> pl.LazyFrame:
    rows = ledger.payments(*span).drop("tie")
    if ledger.contents.has_bookings:
        pages = ledger.pages_between(span[0], span[1] + ledger.contents.pairing_window)
        rows = with_later_credits(rows, ledger.pairs(pages))
    return rows.with_columns(as_written(pl.col("time"), ledger.clock))


def as_written(times: pl.Expr, clock: Clock) -> pl.Expr:
    """Timestamps in UTC, or counts of the clock's unit."""
    return times.cast(pl.Datetime("us", "UTC")) if clock.dated else times / UNIT_LENGTHS[clock.unit]
