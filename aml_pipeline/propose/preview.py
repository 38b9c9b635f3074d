"""Reading a proposed dataset with a run's own readers: whole if it is small, else a sample."""

from dataclasses import dataclass, replace
from importlib import import_module

import polars as pl

from aml_pipeline.settings.sources import LedgerSource, PaymentsSource, Source
from aml_pipeline.sources.bookings import refuse_bookings
from aml_pipeline.sources.files import DataFile
from aml_pipeline.sources.formats import format_module, read_source, source_files
from aml_pipeline.sources.label_file import read_label_files
from aml_pipeline.sources.ledger import as_ledger
from aml_pipeline.sources.payments import declared_columns, read_file
from aml_pipeline.sources.raw_table import RawTable, read_pieces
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
    if isinstance(source, LedgerSource):
        refuse_bookings(first_and_last, source)
    return Preview(_read_sample(_with_columns(source), first_and_last), first_and_last)


def _with_columns(source: PaymentsSource) -> LedgerSource:
    if isinstance(source, LedgerSource):
        return source
    layout = import_module(format_module(source.format))
    return as_ledger(source, layout.COLUMNS, layout.ATTRIBUTES)


def _read_sample(source: LedgerSource, files: list[DataFile]) -> Tables:
    times = TimeReader(source.time_unit)
    read = [read_file([_first_rows(file, source)], source, times) for file in files]
    payments = pl.concat(rows for rows, _ in read)
    labels, rejected = [label_table(payments)], [faults for _, faults in read]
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
