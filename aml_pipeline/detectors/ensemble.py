"""A weighted mean of other detectors' scores."""

import shutil
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from scipy.optimize import nnls

from aml_pipeline.detectors.base import Runtime, Scorer
from aml_pipeline.detectors.registry import load_detector
from aml_pipeline.tensors.slices import Slice


def fit_weights(scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Non-negative weights with sum 1 for the columns of `scores`, by least squared error."""
    weights = nnls(scores, labels.astype(float))[0]
    return weights / weights.sum() if weights.any() else equal_weights(scores.shape[1])


def equal_weights(count: int) -> np.ndarray:
    return np.full(count, 1 / count)


def blend(scores: list[np.ndarray], weights: list[float]) -> np.ndarray:
    return np.sum([weight * column for weight, column in zip(weights, scores, strict=True)], axis=0)


@dataclass
class Ensemble(Scorer):
    name = "ensemble"
    members: dict[str, Path]  # saved detectors, which are loaded only to score
    weights: dict[str, float]
    feature_names: tuple[str, ...]

    @cached_property
    def _loaded(self) -> list[Scorer]:
        return [load_detector(self.members[name]) for name in self.weights]

    @property
    def hops(self) -> int:
        return max(member.hops for member in self._loaded)

    def score(self, data: Slice, runtime: Runtime) -> np.ndarray:
        scores = [member.score(data, runtime) for member in self._loaded]
        return blend(scores, list(self.weights.values()))

    def attribute(self, data: Slice) -> np.ndarray:
        """Each member's part of the score is shared out as its own attributions are."""
        total = np.zeros((len(data.targets), len(self.feature_names)))
        for member, weight in zip(self._loaded, self.weights.values(), strict=True):
            credit = member.attribute(data)
            shares = credit / np.abs(credit).sum(axis=1, keepdims=True).clip(min=1e-12)
            columns = [self.feature_names.index(name) for name in member.feature_names]
            total[:, columns] += weight * member.score(data, Runtime())[:, None] * shares
        return total

    def write(self, folder: Path) -> dict[str, Any]:
        for name in self.weights:
            shutil.copytree(self.members[name], folder / name)
        return {"weights": self.weights, "feature_names": self.feature_names}

    @classmethod
    def read(cls, folder: Path, state: dict[str, Any]) -> Self:
        members = {name: folder / name for name in state["weights"]}
        return cls(members, state["weights"], tuple(state["feature_names"]))
