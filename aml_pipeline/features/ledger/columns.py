"""What a feature family yields, and how that becomes a table."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby, islice

import numpy as np

from aml_pipeline.features.table import Feature

_LARGEST = float(np.finfo(np.float32).max)
_COLUMNS_PER_WRITE = 8  # writing one column at a time would fetch each row from memory each time
_ROWS_PER_WRITE = 8192


@dataclass(frozen=True)
class Column:
    """A feature's values for the cases `rows`, in that order; for every case without `rows`."""

    feature: Feature
    values: np.ndarray
    rows: np.ndarray | None = None


def ratio(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """NaN where the denominator is not positive."""
    quotient = np.full(len(numerator), np.nan)
    return np.divide(numerator, denominator, out=quotient, where=denominator > 0)


def write_columns(columns: Iterable[Column], table: np.ndarray) -> None:
    """Fill `table` from the left. Cases that a column leaves out keep their value."""
    first = 0
    for _, alike in groupby(map(_as_float32, columns), key=lambda column: id(column.rows)):
        while batch := list(islice(alike, _COLUMNS_PER_WRITE)):
            _write_batch(batch, table[:, first : first + len(batch)])
            first += len(batch)


def _as_float32(column: Column) -> Column:
    with np.errstate(over="ignore"):
        values = column.values.astype(np.float32)
    return Column(column.feature, values.clip(-_LARGEST, _LARGEST, out=values), column.rows)


def _write_batch(batch: list[Column], table: np.ndarray) -> None:
    rows = batch[0].rows
    for start in range(0, len(batch[0].values), _ROWS_PER_WRITE):
        part = slice(start, start + _ROWS_PER_WRITE)
        block = np.stack([column.values[part] for column in batch], axis=1)
        table[part if rows is None else rows[part]] = block
