"""Puts features on one scale for the neural detectors and the KNN graph."""

from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri

from aml_pipeline.settings.detectors import Scaling

_FITTING_ROWS = 100_000
_CHUNK_ROWS = 8192
# Spaced as a normal distribution is, so that the rare tails keep their detail.
_QUANTILES = ndtr(np.linspace(-4, 4, 129))


@dataclass(frozen=True)
class Scaler:
    """A piecewise linear map for each column."""

    knots: np.ndarray  # float64 [columns, knots], ascending; the last repeats to fill a row
    levels: np.ndarray  # what each knot maps to
    missing: np.ndarray  # [columns]: what NaN maps to

    @classmethod
    def fit(cls, table: np.ndarray, scaling: Scaling, rows: np.ndarray | None = None) -> "Scaler":
        rows = np.arange(len(table)) if rows is None else rows
        sample = table[rows[:: -(-len(rows) // _FITTING_ROWS)]].T.astype(np.float64, order="C")
        maps = [_FITTERS[scaling](column) for column in sample]
        knots, levels, missing = (np.array(part) for part in zip(*maps, strict=True))
        return cls(knots, levels, missing)

    def transform(self, table: np.ndarray) -> np.ndarray:
        return self.transform_rows(table, np.arange(len(table)))

    def transform_rows(self, table: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """One row for each of `rows`. The others are never read."""
        # Quantile levels are small, and half precision halves the largest array of a run.
        kind = np.float16 if self.knots.shape[1] > 3 else np.float32
        scaled = np.empty((len(rows), table.shape[1]), kind)

        def fill(start: int) -> None:
            chunk = slice(start, start + _CHUNK_ROWS)
            columns = np.ascontiguousarray(table[rows[chunk]].T)
            absent = np.isnan(columns)
            for column, knots, levels in zip(columns, self.knots, self.levels, strict=True):
                column[:] = np.interp(column, knots, levels)
            scaled[chunk] = np.where(absent, self.missing[:, None].astype(np.float32), columns).T

        with ThreadPoolExecutor(4) as pool:
            list(pool.map(fill, range(0, len(rows), _CHUNK_ROWS)))
        return scaled

    def to_arrays(self, prefix: str) -> dict[str, np.ndarray]:
        return {f"{prefix}.{name}": array for name, array in vars(self).items()}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], prefix: str) -> "Scaler":
        return cls(*(arrays[f"{prefix}.{name}"] for name in ("knots", "levels", "missing")))


ColumnMap = tuple[np.ndarray, np.ndarray, float]


def _quantile_map(column: np.ndarray) -> ColumnMap:
    """Each value goes to the normal quantile of its mid-rank. A missing one ranks lowest."""
    values = np.sort(column[~np.isnan(column)])
    absent = len(column) - len(values)
    if not len(values):
        return np.zeros(len(_QUANTILES)), np.zeros(len(_QUANTILES)), 0.0
    knots = np.unique(values[np.rint(_QUANTILES * (len(values) - 1)).astype(int)])
    ranks = (np.searchsorted(values, knots, "left") + np.searchsorted(values, knots, "right")) / 2
    levels = ndtri((absent + ranks) / len(column))
    missing = ndtri(absent / 2 / len(column)) if absent else levels[0]
    filling = (0, len(_QUANTILES) - len(knots))
    return np.pad(knots, filling, "edge"), np.pad(levels, filling, "edge"), missing


def _standard_map(column: np.ndarray) -> ColumnMap:
    values = column[~np.isnan(column)]
    mean, spread = (values.mean(), values.std() or 1.0) if len(values) else (0.0, 1.0)
    levels = np.array([-1000.0, 0.0, 1000.0])
    return mean + spread * levels, levels, 0.0


def _identity_map(column: np.ndarray) -> ColumnMap:
    ends = np.array([-1e9, 0.0, 1e9])
    return ends, ends, 0.0


_FITTERS = {"quantile": _quantile_map, "standard": _standard_map, "none": _identity_map}
