"""What a detector sees: target cases and the context that they need, as arrays."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from aml_pipeline.errors import UserError
from aml_pipeline.tensors.csr import Csr

PADDING = -1
ROLE_COUNT = 16


@dataclass(frozen=True)
class Sequences:
    """Each case's history, as indices into a token table.

    A row runs oldest first and ends in the last column; PADDING fills the columns before it.
    Every row holds at least one token.
    """

    indices: np.ndarray  # int32 [cases, length]
    roles: np.ndarray  # int8 [cases, length]: how the token relates to the case, under ROLE_COUNT
    gaps: np.ndarray  # float16 [cases, length]: log1p of the hours from the token to the case
    tokens: np.ndarray | None = None  # float32 [tokens, width]; None where tokens are the cases

    def to_arrays(self) -> dict[str, np.ndarray]:
        return {
            f"sequence_{name}": array for name, array in vars(self).items() if array is not None
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "Sequences":
        indices, roles, gaps = (arrays[f"sequence_{name}"] for name in ("indices", "roles", "gaps"))
        return cls(indices, roles, gaps, arrays.get("sequence_tokens"))


@dataclass(frozen=True)
class Slice:
    """Cases in time order. No edge or sequence leads to a later time."""

    features: np.ndarray  # float32 [cases, features]; NaN where a value does not exist
    feature_names: tuple[str, ...]
    edges: Csr
    targets: np.ndarray  # the rows to score; the rest is context
    sequences: Sequences | None = None
    times: np.ndarray | None = None  # int64 [cases]

    def __len__(self) -> int:
        return len(self.features)

    def aimed_at(self, targets: np.ndarray) -> "Slice":
        return replace(self, targets=targets)

    def head(self, count: int) -> "Slice":
        """The first `count` cases, which must end where a time ends. Nothing is copied."""
        sequences = self.sequences and replace(
            self.sequences,
            indices=self.sequences.indices[:count],
            roles=self.sequences.roles[:count],
            gaps=self.sequences.gaps[:count],
        )
        edges, targets = self.edges.span(0, count), self.targets[self.targets < count]
        times = None if self.times is None else self.times[:count]
        return Slice(self.features[:count], self.feature_names, edges, targets, sequences, times)

    def columns(self, names: Sequence[str]) -> np.ndarray:
        """The named features. Leading columns, as LF is of AF, are not copied."""
        if tuple(names) == self.feature_names[: len(names)]:
            return self.features[:, : len(names)]
        missing = [name for name in names if name not in self.feature_names]
        if missing:
            raise UserError(f"The model needs features that the data lacks: {', '.join(missing)}.")
        return self.features[:, [self.feature_names.index(name) for name in names]]

    def to_arrays(self) -> dict[str, np.ndarray]:
        """The input of a logged model."""
        return {
            "features": self.features,
            "feature_names": np.array(self.feature_names),
            "edge_indptr": self.edges.indptr,
            "edge_indices": self.edges.indices,
            "targets": self.targets,
            **({} if self.times is None else {"times": self.times}),
        } | (self.sequences.to_arrays() if self.sequences else {})

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "Slice":
        return cls(
            arrays["features"],
            tuple(map(str, arrays["feature_names"])),
            Csr(arrays["edge_indptr"], arrays["edge_indices"]),
            arrays["targets"],
            Sequences.from_arrays(arrays) if "sequence_indices" in arrays else None,
            arrays.get("times"),
        )
