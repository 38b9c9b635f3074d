"""Brings a ledger up to date with its source, in one commit or none."""

from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from aml_pipeline.engine.fingerprints import file_digest
from aml_pipeline.ledger import plausibility, retention
from aml_pipeline.ledger.contents import Batch, Page, Span
from aml_pipeline.ledger.first_files import refuse_bad_start
from aml_pipeline.ledger.index import Index
from aml_pipeline.ledger.intake import Intake, rows_by_day
from aml_pipeline.ledger.joining import join_pages, second_sides
from aml_pipeline.ledger.listing import ENDED, SourceFiles
from aml_pipeline.ledger.losses import refuse_losses
from aml_pipeline.ledger.new_batches import apply_suite, read_new_batches
from aml_pipeline.ledger.party_faults import note_link_faults
from aml_pipeline.ledger.party_intake import PartyIntake, departed_note
from aml_pipeline.ledger.party_removal import drop_expired, drop_forgotten
from aml_pipeline.ledger.restating import find_withdrawal
from aml_pipeline.ledger.revision import Arriving, Revision
from aml_pipeline.ledger.rows import row_schema, with_state
from aml_pipeline.ledger.shelf import Shelf
from aml_pipeline.ledger.spelling import files_to_read_again, spelling_of
from aml_pipeline.ledger.spool import Spool
from aml_pipeline.ledger.standards import Standards
from aml_pipeline.ledger.version import LedgerVersion
from aml_pipeline.ledger.withdrawal import Withdrawal
from aml_pipeline.settings.clock import FOREVER, microseconds
from aml_pipeline.settings.sources import BookingsSource, PaymentsSource
from aml_pipeline.sources import attributes
from aml_pipeline.sources.formats import mapped_source
from aml_pipeline.sources.places import open_place
from aml_pipeline.sources.tables import BATCH

Log = Callable[[str], None]


@dataclass(frozen=True)
class Admitted:
    ledger: LedgerVersion
    files_read: int = 0
    rows_read: int = 0
    rows_removed: int = 0  # that stood before, and were restated or have expired


def admit(
    shelf: Shelf,
    source: PaymentsSource,
    standards: Standards,
    log: Log = lambda message: None,
    accept_losses: bool = False,
) -> Admitted:
    with shelf.lock:
        before = shelf.latest(source)
        before.folder.sweep(before.number, before.contents)
        # Under another spelling, a query is read whole again, as files are.
        is_spelt_alike = before.contents.spelling == spelling_of(mapped_source(source), standards)
        watermark = before.contents.watermark if is_spelt_alike else None
        try:
            with open_place(source, watermark) as place:
                listing = SourceFiles(place, source, before.contents.model_copy(deep=True))
                return _Admission(shelf, source, standards, log, before, listing).run(accept_losses)
        except BaseException:
            latest = shelf.latest(source)
            latest.folder.sweep(latest.number, latest.contents)
            raise


@dataclass
class _Admission:
    """It works on `after`, a copy of the latest contents, which becomes the next version."""

    shelf: Shelf
    source: PaymentsSource
    standards: Standards
    log: Log
    before: LedgerVersion
    listing: SourceFiles

    def __post_init__(self) -> None:
        self.after, self.mapped = self.listing.contents, mapped_source(self.source)
        self.ids = Index(self.before.folder, self.after.id_index)
        self._first_kept = -FOREVER  # `_revise` sets it, once the new rows' dates are known
        self._unreadable_batches: set[int] = set()

    def run(self, accept_losses: bool) -> Admitted:
        before, after = self.before, self.after
        has_news = bool(self.listing.changed())
        after.parties = PartyIntake(before, self.source, self.standards, has_news).tables()
        intake = self._read()
        sound = self.listing.sound
        days = intake.days([batch.number for batch in sound])
        spans = plausibility.plausible_spans(days, before.contents, self.standards.max_gap)
        self._describe(sound, days, spans)
        withdrawal = find_withdrawal(before, self.listing, intake.spool, days)
        removed = self._revise(intake, days, spans, withdrawal)
        rejected = intake.rejected([batch.number for batch in sound])
        self._keep_unreadable(rejected, withdrawal)
        self._move_watermark(rejected)
        self._close_batches(withdrawal)
        join_pages(before, after)
        self._settle_parties()
        refuse_losses(self.shelf, before, after, self._first_kept, accept_losses)
        if after == before.contents:
            before.folder.sweep(before.number, before.contents)
            return Admitted(before)
        for batch, rows in withdrawal.left_over.items():
            self.log(
                f"{before.batches[batch].name} no longer has {rows:,} of its earlier rows. They "
                "stay, since it no longer covers their time. If they were wrong, run: "
                f"aml forget {self.shelf.dataset} --batch {batch}"
            )
        number = before.folder.commit(before.contents, after)
        ledger = LedgerVersion(before.folder, number, after)
        return Admitted(ledger, len(self.listing.new), int(days["rows"].sum()), removed)

    def _settle_parties(self) -> None:
        draft = LedgerVersion(self.before.folder, None, self.after)
        if note := departed_note(self.before, draft):
            self.log(note)
        drop_forgotten(draft, self.shelf.forgotten_accounts())
        if self.standards.retention is not None:
            drop_expired(draft, self._first_kept)
        note_link_faults(draft, self.source, self.standards.needs_holders)

    def _read(self) -> Intake:
        after, listing, suite = self.after, self.listing, self.standards.suite
        after.spelling = spelling_of(self.mapped, self.standards)
        if isinstance(self.source, BookingsSource):
            after.pairing_window = microseconds(self.source.pairing_window)
        after.suite = file_digest(suite) if suite else None
        again = files_to_read_again(self.before, after, has_news=bool(listing.changed()))
        spool = Spool(
            self.before.folder.scratch(),
            row_schema(after.reading["attributes"], after.has_bookings),
        )
        intake = Intake(self.mapped, spool, self.ids, self.log)
        read_new_batches(listing, again, intake)
        if suite:
            apply_suite(listing, suite)
        if self.before.number is None:
            refuse_bad_start(listing, intake, self.standards.is_trained)
        return intake

    def _describe(self, sound: list[Batch], days: pl.DataFrame, spans: list[Span]) -> None:
        is_sound = plausibility.is_within(pl.col("first"), spans)
        totals = days.group_by(BATCH).agg(
            pl.sum("rows"),
            sound=pl.col("rows").filter(is_sound).sum(),
            first=pl.col("first").filter(is_sound).min(),
            last=pl.col("last").filter(is_sound).max(),
        )
        batches = {batch.number: batch for batch in sound}
        for number, rows, sound_rows, first, last in totals.iter_rows():
            batch = batches[number]
            batch.rows, batch.sound_rows = rows, sound_rows
            batch.span = (first, last) if sound_rows else None
        # A row that a new version repeats is a repeat, and not a second payment of the export.
        for batch in (batch for batch in self.listing.ended if not batch.is_current):
            if batch.is_overwritten or batch.kind == "delta":
                batch.export += f"{ENDED}{self.before.contents.next_batch}"

    def _move_watermark(self, rejected: pl.DataFrame) -> None:
        """It waits for rows that cannot be read, so that they come again once they are mended."""
        is_unread = (rejected["kind"] != "label").any() and not self.source.max_bad_rows
        after, watermark = self.after, self.listing.place.watermark
        if watermark and (is_unread or any(batch.held_by for batch in self.listing.new)):
            after.next_watermark = watermark
            for batch in self.listing.new:
                batch.is_fetched_again = True
        elif self.listing.new or not after.next_watermark:
            after.watermark, after.next_watermark = watermark, None

    def _revise(
        self, intake: Intake, days: pl.DataFrame, spans: list[Span], withdrawal: Withdrawal
    ) -> int:
        after, is_dated = self.after, bool(self.after.conventions.dated)
        after.numeric_attributes = attributes.numeric_attributes(self.mapped, after.conventions)
        after.rated_currencies = self.standards.rated_currencies
        after.rated_from = max(after.rated_from, self.standards.scored_until)
        sound = days.filter(plausibility.is_within(pl.col("first"), spans))
        volume = self.before.contents.rows_by_day() + rows_by_day(sound)
        self._first_kept = retention.kept_from(volume, self.standards.retention, is_dated)
        expired = retention.is_expired(self._first_kept)
        arriving = None if days.is_empty() else self._arriving(intake, days, spans, expired)
        pages = self.before.contents.pages
        orphans = second_sides(self.before, self._first_kept)
        if len(orphans):
            expired |= pl.col("id").is_in(orphans["id"].implode())
        reviewed = [
            page
            for page in pages
            if withdrawal.touches(page)
            or self._is_due(page)
            or orphans["time"].is_between(page.first, page.last).any()
        ]

        def leaving(rows: pl.DataFrame) -> pl.Series:
            return withdrawal.chooses(rows) | rows.select(expired).to_series()

        revision = Revision(self.before, after, self.ids, arriving, reviewed, leaving, self.log)
        revision.apply()
        return revision.removed

    def _arriving(
        self, intake: Intake, days: pl.DataFrame, spans: list[Span], expired: pl.Expr
    ) -> Arriving:
        accounts, index = intake.accounts(), Index(self.before.folder, self.after.account_index)
        respelt = accounts.clear()
        if self.source.account_case != "keep":
            respelt = plausibility.respelt_accounts(accounts, index, bool(self.after.parties))
        as_usual = accounts.filter(~accounts.is_in(respelt.implode()))
        self.after.account_index = plausibility.note_accounts(as_usual, index)
        forgotten = retention.is_forgotten(accounts, self.shelf.forgotten_accounts())
        is_sound = pl.col(BATCH).is_in(days[BATCH].unique().implode())
        clock = self.source.clock(bool(self.after.conventions.dated))

        def screen(rows: pl.DataFrame) -> pl.DataFrame:
            rows = with_state(rows.lazy().filter(is_sound, ~forgotten), stands=False).collect()
            rows = plausibility.hold_stray_dates(rows, spans, clock)
            return plausibility.hold_respelt(rows, respelt).filter(~expired)

        return Arriving(intake.spool, days.select("first", "last").rows(), screen)

    def _is_due(self, page: Page) -> bool:
        """Whether the page has expired rows, or rows that new standards may judge otherwise."""
        old, new = self.before.contents, self.after
        if page.first < self._first_kept:
            return True
        if new.has_bookings and page.held and old.parties != new.parties:
            return True
        if old.numeric_attributes != new.numeric_attributes:
            return True
        if old.rated_currencies == new.rated_currencies:
            return False
        rated = new.rated_currencies
        is_unrated = rated is not None and any(paid not in rated for paid, _ in page.currencies)
        return bool(page.held) or is_unrated

    def _keep_unreadable(self, rejected: pl.DataFrame, withdrawal: Withdrawal) -> None:
        spans = {batch.number: batch.span for batch in self.after.batches if batch.span}
        expired = [number for number, span in spans.items() if span[1] < self._first_kept]
        stored = self.before.unreadable()
        kept = pl.concat([stored.filter(~pl.col(BATCH).is_in(withdrawal.mended)), rejected])
        kept = kept.filter(~pl.col(BATCH).is_in(expired))
        self._unreadable_batches = set(kept[BATCH])
        if not kept.equals(stored):
            self.after.unreadable = self.before.folder.write_side_table(kept)

    def _close_batches(self, withdrawal: Withdrawal) -> None:
        """Drops the batches that have left the source and of which nothing remains."""
        for batch in self.after.batches:
            batch.is_overwritten |= batch.number in withdrawal.spans
        used = self._unreadable_batches.union(*(page.batches for page in self.after.pages))
        used |= {b.number for b in self.after.batches if b.is_current}
        used |= {b.number for b in self.after.batches if b.held_by} - withdrawal.mended
        dropped = (batch.digest for batch in self.after.batches if batch.number not in used)
        self.after.dismissed = sorted({*self.after.dismissed, *dropped})
        self.after.batches = [batch for batch in self.after.batches if batch.number in used]
