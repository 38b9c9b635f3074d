"""What the second stage reads of the cases around a case: sums of their first scores."""

import numpy as np

from aml_pipeline.detectors.trees.stacked.first_stage import FirstStage
from aml_pipeline.errors import UserError
from aml_pipeline.tensors.slices import PADDING, Sequences, Slice

# As `Sequences.gaps`. An hour short, so that a clock of whole days does not fall on a bound.
_SPANS = {"1d": np.log1p(23), "7d": np.log1p(7 * 24 - 1), "all": np.inf}


def roles_before(data: Slice, rows: np.ndarray) -> list[int]:
    """Of the tokens before the last, which is the case itself. None where tokens are not cases."""
    sequences = _sequences(data)
    if sequences.tokens is not None:
        return []
    real = sequences.indices[rows, :-1] != PADDING
    return np.unique(sequences.roles[rows, :-1][real]).tolist()


class Context:
    """Of one slice. Each case gets its first score once, when it is first needed."""

    def __init__(self, data: Slice, first: FirstStage, roles: list[int]) -> None:
        self._data, self._first, self._roles = data, first, roles
        self._scores = np.full(len(data) + 1, np.nan, np.float32)
        self._scores[PADDING] = 0

    @property
    def names(self) -> list[str]:
        tokens = [f"role_{role}_sum_{span}" for role in self._roles for span in _SPANS]
        return [f"first_scores:{name}" for name in ("neighbour_sum", "neighbour_max", *tokens)]

    def of(self, rows: np.ndarray) -> np.ndarray:
        """[rows, names]."""
        linked = self._data.edges.take(rows)
        owners, scores = linked.owners(), self._first_scores(linked.indices)
        highest = np.zeros(len(rows), np.float32)
        np.maximum.at(highest, owners, scores)
        columns: list[np.ndarray] = [np.bincount(owners, scores, len(rows)), highest]
        if self._roles:
            sequences = _sequences(self._data)
            scores = self._first_scores(sequences.indices[rows, :-1])
            roles, gaps = sequences.roles[rows, :-1], sequences.gaps[rows, :-1].astype(np.float32)
            recent = [scores * (gaps < gap) for gap in _SPANS.values()]
            columns += [(part * (roles == role)).sum(1) for role in self._roles for part in recent]
        return np.stack(columns, axis=1, dtype=np.float32)

    def _first_scores(self, cases: np.ndarray) -> np.ndarray:
        needed = np.zeros(len(self._scores), bool)
        needed[cases] = True
        new = np.flatnonzero(needed & np.isnan(self._scores))
        self._scores[new] = self._first.score(self._data, new)
        return self._scores[cases]


def _sequences(data: Slice) -> Sequences:
    if data.sequences is None:
        raise UserError("stacked_gbdt needs sequences, and this input has none.")
    return data.sequences
