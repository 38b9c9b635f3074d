"""The stored rows that leave a ledger because a newer version of their source has restated them."""

from dataclasses import dataclass, field

import polars as pl

from aml_pipeline.ledger.contents import Page, Span
from aml_pipeline.ledger.rows import RULE
from aml_pipeline.settings.clock import FOREVER
from aml_pipeline.sources.tables import BATCH

ALWAYS = (-FOREVER, FOREVER)
_SPANS = pl.Schema({BATCH: pl.Int32(), "from": pl.Int64(), "to": pl.Int64()})


@dataclass
class Withdrawal:
    spans: dict[int, list[Span]] = field(
        default_factory=dict
    )  # by batch, and apart from each other
    # The stray and the unreadable rows of these batches leave too, as no span can cover those.
    mended: set[int] = field(default_factory=set)
    # By batch: how many rows stay, though most of them were restated.
    left_over: dict[int, int] = field(default_factory=dict)

    def take_whole(self, batch: int) -> None:
        self.spans[batch] = [ALWAYS]
        self.mended.add(batch)

    def touches(self, page: Page) -> bool:
        spans = (span for batch in page.batches for span in self.spans.get(batch, ()))
        is_covered = any(first <= page.last and last >= page.first for first, last in spans)
        return is_covered or not self.mended.isdisjoint(page.batches)

    def chooses(self, rows: pl.DataFrame) -> pl.Series:
        listed = [(batch, *span) for batch, spans in self.spans.items() for span in spans]
        spans = pl.DataFrame(listed, _SPANS, orient="row").sort("from")
        in_order = rows.select(BATCH, "time", RULE).with_row_index().sort("time")
        joined = in_order.join_asof(
            spans, left_on="time", right_on="from", by=BATCH, check_sortedness=False
        ).sort("index")
        is_stray = pl.col(RULE).eq_missing("plausible_dates") & pl.col(BATCH).is_in(self.mended)
        return joined.select(
            is_stray | (pl.col("time") <= pl.col("to")).fill_null(False)
        ).to_series()
