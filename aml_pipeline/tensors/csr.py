"""Sparse rows of indices: who may see whom."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

_CHUNK_ROWS = 100_000


@dataclass(frozen=True)
class Csr:
    """Row i lists the neighbours whose messages case i receives."""

    indptr: np.ndarray  # int64 [rows + 1]
    indices: np.ndarray  # int32 [entries]

    @classmethod
    def from_counts(cls, counts: np.ndarray, indices: np.ndarray) -> "Csr":
        indptr = np.zeros(len(counts) + 1, np.int64)
        np.cumsum(counts, out=indptr[1:])
        return cls(indptr, indices.astype(np.int32, copy=False))

    @classmethod
    def from_pairs(cls, rows: np.ndarray, neighbours: np.ndarray, size: int) -> "Csr":
        """Rows in ascending order of neighbour, with repeated pairs merged."""
        keys = np.sort(rows.astype(np.int64) * size + neighbours)
        keys = keys[np.diff(keys, prepend=-1) != 0]
        return cls.from_counts(np.bincount(keys // size, minlength=size), keys % size)

    @classmethod
    def empty(cls, size: int) -> "Csr":
        return cls.from_counts(np.zeros(size, np.int64), np.zeros(0, np.int32))

    def __len__(self) -> int:
        return len(self.indptr) - 1

    @cached_property
    def degrees(self) -> np.ndarray:
        return np.diff(self.indptr)

    def owners(self) -> np.ndarray:
        """The row of each entry."""
        return np.repeat(np.arange(len(self), dtype=np.int32), self.degrees)

    def take(self, rows: np.ndarray) -> "Csr":
        """The given rows, in that order. Neighbours keep their numbers."""
        starts = self.indptr[rows]
        counts = self.indptr[rows + 1] - starts
        shifts = np.repeat(starts - (np.cumsum(counts) - counts), counts)
        return Csr.from_counts(counts, self.indices[shifts + np.arange(len(shifts))])

    def span(self, start: int, stop: int) -> "Csr":
        """Rows `start` to `stop` (exclusive), without copying the entries."""
        indptr = self.indptr[start : stop + 1]
        return Csr(indptr - indptr[0] if start else indptr, self.indices[indptr[0] : indptr[-1]])

    def keep(self, mask: np.ndarray) -> "Csr":
        """Only the entries where `mask` is true."""
        kept_before = np.concatenate([[0], np.cumsum(mask)])
        return Csr(kept_before[self.indptr], self.indices[mask])

    def reach(self, rows: np.ndarray, hops: int) -> np.ndarray:
        """The rows within `hops` edges of the given ones, in ascending order."""
        reached, expanded = np.zeros((2, len(self)), bool)
        reached[rows] = True
        for _ in range(hops):
            frontier = np.flatnonzero(reached > expanded)
            expanded[frontier] = True
            for start in range(0, len(frontier), _CHUNK_ROWS):
                reached[self.take(frontier[start : start + _CHUNK_ROWS]).indices] = True
        return np.flatnonzero(reached)
