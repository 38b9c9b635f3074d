"""A weighted mean of other detectors' scores."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from scipy.optimize import nnls

from aml_pipeline.batches.slices import Slice
from aml_pipeline.detectors.base import Runtime, Scorer
from aml_pipeline.detectors.registry import load_detector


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
    members: dict[str, Path]  # saved detectors, which are loaded one at a time
    weights: dict[str, float]

    def score(self, data: Slice, runtime: Runtime) -> np.ndarray:
        scores = [load_detector(self.members[name]).score(data, runtime) for name in self.weights]
        return blend(scores, list(self.weights.values()))

    def write(self, folder: Path) -> dict[str, Any]:
        for name in self.weights:
            shutil.copytree(self.members[name], folder / name)
        return {"weights": self.weights}

    @classmethod
    def read(cls, folder: Path, state: dict[str, Any]) -> Self:
        return cls({name: folder / name for name in state["weights"]}, state["weights"])
