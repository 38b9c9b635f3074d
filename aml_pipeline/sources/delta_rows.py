"""A Delta file's rows, with the table's columns."""

from collections.abc import Iterator

import polars as pl
import pyarrow as pa

from aml_pipeline.sources import parquet_rows
from aml_pipeline.sources.data_file import DataFile
from aml_pipeline.sources.delta_log import DeltaFile
from aml_pipeline.sources.header import locate_columns


def batches(
    file: DataFile, delta: DeltaFile, columns: list[str], decimal_mark: str
) -> Iterator[pl.DataFrame]:
    """Yields at least one batch. Deleted rows are still there, so that rows keep their numbers."""
    positions = locate_columns(file, delta.schema.names, columns)
    fields = {column: delta.schema.field(at) for column, at in positions.items()}
    parquet_rows.check_types(file, list(fields.values()))
    # Delta's names are the same in any case.
    in_file = {name.lower(): name for name in parquet_rows.stored_names(file)}
    origins: parquet_rows.Origins = {}
    for column, field in fields.items():
        stored = in_file.get(delta.stored_names[field.name].lower())
        if stored and field.name not in delta.partition:
            origins[column] = stored
        else:
            # A column that was added after the file was written is empty.
            origins[column] = pl.Series(pa.array([delta.partition.get(field.name)], field.type))
    instants = [column for column, field in fields.items() if getattr(field.type, "tz", None)]
    # The table's `timestamp` is in UTC, also where the file names no zone.
    without_zone = pl.selectors.by_name(instants) & pl.selectors.datetime(time_zone=None)
    for cells in parquet_rows.read_origins(file, origins, decimal_mark):
        yield cells.with_columns(without_zone.dt.replace_time_zone("UTC"))
