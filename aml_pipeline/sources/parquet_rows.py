"""A Parquet file's rows, a batch at a time. Like an archive, it may unpack only so far."""

from collections.abc import Iterator
from contextlib import contextmanager

import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow.parquet import ParquetFile

from aml_pipeline.errors import UserError
from aml_pipeline.sources.archives import check_unpacked_size
from aml_pipeline.sources.data_file import DataFile
from aml_pipeline.sources.header import check_width, locate_columns, partition_cell

_BATCH_CELLS = 2**22
_LEAST_CELL_BYTES = 2  # as in CSV: a character and a delimiter

# For each column, its name in the file, or else the one value that all rows have.
Origins = dict[str, str | pl.Series]


def stored_names(file: DataFile) -> list[str]:
    with _open(file) as parquet:
        return list(parquet.schema_arrow.names)


def plain_columns(file: DataFile) -> list[str]:
    with _open(file) as parquet:
        schema = file.delta.schema if file.delta else parquet.schema_arrow
    return [field.name for field in schema if _is_plain(field.type)]


def batches(file: DataFile, columns: list[str], decimal_mark: str) -> Iterator[pl.DataFrame]:
    names = stored_names(file)
    origins: Origins = {
        column: names[at] if at < len(names) else partition_cell(file, names, at)
        for column, at in locate_columns(file, names, columns).items()
    }
    return read_origins(file, origins, decimal_mark)


def read_origins(file: DataFile, origins: Origins, decimal_mark: str) -> Iterator[pl.DataFrame]:
    """Yields at least one batch. Decimals too wide for Polars become text, with `decimal_mark`."""
    with _open(file) as parquet:
        schema, metadata = parquet.schema_arrow, parquet.metadata
        instants = {column.path for column in parquet.schema if column.physical_type == "INT96"}
    names = [origin for origin in origins.values() if isinstance(origin, str)]
    check_types(file, [schema.field(name) for name in names])

    def cells(batch: pa.RecordBatch, origin: str | pl.Series) -> pl.Series:
        if isinstance(origin, str):
            return _decoded(batch[origin], origin in instants, decimal_mark)
        return origin.new_from_index(0, batch.num_rows)

    def as_frame(batch: pa.RecordBatch) -> pl.DataFrame:
        return pl.DataFrame({column: cells(batch, origin) for column, origin in origins.items()})

    groups = map(metadata.row_group, range(metadata.num_row_groups))
    check_unpacked_size(file.path, sum(group.total_byte_size for group in groups))
    size = metadata.num_rows * len(origins) * _LEAST_CELL_BYTES
    check_unpacked_size(file.path, size)
    if not metadata.num_rows:
        yield as_frame(pa.RecordBatch.from_pylist([], schema))
        return
    # Text comes as a dictionary, so that it can be measured before every row has a copy of it.
    with _open(file, as_dictionaries=names) as parquet:
        for batch in parquet.iter_batches(_BATCH_CELLS // len(origins), columns=names):
            size += sum(map(_text_bytes, batch.columns))
            check_unpacked_size(file.path, size)
            yield as_frame(batch)


def _text_bytes(cells: pa.Array) -> int:
    if not pa.types.is_dictionary(cells.type):
        return 0
    return pc.sum(pc.binary_length(cells.dictionary).take(cells.indices)).as_py() or 0


def _decoded(cells: pa.Array, is_instant: bool, decimal_mark: str) -> pl.Series:
    if is_instant:
        # INT96 names no zone, but Spark writes it in UTC.
        return pl.Series(cells.cast(pa.timestamp("us", "UTC")))
    if pa.types.is_decimal256(cells.type):
        return _wide_decimals(cells).str.replace(".", decimal_mark, literal=True)
    if not pa.types.is_dictionary(cells.type):
        return pl.Series(cells)
    return pl.Series(cells.dictionary).gather(pl.Series(cells.indices))


def _wide_decimals(cells: pa.Array) -> pl.Series:
    """Text keeps every digit of an id. Arrow pads it with zeros, and writes zero as 0E-38."""
    text = pl.Series(cells.cast(pa.string()))
    return text.str.replace(r"^0E-\d+$", "0").str.replace(r"\.0+$|(\.\d*[1-9])0+$", "${1}")


def _is_plain(arrow_type: pa.DataType) -> bool:
    # Polars panics at a wide decimal, also at one within a list or a struct.
    if pa.types.is_decimal256(arrow_type):
        return True
    if pa.types.is_nested(arrow_type):
        return False
    dtype = pl.Series(pa.nulls(0, arrow_type)).dtype
    textual = dtype in (pl.String, pl.Categorical, pl.Enum, pl.Boolean, pl.Null)
    return textual or dtype.is_numeric() or dtype in (pl.Date, pl.Datetime, pl.Time)


def check_types(file: DataFile, fields: list[pa.Field]) -> None:
    for field in fields:
        if not _is_plain(field.type):
            raise UserError(
                f"{file}: column {field.name!r} holds {field.type}. "
                "Export it as text, numbers or times."
            )


@contextmanager
def _open(file: DataFile, as_dictionaries: list[str] | None = None) -> Iterator[ParquetFile]:
    try:
        with file.open_bytes() as stream:
            # In nanoseconds, an INT96 time past the year 2262 would wrap around.
            # Arrow would keep every row group that it buffers ahead, until the file is closed.
            parquet = ParquetFile(
                stream,
                read_dictionary=as_dictionaries,
                coerce_int96_timestamp_unit="us",
                pre_buffer=False,
            )
            check_width(file, parquet.metadata.num_columns)
            yield parquet
    except pa.ArrowException as error:
        raise UserError(f"{file} is not a whole Parquet file ({error}). Export it again.") from None
