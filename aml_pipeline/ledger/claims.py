"""Judges, day by day, which of an earlier batch's rows a newer version restates.

A new version speaks for the time span that it covers. But tonight's `today.csv` with one late row
covers last week too, and must not take back the week. So it speaks only for the days on which it
resembles the earlier version, and for those that follow such a day.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from aml_pipeline.ledger.contents import Batch, Span
from aml_pipeline.ledger.spool import Spool
from aml_pipeline.ledger.version import LedgerVersion
from aml_pipeline.settings.clock import DAY
from aml_pipeline.sources.tables import BATCH

_THIN_SHARE = 0.25  # of a usual day's rows, below which a day may hold only late rows


@dataclass
class Claim:
    """An earlier batch, and the new ones that may restate it."""

    old: Batch
    new: list[Batch]
    span: Span  # that the new ones cover
    thin_below: float  # rows, for a day of the new ones
    is_rewrite: bool  # they directly follow it under its name, and end no later
    has_ids: bool
    # For each day of the overlap: its `old` rows, its `new` rows, and how many of the old ones come
    # again as the same payment (`repeated`), or with all of their content (`unchanged`).
    days: defaultdict[int, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))

    @property
    def overlap(self) -> Span:
        assert self.old.span
        return max(self.span[0], self.old.span[0]), min(self.span[1], self.old.span[1])

    def restated_days(self) -> list[int]:
        alike = self._alike_days()
        full = [day for day in alike if self.days[day]["new"] >= self.thin_below]
        # The days that have dropped out of a rolling export lie between a late row and the rest.
        starts = alike if self.is_rewrite and not self._lacks_full_day(alike) else full
        return sorted(alike | {day for day in self.days if starts and day > min(starts)})

    def old_rows(self, days: Iterable[int]) -> int:
        return sum(self.days[day]["old"] for day in days)

    def has_most(self, days: Iterable[int]) -> bool:
        return 2 * self.old_rows(days) >= self.old.sound_rows

    def _alike_days(self) -> set[int]:
        days, total, alike = self.days.items(), sum(self.days.values(), Counter[str]()), set()
        if _repeats_most(total):
            alike |= {day for day, rows in days if _repeats_most(rows)}
        if self.is_rewrite and _mostly_drops_rows(total):
            alike |= {day for day, rows in days if rows["unchanged"]}
        # Without ids, a mend may change every row past knowing. Then only the counts can tell.
        as_full = {day for day, rows in days if rows["old"] / 2 <= rows["new"] <= rows["old"] * 2}
        if self.is_rewrite and not self.has_ids and self.has_most(as_full):
            alike |= as_full
        return alike

    def _lacks_full_day(self, alike: set[int]) -> bool:
        others = (rows for day, rows in self.days.items() if day not in alike)
        return any(rows["old"] >= self.thin_below for rows in others)


def _repeats_most(rows: Counter[str]) -> bool:
    return 2 * rows["repeated"] >= rows["old"] > 0


def _mostly_drops_rows(rows: Counter[str]) -> bool:
    return 2 * rows["unchanged"] > rows["new"] and 4 * rows["unchanged"] >= rows["old"]


def thin_below(rows_by_day: list[int]) -> float:
    """A usual day is that of the middle row, so that many days of one late row do not count."""
    counts = np.sort(rows_by_day)
    return _THIN_SHARE * counts[np.searchsorted(counts.cumsum(), counts.sum() / 2)]


def count_days(ledger: LedgerVersion, spool: Spool, claims: list[Claim]) -> None:
    """Fills in each claim's `days`, a page at a time."""
    # Without ids, a payment is known by its time and its parties.
    key = (
        pl.col("id") if ledger.contents.has_ids else pl.struct("time", "sender", "receiver").hash()
    )
    columns = [BATCH, "time", "tie", key.alias("key")]
    pages = ledger.contents.pages
    ends = [*(page.first - 1 for page in pages[1:]), *(page.last for page in pages[-1:])]
    for page, end in zip(pages, ends, strict=True):
        here = [
            claim for claim in claims if claim.overlap[0] <= end and claim.overlap[1] >= page.first
        ]
        if not here:
            continue
        stored = ledger.every_row([page]).select(columns).collect()
        arriving = spool.between(page.first, end).select(columns)
        old, new = (rows.partition_by(BATCH, as_dict=True) for rows in (stored, arriving))
        by_origin: dict[str, pl.DataFrame] = {}
        for claim in here:
            if claim.old.origin not in by_origin:
                parts = [new[(b.number,)] for b in claim.new if (b.number,) in new]
                by_origin[claim.old.origin] = pl.concat([arriving.clear(), *parts]).sort("time")
            own = old.get((claim.old.number,), stored.clear()).sort("time")
            _count(
                claim,
                _during(own, claim.overlap),
                _during(by_origin[claim.old.origin], claim.overlap),
            )


def _count(claim: Claim, old: pl.DataFrame, new: pl.DataFrame) -> None:
    day = pl.col("time") // DAY * DAY
    is_unchanged = pl.col("tie").is_in(new["tie"].implode())
    is_repeated = is_unchanged | pl.col("key").is_in(new["key"].implode())
    marked = old.select(day, unchanged=is_unchanged, repeated=is_repeated)
    of_old = marked.group_by("time").agg(pl.sum("unchanged", "repeated"), old=pl.len())
    for counts in [*of_old.to_dicts(), *new.group_by(day).agg(new=pl.len()).to_dicts()]:
        claim.days[counts.pop("time")].update(counts)


def _during(rows: pl.DataFrame, span: Span) -> pl.DataFrame:
    start, stop = np.searchsorted(rows["time"].to_numpy(), [span[0], span[1] + 1])
    return rows[start:stop]
