"""Remembers pairs of numbers on disk, so that a night can be compared with all of history.

The pairs lie in a few files, each sorted by key. A look-up touches only the parts that it needs.
Nothing is ever taken out, so a pair says only that it was once seen.
"""

import uuid
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from aml_pipeline.engine.outputs import CorruptOutputError
from aml_pipeline.ledger.folder import REPAIR, LedgerFolder
from aml_pipeline.sources.payment_ids import hash_content

_RUN_PAIRS = 8_000_000  # the most that are sorted in memory
_SMALL_RUN, _MOST_SMALL_RUNS = 1_000_000, 6


def hashes(text: pl.Series) -> np.ndarray:
    return hash_content([text]).to_numpy().view(np.int64)


@dataclass
class Index:
    folder: LedgerFolder
    runs: list[str]  # the files, by their names within the folder
    _waiting: list[np.ndarray] = field(default_factory=list)
    _clashing: list[np.ndarray] = field(default_factory=list)

    def add(self, keys: np.ndarray, values: np.ndarray) -> None:
        self._waiting.append(np.stack([keys, values]))
        if sum(pairs.shape[1] for pairs in self._waiting) >= _RUN_PAIRS:
            self._write_waiting()

    def finish(self) -> np.ndarray:
        """Writes what was added. Returns those of its keys that have more than one value."""
        self._write_waiting()
        small = [name for name in self.runs if self._open(name).shape[1] < _SMALL_RUN]
        if len(small) > _MOST_SMALL_RUNS:
            merged = _sorted([self._open(name) for name in small])
            self.runs = [name for name in self.runs if name not in small]
            self._write(merged)
        return np.unique(np.concatenate([np.zeros(0, np.int64), *self._clashing]))

    def find(self, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each stored pair with one of the keys: the key's place in `keys`, and the value."""
        places, values = [np.zeros(0, np.int64)], [np.zeros(0, np.int64)]
        for name in self.runs:
            stored_keys, stored_values = self._open(name)
            asking, at = np.arange(len(keys)), np.searchsorted(stored_keys, keys)
            while len(asking):
                is_found = stored_keys[at.clip(max=len(stored_keys) - 1)] == keys[asking]
                is_found &= at < len(stored_keys)
                asking, at = asking[is_found], at[is_found]
                places.append(asking)
                values.append(stored_values[at])
                at = at + 1
        return np.concatenate(places), np.concatenate(values)

    def _write_waiting(self) -> None:
        if not self._waiting:
            return
        pairs = _sorted(self._waiting)
        self._waiting.clear()
        keys, values = pairs
        places, found = self.find(keys)
        is_known = found == values[places]
        self._clashing += [keys[1:][keys[1:] == keys[:-1]], keys[places[~is_known]]]
        self._write(np.delete(pairs, places[is_known], axis=1))

    def _write(self, pairs: np.ndarray) -> None:
        if pairs.size:
            name, draft = f"index/{uuid.uuid4().hex}.npy", self.folder.scratch() / "run.npy"
            np.save(draft, np.ascontiguousarray(pairs))
            self.folder.keep(draft, name)
            self.runs = [*self.runs, name]

    def _open(self, name: str) -> np.ndarray:
        path = self.folder.path / name
        try:
            return np.asarray(np.load(path, mmap_mode="r"))
        except (OSError, ValueError, EOFError):
            raise CorruptOutputError(f"{path} is missing or damaged. {REPAIR}") from None


def _sorted(parts: list[np.ndarray]) -> np.ndarray:
    """The pairs of all parts by key. A pair that follows its equal is left out."""
    pairs = np.concatenate(parts, axis=1)
    pairs = pairs.take(np.argsort(pairs[0]), axis=1)
    repeats = np.flatnonzero((pairs[:, 1:] == pairs[:, :-1]).all(axis=0)) + 1
    return np.delete(pairs, repeats, axis=1) if len(repeats) else pairs
