"""Signs that a new ledger's settings misread all of its files."""

from aml_pipeline.errors import UserError
from aml_pipeline.ledger.contents import Batch
from aml_pipeline.ledger.listing import SourceFiles
from aml_pipeline.settings.sources import LedgerSource
from aml_pipeline.sources.bookings import refuse_bookings
from aml_pipeline.sources.data_file import DataFile


def doubt_bookings(listing: SourceFiles, sound: list[Batch], source: LedgerSource) -> str | None:
    largest = max(sound, key=lambda batch: listing.paths[batch.path].stat().st_size)
    others = [DataFile(path, name) for name, path in listing.paths.items()]
    for _, table in listing.tables_of([largest]):
        try:
            refuse_bookings([table, *others], source)
        except UserError as error:
            return listing.place.shown(str(error))
    return None
