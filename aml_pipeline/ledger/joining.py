"""Keeps each page of a ledger of bookings supplied with the payments that those make.

A page's payments follow from its own bookings and from those of one pairing window before, with
the pairs that were made there. A digest of all that is kept, so a night joins only its own page.
"""

from collections.abc import Iterable

import polars as pl

from aml_pipeline.engine.fingerprints import value_digest
from aml_pipeline.ledger.closed_accounts import booked_accounts, note_closed_accounts
from aml_pipeline.ledger.contents import Contents, Joined, Page
from aml_pipeline.ledger.version import LedgerVersion, sum_by
from aml_pipeline.settings.clock import DAY, FOREVER
from aml_pipeline.sources.aliases import is_own
from aml_pipeline.sources.sides import Sides, knows_aliases
from aml_pipeline.validation.sides import side_faults


def join_pages(before: LedgerVersion, after: Contents) -> None:
    """Call it once `after` has its pages."""
    if not after.has_bookings:
        return
    ledger = LedgerVersion(before.folder, None, after)
    note_closed_accounts(before, ledger)
    joiner = _Joiner(ledger, booked_accounts(ledger))
    renamed = _changed_names(booked_accounts(before), joiner.accounts)
    is_renamed = [_names_any(ledger, page, renamed) for page in after.pages]
    place = 0
    while place < len(after.pages):
        joined = after.pages[place].joined
        is_current = joined and joined.inputs == joiner.inputs(place)
        if is_current and not any(is_renamed[joiner.first_needed(place) : place + 1]):
            place += 1
        else:
            place = joiner.join_from(place)


def second_sides(ledger: LedgerVersion, first_kept: int) -> pl.DataFrame:
    """The sides that would turn into payments if their first sides expired alone."""
    window = ledger.contents.pairing_window
    pairs = ledger.pairs(ledger.pages_between(first_kept, first_kept + window))
    return pairs.filter("is_joined", pl.col("payment_time") < first_kept).collect()


class _Joiner:
    def __init__(self, ledger: LedgerVersion, accounts: pl.DataFrame | None) -> None:
        self.ledger, self.accounts, self._has_aliases = ledger, accounts, knows_aliases(accounts)
        self.pages, self.window = ledger.contents.pages, ledger.contents.pairing_window

    def first_needed(self, place: int) -> int:
        """The place of the first page whose sides may still wait when this one begins."""
        earliest = self._start(place) - self.window
        while place and self.pages[place - 1].last >= earliest:
            place -= 1
        return place

    def inputs(self, place: int) -> str:
        earlier = self.pages[self.first_needed(place) : place]
        context = [(page.bookings, page.joined and page.joined.pairs) for page in earlier]
        settings = [self.window, self.accounts is None, self._has_aliases]
        return value_digest([self.pages[place].bookings, context, settings, self._span(place)])

    def join_from(self, place: int) -> int:
        """Joins a window's worth of pages, to read their context once. Returns the next place."""
        start, stop = self._start(place), place + 1
        while (
            stop < len(self.pages) and self.pages[stop].last < self.pages[place].first + self.window
        ):
            stop += 1
        earlier = self.pages[self.first_needed(place) : place]
        stored = self.ledger.standing([*earlier, *self.pages[place:stop]])
        rows = stored.filter(pl.col("time") >= start - self.window).collect()
        sides = Sides.of(
            rows, self.accounts, self.window, start, self.ledger.pairs(earlier).collect()
        )
        payments, pairs, faults = sides.payments(), sides.pairs, side_faults(sides)
        for own in range(place, stop):
            span = self._span(own)
            self._write(
                own,
                payments.filter(pl.col("time").is_between(*span)),
                pairs.filter(pl.col("time").is_between(*span)),
                faults.filter(pl.col("due").is_between(*span)),
            )
        return stop

    def _start(self, place: int) -> int:
        return self.pages[place - 1].last + 1 if place else -FOREVER

    def _span(self, place: int) -> tuple[int, int]:
        """The last page reaches into the future, so it has the sides that still wait."""
        is_last = place == len(self.pages) - 1
        return self._start(place), FOREVER if is_last else self.pages[place].last

    def _write(
        self, place: int, payments: pl.DataFrame, pairs: pl.DataFrame, faults: pl.DataFrame
    ) -> None:
        folder, page = self.ledger.folder, self.pages[place]
        payments = payments.sort("time", "tie", "id")
        draft, digest = folder.write_draft(payments) if len(payments) else (None, None)
        joined = Joined(
            inputs=self.inputs(place),
            days=sum_by(payments.lazy(), DAY),
            pairs=folder.write_side_table(pairs),
            faults=folder.write_side_table(faults),
        )
        # The version before may share this page, so it is replaced and not changed.
        self.pages[place] = page = page.model_copy(update={"payments": digest, "joined": joined})
        if draft and page.payments_file:
            folder.keep(draft, page.payments_file)


def _changed_names(old: pl.DataFrame | None, new: pl.DataFrame | None) -> pl.DataFrame | None:
    both = [accounts.select("id", "name") for accounts in (old, new) if accounts is not None]
    changed = pl.concat(both).unique(keep="none") if both else None
    return changed if changed is not None and len(changed) else None


def _names_any(ledger: LedgerVersion, page: Page, accounts: pl.DataFrame | None) -> bool:
    if accounts is None:
        return False
    parties: Iterable[pl.Series] = ledger.standing([page]).select("sender", "receiver").collect()
    return any(is_own(names.unique(), accounts).any() for names in parties)
