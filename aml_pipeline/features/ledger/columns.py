"""What a feature family yields, and how that becomes a table."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numba import njit

from aml_pipeline.features.ledger.prefetch import prefetch
from aml_pipeline.features.table import Feature

_LARGEST = np.finfo(np.float32).max
_AHEAD = 16  # rows
_COLUMNS_PER_WRITE = 16  # writing one column at a time would fetch each row from memory each time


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
    batch = np.empty((_COLUMNS_PER_WRITE, len(table)), np.float32)
    first = count = 0
    rows = None
    for column in columns:
        if count == len(batch) or (count and column.rows is not rows):
            _write_batch(batch[:count], rows, table, first)
            first, count = first + count, 0
        with np.errstate(over="ignore"):
            batch[count, : len(column.values)] = column.values
        rows, count = column.rows, count + 1
        del column  # or its values would stay in memory while the next are computed
    _write_batch(batch[:count], rows, table, first)


def _write_batch(batch: np.ndarray, rows: np.ndarray | None, table: np.ndarray, first: int) -> None:
    rows = np.arange(len(table)) if rows is None else rows
    _write_rows(batch, rows.astype(np.int32, copy=False), table, first)


@njit(cache=True)
def _write_rows(batch: np.ndarray, rows: np.ndarray, table: np.ndarray, first: int) -> None:
    for place, row in enumerate(rows):
        later = rows[min(place + _AHEAD, len(rows) - 1)]
        prefetch(table, later, first)
        prefetch(table, later, first + len(batch) - 1)
        for column in range(len(batch)):
            value = batch[column, place]
            value = _LARGEST if value > _LARGEST else -_LARGEST if value < -_LARGEST else value
            table[np.uint32(row), np.uint32(first + column)] = value
