"""Any ledger: files of payments, with labels in a column or in files of their own."""

from collections.abc import Callable, Sequence
from pathlib import Path

import polars as pl

from aml_pipeline.errors import UserError
from aml_pipeline.settings.sources import LedgerColumns, LedgerSource, PaymentsSource
from aml_pipeline.sources.attributes import settle_attributes
from aml_pipeline.sources.bookings import refuse_bookings
from aml_pipeline.sources.exports import number_exports
from aml_pipeline.sources.files import DataFile, find_paths, find_tables
from aml_pipeline.sources.label_file import check_labelled, listed_label_files, read_label_files
from aml_pipeline.sources.layout import Format
from aml_pipeline.sources.overlap import Merged, keep_parts_apart, merge_files, number_files
from aml_pipeline.sources.payment_ids import LABEL_FIELDS
from aml_pipeline.sources.payments import declared_columns, read_file
from aml_pipeline.sources.raw_table import RawTable, read_batches
from aml_pipeline.sources.tables import Facts, Tables
from aml_pipeline.sources.values.times import TimeReader
from aml_pipeline.sources.verdicts import count_disputes, with_label_files

Mend = Callable[[RawTable], RawTable]


def ledger_files(source: PaymentsSource, labels: bool, others: Sequence[Path] = ()) -> list[Path]:
    """The payment files, then `others` and the label files, which may share their folder."""
    payments = find_paths(
        source.path, but=[*others, *listed_label_files(source.labels)], required=labels
    )
    if not labels:
        return payments
    return [*payments, *others, *(find_paths(source.labels.path) if source.labels else [])]


def as_ledger(
    source: PaymentsSource, columns: LedgerColumns, attributes: list[str]
) -> LedgerSource:
    """A known layout's settings, as if the user had mapped its columns."""
    shared = {name: getattr(source, name) for name in PaymentsSource.model_fields}
    return LedgerSource.model_construct(
        **shared, columns=columns, attributes=attributes, text_attributes=attributes
    )


def read_ledger(
    source: LedgerSource,
    labels: bool = True,
    files: Sequence[Path] | None = None,
    others: Sequence[Path] = (),
    mend: Mend = lambda table: table,
) -> Tables:
    """`others` and `mend` serve known layouts: files that hold no payments, and their quirks."""
    tables = _payment_tables(source, files, others)
    # A model goes on scoring the files that it was trained on, and known layouts hold payments.
    if labels and source.format == "ledger":
        refuse_bookings(tables, source)
    source = source if labels else _without_labels(source)
    times = TimeReader(source.time_unit)
    merged, rejected = _read_and_merge(tables, source, times, mend)
    known, counts = merged.labels, {"files": len(tables)} | merged.counts
    frames = {"payments": merged.payments}
    if source.labels:
        by_file, unread, doubtful = read_label_files(source.labels, source, times)
        listed = pl.concat(by_file)
        check_labelled(source.labels, source, listed["id"], merged.payments)
        disputes = count_disputes(pl.concat([known, listed])) - count_disputes(known)
        counts["corrected_labels"] += disputes
        known = with_label_files(known, listed)
        rejected += unread
        frames["doubtful"] = pl.concat(doubtful)
    frames |= {"labels": known, "rejected": pl.concat(rejected)}
    clock = source.clock(bool(times.dated))
    missing = source.missing if labels else "unknown"
    return Tables(frames, Facts(clock, source.labelled, missing, counts=counts))


def fixed_ledger(columns: LedgerColumns, attributes: list[str]) -> Format:
    """The format of a ledger whose columns are always these. Its attributes are text."""

    def read(source: PaymentsSource, labels: bool, files: Sequence[Path] | None = None) -> Tables:
        return read_ledger(as_ledger(source, columns, attributes), labels, files)

    return Format(ledger_files, read, [*columns.time, *columns.sender, *attributes])


def _payment_tables(
    source: LedgerSource, files: Sequence[Path] | None, others: Sequence[Path]
) -> list[DataFile]:
    if files is None:
        return find_tables(source.path, but=[*others, *listed_label_files(source.labels)])
    if not files:
        raise UserError("No payment files were given. Name at least one.")
    return [table for path in files for table in find_tables(path.absolute())]


def _without_labels(source: LedgerSource) -> LedgerSource:
    columns = source.columns.model_copy(update=dict.fromkeys(LABEL_FIELDS))
    return source.model_copy(update={"columns": columns, "labels": None})


def _read_and_merge(
    files: list[DataFile], source: LedgerSource, times: TimeReader, mend: Mend
) -> tuple[Merged, list[pl.DataFrame]]:
    def read(file: DataFile) -> tuple[pl.DataFrame, pl.DataFrame]:
        batches = read_batches(file, source, declared_columns(source))
        return read_file(map(mend, batches), source, times)

    frames, rejected = zip(*map(read, files), strict=True)
    rows, strays = settle_attributes(number_files(frames), source)
    if not source.columns.id:
        rows = keep_parts_apart(rows, number_exports(files))
    return merge_files(rows, source.missing == "licit"), [*rejected, *strays]


FORMAT = Format(ledger_files, read_ledger)
