"""Payments grouped by account or by pair, so that any window is a difference of running sums."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numba import njit

NEVER = np.iinfo(np.int64).max  # the gap to a payment that does not exist


@dataclass(frozen=True)
class Timeline:
    """Entries sorted by owner, then by row. Rows are in time order."""

    keys: np.ndarray  # int64: the owner in the high half, the row in the low half

    @classmethod
    def of(cls, owners: np.ndarray, rows: np.ndarray) -> "Timeline":
        keys = (owners.astype(np.int64) << 32) | rows
        keys.sort()
        return cls(keys)

    def __len__(self) -> int:
        return len(self.keys)

    @cached_property
    def rows(self) -> np.ndarray:
        return self.keys.astype(np.int32)

    @property
    def owners(self) -> np.ndarray:
        return (self.keys >> 32).astype(np.int32)

    def within(self, rows: range) -> "Timeline":
        kept = (self.rows >= rows.start) & (self.rows < rows.stop)
        return self if kept.all() else Timeline(self.keys[kept])

    def positions(self, askers: "Timeline", first_rows: np.ndarray) -> np.ndarray:
        """For each asker, where its owner's entries from its first row on begin.

        `first_rows` must not fall within one owner.
        """
        return _merge_positions(self.keys, askers.keys, first_rows)

    def gaps(self, times: np.ndarray) -> np.ndarray:
        """The time from the owner's previous entry to each entry, and a last NEVER."""
        gaps = np.full(len(self) + 1, NEVER)
        np.copyto(gaps[1:-1], np.diff(times[self.rows]), where=np.diff(self.owners) == 0)
        return gaps


@dataclass(frozen=True)
class Spans:
    """For each asker, the entries of a timeline from `start` to `stop` (exclusive)."""

    start: np.ndarray
    stop: np.ndarray

    @property
    def counts(self) -> np.ndarray:
        return self.stop - self.start

    def total(self, running: np.ndarray) -> np.ndarray:
        return running.take(self.stop) - running.take(self.start)


def running_sum(values: np.ndarray) -> np.ndarray:
    """Of integers only. Overflow is harmless, as it cancels in a difference."""
    running = np.zeros(len(values) + 1, np.int32 if values.dtype == bool else np.int64)
    np.cumsum(values, out=running[1:])
    return running


@njit(cache=True)
def _merge_positions(keys: np.ndarray, askers: np.ndarray, first_rows: np.ndarray) -> np.ndarray:
    positions = np.empty(len(askers), np.int32)
    position = 0
    for asker in range(len(askers)):
        wanted = (askers[asker] >> 32 << 32) | first_rows[asker]
        while position < len(keys) and keys[position] < wanted:
            position += 1
        positions[asker] = position
    return positions
