"""Trouble with a ledger's first files is more likely in the settings, so nothing is stored."""

from aml_pipeline.errors import UserError
from aml_pipeline.ledger.intake import Intake
from aml_pipeline.ledger.listing import SourceFiles
from aml_pipeline.sources.booking_signs import refuse_bookings
from aml_pipeline.sources.data_file import DataFile
from aml_pipeline.sources.formats import mapped_source
from aml_pipeline.validation.time_unit import doubt_time_unit


def refuse_bad_start(listing: SourceFiles, intake: Intake, is_trained: bool) -> None:
    """A dataset that was trained with these settings goes on, and is only warned."""
    if not listing.new:
        pattern = listing.place.pattern
        raise UserError(f"{pattern}: there is no such file, or no table in it. Correct `path`.")
    unreadable = [batch for batch in listing.new if batch.held_by == "readable_files"]
    if unreadable and not (listing.sound and is_trained):
        raise UserError(unreadable[0].held_because)
    clock = listing.source.clock(bool(listing.contents.conventions.dated))
    for doubt in filter(None, [_doubt_bookings(listing), doubt_time_unit(intake.sample(), clock)]):
        if not is_trained:
            raise UserError(doubt)
        intake.log(f"{doubt} Until then, the dataset is read as it was trained.")


def _doubt_bookings(listing: SourceFiles) -> str | None:
    by_size = sorted(listing.sound, key=lambda batch: -listing.paths[batch.path].stat().st_size)
    others = [DataFile(path, name) for name, path in listing.paths.items()]
    for _, table in listing.tables_of(by_size[:1]):
        try:
            refuse_bookings([table, *others], mapped_source(listing.source))
        except UserError as error:
            return listing.place.shown(str(error))
    return None
