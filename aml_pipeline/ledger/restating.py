"""Finds the earlier rows that a changed file, folder of parts, table or query takes back.

A new version speaks for the time span that it covers. But tonight's `today.csv` with one late row
covers last week too, and must not take back the week. So it restates an earlier version only
where it resembles it.
"""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import polars as pl

from aml_pipeline.ledger.contents import Batch, Page, Span
from aml_pipeline.ledger.listing import SourceFiles
from aml_pipeline.ledger.rows import RULE
from aml_pipeline.ledger.spool import Spool
from aml_pipeline.ledger.version import LedgerVersion
from aml_pipeline.settings.clock import FOREVER
from aml_pipeline.sources.tables import BATCH

_ALWAYS = (-FOREVER, FOREVER)
_SPANS = pl.Schema({BATCH: pl.Int32(), "from": pl.Int64(), "to": pl.Int64()})


@dataclass(frozen=True)
class Withdrawal:
    """By batch, the span whose rows leave. Its stray and its unreadable rows leave too."""

    spans: dict[int, Span]

    def touches(self, page: Page) -> bool:
        return not self.spans.keys().isdisjoint(page.batches)

    def chooses(self, rows: pl.DataFrame) -> pl.Series:
        spans = _as_frame(self.spans)
        joined = rows.select(BATCH, "time", RULE).join(spans, BATCH, "left", maintain_order="left")
        is_stray = pl.col(RULE).eq_missing("plausible_dates") & pl.col("from").is_not_null()
        is_within = pl.col("time").is_between("from", "to").fill_null(False)
        return joined.select(is_stray | is_within).to_series()


@dataclass(frozen=True)
class _Claim:
    """An earlier batch, and the new ones that may restate it."""

    old: Batch
    new: list[Batch]
    span: Span  # of the new ones
    has_just_ended: bool

    @property
    def overlap(self) -> Span:
        assert self.old.span
        return max(self.span[0], self.old.span[0]), min(self.span[1], self.old.span[1])

    def holds(self, old_rows: int, new_rows: int, repeats: int) -> bool:
        """The counts are of the rows in the overlap."""
        if 2 * repeats >= old_rows:
            return True
        assert self.old.span
        is_as_full = 2 * new_rows >= old_rows
        goes_on = max(batch.span[1] for batch in self.new if batch.span) > self.old.span[1]
        if self.has_just_ended and not goes_on:
            return is_as_full or repeats > 0
        return is_as_full and self.overlap == self.old.span


def find_withdrawal(ledger: LedgerVersion, listing: SourceFiles, spool: Spool) -> Withdrawal:
    by_origin: dict[str, list[Batch]] = {}
    for batch in listing.contents.batches:
        by_origin.setdefault(batch.origin, []).append(batch)
    new = {batch.number for batch in listing.new}
    ended = {batch.number for batch in listing.ended}
    spans: dict[int, Span] = {}
    claims = []
    for origin in {batch.origin for batch in [*listing.new, *listing.ended]}:
        certain, doubtful = _compare(by_origin[origin], new, ended)
        spans |= certain
        claims += doubtful
    counts = _count(ledger, spool, claims)
    for claim in claims:
        if claim.holds(*(counts[claim.old.number, what] for what in ("old", "new", "repeats"))):
            spans[claim.old.number] = claim.span
            # The versions in between, of which no row was sound, are mended too.
            between = (b for b in by_origin[claim.old.origin] if b.number > claim.old.number)
            spans |= {b.number: _ALWAYS for b in between if not b.span and not b.is_current}
    return Withdrawal(spans)


def _compare(
    batches: list[Batch], new: set[int], ended: set[int]
) -> tuple[dict[int, Span], list[_Claim]]:
    """Of one origin's earlier batches: those that are surely restated, and those that may be."""
    arrived = [batch for batch in batches if batch.number in new and not batch.held_by]
    kept = [batch for batch in batches if batch.is_current and batch.number not in new]
    earlier = [batch for batch in batches if not batch.is_current]
    kind = batches[-1].kind
    if kind in ("part", "delta"):  # a part that was archived earlier is not the new parts' concern
        earlier = [batch for batch in earlier if batch.number in ended]
    if kind == "delta" and kept:
        # The log says exactly what was deleted. Only the oldest rows may leave for their age.
        first = min((batch.span[0] for batch in kept + arrived if batch.span), default=-FOREVER)
        return {old.number: (first, FOREVER) for old in earlier}, []
    # A file that is tried again takes its own place, unless that would cost rows.
    tried = {(batch.name, batch.digest) for batch in batches if batch.number in new}
    certain = {b.number: _ALWAYS for b in earlier if b.held_by and (b.name, b.digest) in tried}
    read_again = {(batch.name, batch.digest) for batch in arrived}
    is_first_version = not any(old.span for old in earlier)
    claims = []
    for old in earlier if arrived else []:
        is_mended = is_first_version or old.rows == sum(batch.rows for batch in arrived)
        if (old.name, old.digest) in read_again:
            certain[old.number] = _ALWAYS
        elif kind == "increment":
            # A fetch that was held whole did not move the watermark, so this one has its rows.
            certain |= {old.number: _ALWAYS} if old.held_by else {}
        elif not old.span:
            certain |= {old.number: _ALWAYS} if is_mended else {}
        elif spans := [batch.span for batch in arrived if batch.span]:
            last = FOREVER if kind == "delta" else max(last for _, last in spans)
            claims.append(_Claim(old, arrived, (min(spans)[0], last), old.number in ended))
    return certain, [claim for claim in claims if claim.overlap[0] <= claim.overlap[1]]


def _count(ledger: LedgerVersion, spool: Spool, claims: list[_Claim]) -> Counter[tuple[int, str]]:
    """For each claim's overlap: the `old` rows, the `new` rows, and the old ones' `repeats`."""
    key = "id" if "id" in ledger.contents.reading["columns"] else "tie"
    counts: Counter[tuple[int, str]] = Counter()
    for page in ledger.contents.pages:
        here = [c for c in claims if c.overlap[0] <= page.last and c.overlap[1] >= page.first]
        if not here:
            continue
        stored = ledger.every_row([page]).select(BATCH, "time", key).collect()
        arriving = spool.between(page.first, page.last).select(BATCH, "time", key)
        old, new = (rows.partition_by(BATCH, as_dict=True) for rows in (stored, arriving))
        by_origin: dict[str, pl.DataFrame] = {}
        for claim in here:
            number, origin = claim.old.number, claim.old.origin
            if origin not in by_origin:
                parts = [new[(b.number,)] for b in claim.new if (b.number,) in new]
                by_origin[origin] = pl.concat([arriving.clear(), *parts]).sort("time")
            own = _during(old.get((number,), stored.clear()).sort("time"), claim.overlap)[key]
            others = _during(by_origin[origin], claim.overlap)[key]
            counts[number, "old"] += len(own)
            counts[number, "new"] += len(others)
            counts[number, "repeats"] += int(own.is_in(others.implode()).sum())
    return counts


def _during(rows: pl.DataFrame, span: Span) -> pl.DataFrame:
    start, stop = np.searchsorted(rows["time"].to_numpy(), [span[0], span[1] + 1])
    return rows[start:stop]


def _as_frame(spans: dict[int, Span]) -> pl.DataFrame:
    return pl.DataFrame([(batch, *span) for batch, span in spans.items()], _SPANS, orient="row")
