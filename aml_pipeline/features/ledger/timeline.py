"""Payments grouped by account or by pair, so that any window is a difference of running sums."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numba import njit

NEVER = np.iinfo(np.int64).max  # the gap to a payment that does not exist
_STRIDE = 4


@dataclass(frozen=True)
class Timeline:
    """Entries sorted by owner, then by row. Rows are in time order."""

    keys: np.ndarray  # int64: the owner in the high half, the row in the low half

    @classmethod
    def of(cls, owners: np.ndarray, rows: np.ndarray) -> "Timeline":
        keys = owners.astype(np.int64)
        keys <<= 32
        keys |= rows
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
        return _gaps(self.keys, times)


@dataclass(frozen=True)
class Spans:
    """For each asker, the entries of a timeline from `start` to `stop` (exclusive)."""

    start: np.ndarray
    stop: np.ndarray

    @property
    def counts(self) -> np.ndarray:
        return self.stop - self.start

    def total(self, running: np.ndarray) -> np.ndarray:
        return _differences(running, self.start, self.stop)


def running_sum(values: np.ndarray) -> np.ndarray:
    """Of integers only. Overflow is harmless, as it cancels in a difference."""
    running = np.empty(len(values) + 1, np.int32 if values.dtype == bool else np.int64)
    _accumulate(values, running)
    return running


@njit(cache=True)
def gather(values: np.ndarray, places: np.ndarray) -> np.ndarray:
    """As `take` for places that exist, without its 64-bit copy of them."""
    found = np.empty(len(places), values.dtype)
    for number in range(len(places)):
        found[number] = values[np.uint32(places[number])]
    return found


@njit(cache=True)
def _accumulate(values: np.ndarray, running: np.ndarray) -> None:
    running[0] = total = 0
    for place in range(len(values)):
        total += values[place]
        running[place + 1] = total


@njit(cache=True)
def _differences(running: np.ndarray, start: np.ndarray, stop: np.ndarray) -> np.ndarray:
    totals = np.empty(len(start), running.dtype)
    for asker in range(len(start)):
        totals[asker] = running[np.uint32(stop[asker])] - running[np.uint32(start[asker])]
    return totals


@njit(cache=True)
def _gaps(keys: np.ndarray, times: np.ndarray) -> np.ndarray:
    gaps, latest, owner = np.full(len(keys) + 1, NEVER), 0, -1
    for entry, key in enumerate(keys):
        time = times[np.uint32(key)]
        gaps[entry] = time - latest if key >> 32 == owner else NEVER
        latest, owner = time, key >> 32
    return gaps


@njit(cache=True)
def _merge_positions(keys: np.ndarray, askers: np.ndarray, first_rows: np.ndarray) -> np.ndarray:
    positions = np.empty(len(askers), np.int32)
    position = 0
    for asker in range(len(askers)):
        wanted = (askers[asker] >> 32 << 32) | first_rows[asker]
        # A few steps at once and without a branch, whose outcome could not be foreseen.
        if position + _STRIDE <= len(keys):
            steps = 0
            for ahead in range(_STRIDE):
                steps += keys[np.uint64(position + ahead)] < wanted
            position += steps
        while position < len(keys) and keys[np.uint64(position)] < wanted:
            position += 1
        positions[asker] = position
    return positions
