"""A graph as one contrastive view sees it (GCPAL, equations 2 and 3)."""

from dataclasses import dataclass

import numpy as np

from aml_pipeline.batches.csr import Csr

_CHUNK_ROWS = 100_000


@dataclass(frozen=True)
class View:
    """Edges and nodes are dropped by a salted hash, not by a stored mask.

    So a new view costs nothing, and every layer and both directions of an edge agree on it.
    """

    edges: Csr
    edge_drop: float = 0.0
    feature_drop: float = 0.0
    salt: int = 0

    def neighbours(self, rows: np.ndarray) -> Csr:
        found = self.edges.take(rows)
        if not self.edge_drop:
            return found
        owners = np.repeat(rows, found.degrees).astype(np.int64)
        low, high = np.minimum(owners, found.indices), np.maximum(owners, found.indices)
        return found.keep(self._uniform((high << 32) | low) >= self.edge_drop)

    def has_features(self, rows: np.ndarray) -> np.ndarray:
        return self._uniform(~rows.astype(np.int64)) >= self.feature_drop

    def frontiers(self, targets: np.ndarray, hops: int) -> list[np.ndarray]:
        """The rows within `hops`, `hops` - 1, ... 0 edges of the targets; the last is `targets`."""
        frontiers = [targets]
        reached = np.zeros(len(self.edges), bool)
        reached[targets] = True
        for _ in range(hops):
            for start in range(0, len(frontiers[0]), _CHUNK_ROWS):
                reached[self.neighbours(frontiers[0][start : start + _CHUNK_ROWS]).indices] = True
            frontiers.insert(0, np.flatnonzero(reached))
        return frontiers

    def _uniform(self, keys: np.ndarray) -> np.ndarray:
        return scramble(keys.view(np.uint64) ^ scramble(np.array([self.salt], np.uint64))) / 2.0**64


def scramble(keys: np.ndarray) -> np.ndarray:
    """SplitMix64's output function."""
    mixed = keys + np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ (mixed >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ (mixed >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return mixed ^ (mixed >> np.uint64(31))
