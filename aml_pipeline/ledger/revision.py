"""Makes a ledger's next pages from its present ones. Admitting and forgetting both come here.

It goes through time a stretch at a time, so its memory does not grow with the ledger. Rows that
share an id are judged together. Nearly all of them share their time too, and so their stretch.
The index of ids finds the few that do not, and those are gathered and judged first.
"""

from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

import numpy as np
import polars as pl

from aml_pipeline.ledger import pages
from aml_pipeline.ledger.closed_accounts import booked_accounts
from aml_pipeline.ledger.contents import Contents, Page, Span
from aml_pipeline.ledger.decisions import ADMIT, DECISIONS, FORGET, OWN_ID, decided, row_key
from aml_pipeline.ledger.ids import WAS_ADMITTED, WAS_REUSED, settle_ids
from aml_pipeline.ledger.index import Index, hashes
from aml_pipeline.ledger.pacing import RowCounter, one_ahead
from aml_pipeline.ledger.plausibility import hold_strangers, hold_unusable
from aml_pipeline.ledger.rows import REASON, RULE, STANDS
from aml_pipeline.ledger.spool import Spool
from aml_pipeline.ledger.version import LedgerVersion
from aml_pipeline.settings.clock import FOREVER
from aml_pipeline.sources.overlap import RANK
from aml_pipeline.sources.payment_ids import make_ids
from aml_pipeline.sources.tables import BATCH

_IS_NEW, _LEAVES, _CHANGES = "is_new", "leaves", "changes"
# These are judged once, on arrival, since the ledger's growth must not make a typo plausible.
_LASTING_RULES = ["plausible_dates", "same_accounts"]

Rows = Callable[[pl.DataFrame], pl.DataFrame]
Choose = Callable[[pl.DataFrame], pl.Series]


@dataclass(frozen=True)
class Arriving:
    spool: Spool
    spans: list[Span]  # which together hold all of its rows
    screen: Rows  # adds the columns of STATE, and leaves out the rows that are not wanted


@dataclass
class Revision:
    """`after` has the batches, the decisions and the standards that the new pages must reflect."""

    before: LedgerVersion
    after: Contents
    ids: Index
    arriving: Arriving | None = None
    reviewed: list[Page] = field(default_factory=list)  # whose stored rows may leave or change
    leaving: Choose | None = None
    log: Callable[[str], None] = lambda message: None
    removed: int = 0  # how many standing rows have left

    def apply(self) -> None:
        if self.after.has_ids:
            for page in self.reviewed:
                changing = self._stored(page).filter(_CHANGES)
                self.ids.add(hashes(changing["id"]), changing["time"].to_numpy())
        scattered_ids = self.ids.finish()
        times = np.unique(self.ids.find(scattered_ids)[1])
        at_times = self._pages_within(np.stack([times, times], axis=1))
        scattered = self._gather(scattered_ids, times, at_times)
        spans = [(page.first, page.last) for page in self.reviewed]
        spans += self.arriving.spans if self.arriving else []
        touched = at_times | self._pages_within(np.array(spans, np.int64).reshape(-1, 2))
        written, counter = [], RowCounter(self.log, "stored")
        settled = self._settled(
            touched, scattered, lambda rows: _is_among(rows, scattered_ids, times)
        )
        with closing(one_ahead(settled)) as stretches:
            for rows in stretches:
                written += pages.write_pages(self.before.folder, rows)
                counter.add(len(rows))
        kept = [page for place, page in enumerate(self._pages) if place not in touched]
        self.after.pages = sorted([*kept, *written], key=lambda page: page.first)
        self.after.id_index = self.ids.runs

    def _settled(
        self, places: set[int], scattered: list[pl.DataFrame], is_scattered: Choose
    ) -> Iterator[pl.DataFrame]:
        """The rows of these pages as they are to be stored, a stretch at a time."""
        for (first, last), rows in self._stretches(places):
            self.removed += int((rows[_LEAVES] & rows[STANDS]).sum())
            parts = [self._settle(rows.filter(~is_scattered(rows)))]
            parts += [some.filter(pl.col("time").is_between(first, last)) for some in scattered]
            yield pl.concat(parts)

    @property
    def _pages(self) -> list[Page]:
        return self.before.contents.pages

    @cached_property
    def _decisions(self) -> pl.DataFrame:
        return self.before.side_table(self.after.decisions, DECISIONS)

    @cached_property
    def _starts(self) -> list[int]:
        """The time from which rows belong to each page. An empty ledger counts as one page."""
        return [-FOREVER, *(page.first for page in self._pages[1:])]

    def _pages_within(self, spans: np.ndarray) -> set[int]:
        ends = np.unique(np.searchsorted(self._starts, spans, side="right") - 1, axis=0)
        return {place for first, last in ends.tolist() for place in range(first, last + 1)}

    def _stretches(
        self, places: set[int], wanted: Callable[[int, int], bool] = lambda first, last: True
    ) -> Iterator[tuple[Span, pl.DataFrame]]:
        """The stored and the new rows of the pages in these places, a bounded number at a time."""
        cuts = self.arriving.spool.cuts(pages.PAGE_ROWS).tolist() if self.arriving else []
        ends = [*self._starts[1:], FOREVER]
        for place in sorted(places):
            start, end = self._starts[place], ends[place]
            stored = self._stored(self._pages[place] if self._pages else None)
            for first, stop in pairwise([start, *(cut for cut in cuts if start < cut < end), end]):
                if wanted(first, stop - 1):
                    rows = [stored.filter(pl.col("time").is_between(first, stop - 1))]
                    if self.arriving:
                        rows.append(self._new(self.arriving, first, stop - 1))
                    yield (first, stop - 1), pl.concat(rows)

    def _gather(self, ids: np.ndarray, times: np.ndarray, places: set[int]) -> list[pl.DataFrame]:
        """The rows whose ids occur at several times, judged. The list has one frame or none."""
        stretches = self._stretches(
            places, lambda first, last: bool(((times >= first) & (times <= last)).any())
        )
        found = [rows.filter(_is_among(rows, ids, times)) for _, rows in stretches]
        return [self._settle(pl.concat(found))] if found else []

    def _new(self, arriving: Arriving, first: int, last: int) -> pl.DataFrame:
        rows = arriving.screen(arriving.spool.between(first, last))
        rows = rows.with_columns(pl.lit(True).alias(_IS_NEW), pl.lit(False).alias(_LEAVES))
        return self._obey(rows.with_columns(pl.lit(True).alias(_CHANGES)))

    def _stored(self, page: Page | None) -> pl.DataFrame:
        rows = self.before.every_row([page] if page else []).collect()
        rows = rows.with_columns(pl.lit(False).alias(name) for name in (_IS_NEW, _LEAVES, _CHANGES))
        if not any(page is other for other in self.reviewed):
            return rows
        if self.leaving:
            rows = rows.with_columns(self.leaving(rows).alias(_LEAVES))
        is_held = self._hold_unusable(rows)[RULE].is_not_null()
        return self._obey(rows.with_columns((pl.col(_LEAVES) | is_held).alias(_CHANGES)))

    def _obey(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Applies the user's decisions to forget a row, or to give it an id of its own."""
        if self._decisions.is_empty():
            return rows
        decision = decided(rows, self._decisions, self.after.has_ids).zip_with(
            rows[_CHANGES], pl.Series([None], dtype=pl.String)
        )
        return rows.with_columns(
            id=pl.when(decision == OWN_ID).then(row_key(self.after.has_ids)).otherwise("id"),
            **{_LEAVES: pl.col(_LEAVES) | decision.eq_missing(FORGET)},
        )

    def _settle(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Judges the rows whose id has a row that came, left or changed. The rest stay as is."""
        key = "id" if self.after.has_ids else "tie"
        is_open = rows[_CHANGES]
        if not is_open.all():
            is_open = rows[key].is_in(rows[key].filter(is_open).implode())
        columns = [name for name in rows.columns if name not in (_IS_NEW, _LEAVES, _CHANGES)]
        judged = self._judge(rows.filter(is_open & ~rows[_LEAVES]))
        return pl.concat([rows.filter(~is_open).select(columns), judged.select(columns)])

    def _judge(self, rows: pl.DataFrame) -> pl.DataFrame:
        ranks, exports = self._batch_table
        rows = rows.with_columns(
            ranks.gather(rows[BATCH]).alias(RANK),
            (pl.col(RULE).is_null() & ~pl.col(_IS_NEW)).alias(WAS_ADMITTED),
            pl.col(RULE).eq_missing("no_reused_ids").alias(WAS_REUSED),
        )
        is_admitted = decided(rows, self._decisions, self.after.has_ids).eq_missing(ADMIT)
        still_holds = pl.col(RULE).is_in(_LASTING_RULES) & ~is_admitted
        rows = rows.with_columns(pl.when(still_holds).then(pl.col(RULE, REASON)).name.keep())
        if not self.after.has_ids:
            rows = rows.with_columns(make_ids(rows, exports.gather(rows[BATCH])))
        if self._own_accounts is not None:
            rows = hold_strangers(rows, self._own_accounts, rows[WAS_ADMITTED] | is_admitted)
        return settle_ids(self._hold_unusable(rows))

    def _hold_unusable(self, rows: pl.DataFrame) -> pl.DataFrame:
        after = self.after
        return hold_unusable(
            rows, after.numeric_attributes, after.rated_currencies, after.rated_from
        )

    @cached_property
    def _own_accounts(self) -> pl.DataFrame | None:
        """None unless bookings must be on one of them."""
        if not (self.after.has_bookings and self.after.parties):
            return None
        listed = LedgerVersion(self.before.folder, None, self.after).own_accounts()
        # A file that is read again may have the bookings of an account that has since closed.
        tables = (listed, booked_accounts(self.before))
        return pl.concat(table for table in tables if table is not None)

    @cached_property
    def _batch_table(self) -> tuple[pl.Series, pl.Series]:
        """By each batch's number: its rank, and a number for its export."""
        ranks, exports = np.zeros((2, self.after.next_batch), np.int32)
        numbers: dict[str, int] = {}
        for rank, batch in enumerate(self.after.batches):
            ranks[batch.number] = rank
            exports[batch.number] = numbers.setdefault(batch.export, len(numbers))
        return pl.Series(ranks), pl.Series(exports)


def _is_among(rows: pl.DataFrame, ids: np.ndarray, times: np.ndarray) -> pl.Series:
    """Which rows have one of these hashed ids. Only those at one of `times` can."""
    found = np.isin(rows["time"].to_numpy(), times)
    if found.any():
        found[found] = np.isin(hashes(rows["id"].filter(found)), ids)
    return pl.Series(found)
