"""One payments file as a user's suite sees it, a batch at a time."""

from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd
import polars as pl

from aml_pipeline.settings.sources import LedgerSource
from aml_pipeline.sources.data_file import DataFile
from aml_pipeline.sources.header import find_named_header, number_repeats, with_partition
from aml_pipeline.sources.payments import declared_columns
from aml_pipeline.sources.raw_table import RawTable, column_names, read_chunks
from aml_pipeline.sources.values.text import holds_value
from aml_pipeline.validation.suite_values import (
    GUESSES,
    GUESSES_FOR_QUOTED,
    Reading,
    as_text,
    declared_reading,
)


class SuiteTable:
    """Reads the file once to count its rows and settle its types, and again for its values."""

    def __init__(
        self, file: DataFile, source: LedgerSource, wanted: Iterable[str], quoted: set[str]
    ) -> None:
        """`quoted` names the columns that the suite compares with text."""
        self._file, self._source, self._quoted = file, source, quoted
        header = _header(file, source)
        self.names = number_repeats(header)
        self._columns = [column for column in dict.fromkeys(wanted) if column in self.names]
        # The readers give a column whose name is repeated only together with its namesakes.
        pairs = zip(header, self.names, strict=True)
        self._namesakes = [numbered for name, numbered in pairs if name and header.count(name) > 1]
        self.row_count, self._readings = self._survey()

    def holds_text(self, column: str) -> bool:
        return self._readings.get(column) is as_text

    def outline(self) -> pd.DataFrame:
        """A frame of the file's size and column names, whose cells take no memory."""
        cells = np.broadcast_to(False, (self.row_count, len(self.names)))
        return pd.DataFrame(cells, columns=self.names, copy=False)

    def batches(self) -> Iterator[pd.DataFrame]:
        """The wanted columns that the file has. The index holds each row's line."""
        for table in self._raw_batches():
            columns = {}
            for column in self._columns:
                reading = self._readings.get(column, as_text)
                columns[column] = _to_pandas(reading(table, column, self._source))
            yield pd.DataFrame(columns).set_axis(table.lines.to_numpy())

    def _raw_batches(self) -> Iterator[RawTable]:
        # The rows must be counted even if no column is wanted.
        columns = self._columns or [name for name in self.names if name][:1]
        return read_chunks(self._file, self._source, columns + self._namesakes)

    def _survey(self) -> tuple[int, dict[str, Reading]]:
        """The whole file settles a column's type, so that every batch has the same.

        A column that is neither declared nor filled has no type, and so no reading.
        """
        declared = {column: declared_reading(column, self._source) for column in self._columns}
        guesses = {
            column: GUESSES_FOR_QUOTED if column in self._quoted else GUESSES
            for column, reading in declared.items()
            if not reading
        }
        row_count, filled = 0, set()
        for table in self._raw_batches():
            row_count += len(table.lines)
            for column in guesses:
                has_value = holds_value(table.text(column))
                if has_value.any():
                    filled.add(column)
                    guesses[column] = [
                        guess
                        for guess in guesses[column]
                        if not guess(table, column, self._source).filter(has_value).has_nulls()
                    ]
        readings = {column: reading for column, reading in declared.items() if reading}
        for column in filled:
            readings[column] = guesses[column][0] if guesses[column] else as_text
        return row_count, readings


def _header(file: DataFile, source: LedgerSource) -> list[str]:
    if file.is_parquet:
        return column_names(file, source)
    return with_partition(file, find_named_header(file, source, declared_columns(source)).names)


def _to_pandas(values: pl.Series) -> pd.Series:
    """One empty cell would otherwise turn 5411 into 5411.0, and booleans into objects."""
    nullable = {pl.Int64: pd.Int64Dtype(), pl.Boolean: pd.BooleanDtype()}
    for dtype, pandas_dtype in nullable.items():
        if values.dtype == dtype:
            return values.to_pandas().astype(pandas_dtype)
    return values.to_pandas()
