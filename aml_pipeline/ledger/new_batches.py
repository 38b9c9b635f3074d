"""Reads a source's new files, and holds those that cannot be taken as a whole."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import polars as pl

from aml_pipeline.errors import UserError
from aml_pipeline.ledger.intake import Intake
from aml_pipeline.ledger.listing import SourceFiles
from aml_pipeline.ledger.pacing import one_ahead
from aml_pipeline.ledger.spelling import label_spelling
from aml_pipeline.settings.sources import BookingsSource
from aml_pipeline.sources import attributes
from aml_pipeline.sources.conventions import ChangedConventionError
from aml_pipeline.sources.data_file import DataFile
from aml_pipeline.sources.directions import TELLING_ROWS, why_unsigned
from aml_pipeline.sources.formats import ledger_format, mapped_source
from aml_pipeline.sources.payment_reader import PaymentReader
from aml_pipeline.sources.tables import BATCH


def read_new_batches(listing: SourceFiles, again: set[str], intake: Intake) -> None:
    """Their rows go to `intake`. The files in `again` count as new even if they are unchanged."""
    contents, source = listing.contents, mapped_source(listing.source)
    as_written: set[int] = set()

    def opened() -> Iterator[tuple[int, DataFile]]:
        for number, table in listing.open_new(again):
            if listing.new[-1].digest in contents.as_written:
                as_written.add(number)
            yield number, table

    mend = ledger_format(listing.source).mend
    reader = PaymentReader(source, contents.conventions, mend, as_written)
    with closing(one_ahead(reader.read(opened()))) as chunks:
        for parsed in chunks:
            intake.add(parsed)
    intake.flush()
    attributes.settle(contents.conventions, intake.tally)
    for batch in listing.new:
        batch.label_spelling = label_spelling(source)
        if error := reader.unlabelled.get(batch.number):
            batch.no_labels = listing.place.shown(str(error))
        if error := reader.refused.get(batch.number):
            is_change = isinstance(error, ChangedConventionError)
            batch.held_by = "same_conventions" if is_change else "readable_files"
            batch.held_because = listing.place.shown(str(error))
    if isinstance(source, BookingsSource) and source.columns.is_signed:
        _hold_unsigned(listing, intake, source, as_written)


def _hold_unsigned(
    listing: SourceFiles, intake: Intake, source: BookingsSource, as_written: set[int]
) -> None:
    """An export that has lost its signs would turn every debit into a credit."""
    counts = (
        intake.days([batch.number for batch in listing.sound]).group_by(BATCH).agg(pl.sum("rows"))
    )
    telling = set(counts.filter(pl.col("rows") >= TELLING_ROWS)[BATCH])
    if len(counts) and not intake.with_debits and not listing.contents.pages:
        raise UserError(why_unsigned(listing.sound[0].name, source))
    unsigned = telling - intake.with_debits - as_written
    for batch in listing.sound:
        if batch.number in unsigned:
            batch.held_by, batch.held_because = "same_conventions", why_unsigned(batch.name, source)


def apply_suite(listing: SourceFiles, suite_file: Path) -> None:
    """It follows the reading, which settles the conventions that the suite's columns need."""
    if not listing.sound:
        return
    from aml_pipeline.validation.own_suite import OwnSuite

    contents, suite = listing.contents, OwnSuite(suite_file)
    source = contents.conventions.fill_in(mapped_source(listing.source))
    for batch, table in listing.tables_of(listing.sound):
        unmet = suite.check(table, source)
        batch.unmet = {one.check: listing.place.shown(one.message) for one in unmet}
        critical = [batch.unmet[one.check] for one in unmet if one.is_critical]
        if critical and batch.digest not in contents.as_written:
            batch.held_by, batch.held_because = "meets_expectations", " ".join(critical)
