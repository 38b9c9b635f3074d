"""Writes rows as pages. A change rewrites only the pages that it touches."""

from itertools import pairwise

import numpy as np
import polars as pl

from aml_pipeline.ledger.contents import Page
from aml_pipeline.ledger.folder import LedgerFolder
from aml_pipeline.ledger.rows import IS_HELD, OVERRULED_BY, STANDS, STATE
from aml_pipeline.ledger.version import sum_by
from aml_pipeline.settings.clock import DAY
from aml_pipeline.sources.tables import BATCH

PAGE_ROWS = 200_000


def write_pages(folder: LedgerFolder, rows: pl.DataFrame) -> list[Page]:
    """Rows of one time are never parted, so that a payment's repeats are on its own page."""
    if rows.is_empty():
        return []
    order = rows.select(pl.arg_sort_by("time", "tie", "id", BATCH, "line")).to_series()
    times, count = rows["time"].gather(order).to_numpy(), max(round(len(rows) / PAGE_ROWS), 1)
    starts = np.unique(np.searchsorted(times, times[np.arange(count) * len(rows) // count]))
    bounds = pairwise([*starts.tolist(), len(rows)])
    return [_write_page(folder, rows[order[start:stop]]) for start, stop in bounds]


def _write_page(folder: LedgerFolder, rows: pl.DataFrame) -> Page:
    payments, aside = rows.filter(STANDS).drop(STATE.names()), rows.filter(~pl.col(STANDS))
    # Bookings are kept beside the Delta table, and `joining.py` gives their page its payments.
    bookings = folder.write_side_table(payments) if "is_debit" in rows.columns else None
    draft, digest = folder.write_draft(payments) if len(payments) and not bookings else (None, None)
    overruled = aside.select(BATCH, OVERRULED_BY).drop_nulls()
    page = Page(
        first=rows["time"][0],
        last=rows["time"][-1],
        payments=digest,
        bookings=bookings,
        aside=folder.write_side_table(aside),
        span=(payments["time"][0], payments["time"][-1]) if len(payments) else None,
        standing=dict(payments[BATCH].value_counts().sort(BATCH).rows()),
        batches=rows[BATCH].unique().sort().to_list(),
        held=len(aside.filter(IS_HELD)),
        days=sum_by(payments.lazy(), DAY),
        currencies=_distinct(payments.select("currency", "currency_received")),
        overruled=_distinct(overruled),
    )
    if draft and page.payments_file:
        folder.keep(draft, page.payments_file)
    return page


def _distinct(pairs: pl.DataFrame) -> list:
    return pairs.unique().sort(pl.all()).rows()
