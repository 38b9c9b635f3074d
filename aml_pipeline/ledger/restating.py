"""Finds the earlier rows that a changed file, folder of parts, table or query takes back."""

from collections import Counter
from dataclasses import dataclass, field

import polars as pl

from aml_pipeline.ledger.claims import Claim, count_days, thin_below
from aml_pipeline.ledger.contents import Batch
from aml_pipeline.ledger.intake import rows_by_day
from aml_pipeline.ledger.listing import SourceFiles
from aml_pipeline.ledger.spool import Spool
from aml_pipeline.ledger.version import LedgerVersion, sum_by
from aml_pipeline.ledger.withdrawal import Withdrawal
from aml_pipeline.settings.clock import DAY, FOREVER
from aml_pipeline.sources.tables import BATCH


def find_withdrawal(
    ledger: LedgerVersion, listing: SourceFiles, spool: Spool, days: pl.DataFrame
) -> Withdrawal:
    """`days` has the `first` time and the count of `rows` for each day of each new batch."""
    by_origin: dict[str, list[Batch]] = {}
    for batch in listing.contents.batches:
        by_origin.setdefault(batch.origin, []).append(batch)
    new = {batch.number for batch in listing.new}
    search = _Search(ledger, days, new, {batch.number for batch in listing.ended})
    for batches in by_origin.values():
        search.compare(batches)
    count_days(ledger, spool, search.claims)
    for claim in search.claims:
        search.grant(claim, by_origin[claim.old.origin])
    return search.withdrawal


@dataclass
class _Search:
    ledger: LedgerVersion
    days: pl.DataFrame
    new: set[int]
    ended: set[int]
    withdrawal: Withdrawal = field(default_factory=Withdrawal)
    claims: list[Claim] = field(default_factory=list)

    def compare(self, batches: list[Batch]) -> None:
        """Takes what is surely restated among one origin's batches, and claims what may be."""
        arrived = [batch for batch in batches if batch.number in self.new]
        current = [batch for batch in batches if batch.is_current]
        earlier = [batch for batch in batches if not batch.is_current]
        tried = {(batch.name, batch.digest): batch for batch in arrived}
        for old in earlier:
            again = tried.get((old.name, old.digest))
            if arrived and old.is_fetched_again:
                self.withdrawal.mended.add(old.number)
            # A setting under which nothing can be read must not cost the rows that were.
            if again and (again.sound_rows or not old.sound_rows):
                self.withdrawal.take_whole(old.number)
        earlier = [batch for batch in earlier if batch.number not in self.withdrawal.spans]
        # Rows must not leave while what replaces them is held.
        if not earlier or not current or any(batch.held_by for batch in current):
            return
        kind = current[-1].kind
        if kind == "delta":
            earlier = [batch for batch in earlier if not batch.is_overwritten]
            for batch in earlier:  # each is judged once, when the log first leaves it out
                batch.is_overwritten = True
        if kind == "delta" and len(current) > len(arrived):
            self._follow_log(earlier, current)
        elif arrived and kind != "increment":
            self._claim(earlier, arrived)

    def grant(self, claim: Claim, batches: list[Batch]) -> None:
        assert claim.old.span
        days, (first, last) = claim.restated_days(), claim.span
        if not days:
            return
        spans = [(max(day, first), min(day + DAY - 1, last)) for day in days]
        self.withdrawal.spans[claim.old.number] = spans
        left = claim.old.sound_rows - claim.old_rows(days)
        if claim.has_most(days) and claim.is_rewrite and left:
            self.withdrawal.left_over[claim.old.number] = left
        if claim.has_most(days) and days[0] <= claim.old.span[0] + DAY:
            self.withdrawal.mended.add(claim.old.number)
            # The versions in between, of which no row was sound, are mended too.
            for batch in batches:
                if batch.number > claim.old.number and not batch.span and not batch.is_current:
                    self.withdrawal.take_whole(batch.number)

    def _claim(self, earlier: list[Batch], arrived: list[Batch]) -> None:
        # A part has no name of its own to keep, so only repeats show that it is restated.
        is_named = arrived[0].kind != "part"
        is_first_version = not any(old.span for old in earlier)
        for old in (old for old in earlier if not old.span and is_named):
            if is_first_version or old.rows == sum(batch.rows for batch in arrived):
                self.withdrawal.take_whole(old.number)
        spans = [batch.span for batch in arrived if batch.span]
        if not spans:
            return
        first, last = min(spans)[0], max(end for _, end in spans)
        thin = thin_below(list(self._new_rows_by_day(arrived).values()))
        span = (first, FOREVER if arrived[0].kind == "delta" else last)
        for old in earlier:
            if old.span and old.span[0] <= span[1] and old.span[1] >= first:
                is_rewrite = is_named and old.number in self.ended and last <= old.span[1]
                has_ids = self.ledger.contents.has_ids
                self.claims.append(Claim(old, arrived, span, thin, is_rewrite, has_ids))

    def _follow_log(self, earlier: list[Batch], current: list[Batch]) -> None:
        """A Delta log says exactly what was deleted. But the oldest rows may only have aged out."""
        if not earlier:
            return
        first = self._first_full_day(current)
        for old in earlier:
            self.withdrawal.spans[old.number] = [(first, FOREVER)]
            if not old.span or old.span[1] >= first:
                self.withdrawal.mended.add(old.number)

    def _first_full_day(self, batches: list[Batch]) -> int:
        """The first time on the first day of which these batches have more than some late rows."""
        pages, numbers = self.ledger.contents.pages, {batch.number for batch in batches}
        usual = list(self.ledger.contents.rows_by_day().values())
        thin, counts = thin_below(usual or [0]), self._new_rows_by_day(batches)
        first = min((batch.span[0] for batch in batches if batch.span), default=-FOREVER)
        for page in (page for page in pages if numbers.intersection(page.batches)):
            if any(day < page.first and rows >= thin for day, rows in counts.items()):
                break
            own = self.ledger.every_row([page]).filter(pl.col(BATCH).is_in(numbers))
            counts.update({day: rows for day, (rows, _) in sum_by(own, DAY).items()})
        return max(first, min((day for day, rows in counts.items() if rows >= thin), default=first))

    def _new_rows_by_day(self, batches: list[Batch]) -> Counter[int]:
        return rows_by_day(self.days.filter(pl.col(BATCH).is_in([b.number for b in batches])))
