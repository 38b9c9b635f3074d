"""Writes a query's rows as one Parquet file, holding one chunk of them at a time."""

import tempfile
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from aml_pipeline.errors import UserError
from aml_pipeline.sources.query_types import as_array, common_type, converted, holds_long_integer


def write_rows(
    names: list[str], chunks: Iterable[Sequence[Sequence[Any]]], file: Path, decimal_mark: str
) -> None:
    """The chunks wait on disk, since only the last of them settles the columns' types."""
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise UserError(
            f"The query gives two columns called {repeated[0]!r}. Rename one with AS, or leave it "
            "out, in `sql.query`."
        )
    types: dict[str, set[pa.DataType]] = {name: set() for name in names}
    with_long_integers, parts = set(), []
    with tempfile.TemporaryDirectory(dir=file.parent) as folder:
        for number, rows in enumerate(chunks):
            arrays = [as_array(values, decimal_mark) for values in zip(*rows, strict=True)]
            for name, array in zip(names, arrays, strict=True):
                types[name].add(array.type)
                if holds_long_integer(array):
                    with_long_integers.add(name)
            parts.append(Path(folder) / str(number))
            pq.write_table(pa.table(arrays, names), parts[-1])
        schema = pa.schema(
            (name, common_type(types[name], name in with_long_integers)) for name in names
        )
        _join(parts, schema, file, decimal_mark)


def _join(parts: list[Path], schema: pa.Schema, file: Path, decimal_mark: str) -> None:
    with pq.ParquetWriter(file, schema) as writer:
        for part in parts:
            with pq.ParquetFile(part) as stored:
                columns = stored.read().columns
            arrays = [
                converted(column.combine_chunks(), wanted, decimal_mark)
                for column, wanted in zip(columns, schema.types, strict=True)
            ]
            writer.write_table(pa.table(arrays, schema=schema))
            part.unlink()
