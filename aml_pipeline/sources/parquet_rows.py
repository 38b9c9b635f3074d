"""A Parquet file's rows, a batch at a time. Like an archive, it may unpack only so far."""

from collections.abc import Iterator
from contextlib import contextmanager

import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.parquet import ParquetFile

from aml_pipeline.errors import UserError
from aml_pipeline.sources.files import DataFile, check_unpacked_size
from aml_pipeline.sources.header import check_width, locate_columns

_BATCH_CELLS = 2**22
_LEAST_CELL_BYTES = 2  # as in CSV: a character and a delimiter


def plain_columns(file: DataFile) -> list[str]:
    with _open(file) as parquet:
        columns = pl.Schema(parquet.schema_arrow)
    return [name for name, dtype in columns.items() if _is_plain(dtype)]


def batches(file: DataFile, columns: list[str]) -> Iterator[pl.DataFrame]:
    """At least one."""
    with _open(file) as parquet:
        schema, metadata = parquet.schema_arrow, parquet.metadata
    names = [schema.names[at] for at in locate_columns(file, schema.names, columns).values()]
    empty = pl.DataFrame(schema.empty_table().select(names).rename_columns(columns))
    _check_types(file, empty)
    groups = map(metadata.row_group, range(metadata.num_row_groups))
    check_unpacked_size(file.path, sum(group.total_byte_size for group in groups))
    size = metadata.num_rows * len(names) * _LEAST_CELL_BYTES
    check_unpacked_size(file.path, size)
    if not metadata.num_rows:
        yield empty
        return
    # Text comes as a dictionary, so that it can be measured before every row has a copy of it.
    with _open(file, as_dictionaries=names) as parquet:
        for batch in parquet.iter_batches(_BATCH_CELLS // len(names), columns=names):
            size += sum(map(_text_bytes, batch.columns))
            check_unpacked_size(file.path, size)
            yield pl.DataFrame(dict(zip(columns, (_decoded(batch[n]) for n in names), strict=True)))


def _text_bytes(cells: pa.Array) -> int:
    if not pa.types.is_dictionary(cells.type):
        return 0
    return pc.sum(pc.binary_length(cells.dictionary).take(cells.indices)).as_py() or 0


def _decoded(cells: pa.Array) -> pl.Series:
    if not pa.types.is_dictionary(cells.type):
        return pl.Series(cells)
    return pl.Series(cells.dictionary).gather(pl.Series(cells.indices))


def _is_plain(dtype: pl.DataType) -> bool:
    textual = dtype in (pl.String, pl.Categorical, pl.Enum, pl.Boolean, pl.Null)
    return textual or dtype.is_numeric() or dtype in (pl.Date, pl.Datetime, pl.Time)


def _check_types(file: DataFile, cells: pl.DataFrame) -> None:
    for column, dtype in cells.schema.items():
        if not _is_plain(dtype):
            raise UserError(
                f"{file}: column {column!r} holds {dtype}. Export it as text, numbers or times."
            )


@contextmanager
def _open(file: DataFile, as_dictionaries: list[str] | None = None) -> Iterator[ParquetFile]:
    try:
        with file.open_bytes() as stream:
            parquet = ParquetFile(stream, read_dictionary=as_dictionaries)
            check_width(file, parquet.metadata.num_columns)
            yield parquet
    except pa.ArrowException as error:
        raise UserError(f"{file} is not a whole Parquet file ({error}). Export it again.") from None
