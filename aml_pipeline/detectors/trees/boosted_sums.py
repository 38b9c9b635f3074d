"""LightGBM's raw scores, bit for bit and several times sooner.

LightGBM walks one row down one tree at a time, and stalls on branches that it cannot foresee.
Here each split is put to a whole block of rows at once, which compiles to vector instructions.
"""

import re
from dataclasses import dataclass
from typing import Self

import numpy as np
from numba import njit

_BLOCK = 256  # rows, whose columns stay in the cache
_ZERO = np.float32(1e-35)  # LightGBM reads anything this small as 0
_MISSING_GOES_LEFT, _LEARNT_MISSING = 0b10, 0b1000  # bits of a split's `decision_type`


@dataclass(frozen=True)
class BoostedSums:
    """The splits and leaves of all trees, end to end. A split precedes its children."""

    split_bounds: np.ndarray  # [trees + 1]; a tree has one leaf more than splits
    features: np.ndarray
    thresholds: np.ndarray
    missing_left: np.ndarray
    left: np.ndarray  # a split of the same tree, or ~leaf
    right: np.ndarray
    leaves: np.ndarray

    @classmethod
    def parse(cls, model: str) -> Self:
        """From the text of a `GbdtDetector` model, with its numeric splits and constant leaves."""

        def lines(name: str) -> list[str]:
            return re.findall(rf"\n{name}=(.*)", model)

        def numbers(name: str, dtype: type) -> np.ndarray:
            return np.array(" ".join(lines(name)).split(), dtype)

        exact, kinds = numbers("threshold", np.float64), numbers("decision_type", np.int32)
        # Rounded down, a threshold parts float32 values just as the exact one does.
        nearest = exact.clip(max=np.finfo(np.float32).max).astype(np.float32)
        return cls(
            np.append(0, np.cumsum(numbers("num_leaves", np.int64) - 1)),
            numbers("split_feature", np.int32),
            np.where(nearest > exact, np.nextafter(nearest, np.float32(-np.inf)), nearest),
            np.where(kinds & _LEARNT_MISSING, kinds & _MISSING_GOES_LEFT > 0, exact >= 0),
            numbers("left_child", np.int32),
            numbers("right_child", np.int32),
            numbers("leaf_value", np.float64),
        )

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        return _sum_leaves(np.ascontiguousarray(rows, np.float32), *vars(self).values())


@njit(cache=True, nogil=True)
def _sum_leaves(
    rows: np.ndarray,
    split_bounds: np.ndarray,
    features: np.ndarray,
    thresholds: np.ndarray,
    missing_left: np.ndarray,
    left: np.ndarray,
    right: np.ndarray,
    leaves: np.ndarray,
) -> np.ndarray:
    sums = np.zeros(len(rows))
    columns, at = np.zeros((rows.shape[1], _BLOCK), np.float32), np.empty(_BLOCK, np.int32)
    for start in range(0, len(rows), _BLOCK):
        block, totals = rows[start : start + _BLOCK], sums[start : start + _BLOCK]
        for row in range(len(block)):
            for column in range(len(columns)):
                value = block[row, column]
                columns[column, row] = np.float32(0) if abs(value) <= _ZERO else value
        for tree in range(len(split_bounds) - 1):
            first, stop = split_bounds[tree], split_bounds[tree + 1]
            at[:] = 0 if first < stop else ~0
            for split in range(first, stop):
                number, column = np.int32(split - first), columns[features[split]]
                threshold = thresholds[split]
                # As a change to every row, since a store that some rows skip is slow.
                below, above = np.int32(left[split] ^ number), np.int32(right[split] ^ number)
                if missing_left[split]:
                    for row in range(_BLOCK):
                        change = above if column[row] > threshold else below
                        at[row] ^= change & np.int32(-np.int32(at[row] == number))
                else:
                    for row in range(_BLOCK):
                        change = below if column[row] <= threshold else above
                        at[row] ^= change & np.int32(-np.int32(at[row] == number))
            for row in range(len(block)):
                totals[row] += leaves[np.uint64(first + tree + ~at[row])]
    return sums
