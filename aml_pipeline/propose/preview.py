"""Reading a proposed dataset with a run's own readers: whole if it is small, else a sample."""

from dataclasses import dataclass, replace

import polars as pl

from aml_pipeline.settings.clock import microseconds
from aml_pipeline.settings.sources import BookingsSource, LedgerSource, PaymentsSource, Source
from aml_pipeline.sources.booking_signs import refuse_bookings
from aml_pipeline.sources.conventions import Conventions
from aml_pipeline.sources.files import DataFile
from aml_pipeline.sources.formats import mapped_source, read_source, source_files
from aml_pipeline.sources.label_file import read_label_files
from aml_pipeline.sources.loose_bookings import refuse_unsigned
from aml_pipeline.sources.loose_parties import read_parties
from aml_pipeline.sources.payment_ids import make_ids
from aml_pipeline.sources.payment_reader import read_rows
from aml_pipeline.sources.payments import declared_columns
from aml_pipeline.sources.raw_table import RawTable, read_pieces
from aml_pipeline.sources.sides import Sides
from aml_pipeline.sources.tables import Facts, Tables
from aml_pipeline.sources.values.labels import label_table
from aml_pipeline.sources.values.times import TimeReader

WHOLE_BYTES = 8 * 2**20
WHOLE_FILES = 50
SAMPLED_ROWS = 50_000


@dataclass(frozen=True)
class Preview:
    """A dataset's tables, and the files whose first rows they hold if they are a sample."""

    tables: Tables
    sampled: list[DataFile]


def read_preview(source: Source, files: list[DataFile]) -> Preview | None:
    """`files` hold the payments. A large graph gives None, as its first rows make no graph."""
    paths = source_files(source)
    if len(paths) <= WHOLE_FILES and sum(path.stat().st_size for path in paths) <= WHOLE_BYTES:
        return Preview(read_source(source), [])
    if not isinstance(source, PaymentsSource):
        return None
    first_and_last = list(dict.fromkeys([files[0], files[-1]]))
    mapped = mapped_source(source)
    refuse_bookings(first_and_last, mapped)
    return Preview(_read_sample(mapped, first_and_last), first_and_last)


def _read_sample(source: LedgerSource, files: list[DataFile]) -> Tables:
    times, tables = TimeReader(source.time_unit), [_first_rows(file, source) for file in files]
    payments = pl.concat(read_rows(table, source, times, Conventions()) for table in tables)
    if not source.columns.id:
        payments = payments.with_columns(make_ids(payments, payments["file"]))
    if isinstance(source, BookingsSource):
        refuse_unsigned(payments, source, is_whole=False)
        accounts = read_parties(source)[0].get("accounts")
        payments = Sides.of(payments, accounts, microseconds(source.pairing_window)).payments()
    labels, rejected = [label_table(payments)], [table.rejected() for table in tables]
    if source.labels:
        listed, unread, _ = read_label_files(source.labels, source, times)
        labels, rejected = labels + listed, rejected + unread
    frames = {"payments": payments, "labels": pl.concat(labels), "rejected": pl.concat(rejected)}
    return Tables(frames, Facts(source.clock(bool(times.dated)), source.labelled, source.missing))


def _first_rows(file: DataFile, source: LedgerSource) -> RawTable:
    piece = next(read_pieces(file, source, declared_columns(source)))
    return replace(
        piece, cells=piece.cells.head(SAMPLED_ROWS), lines=piece.lines.head(SAMPLED_ROWS)
    )
