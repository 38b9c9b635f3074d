"""The one interface that every detector has."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, Self

import numpy as np

from aml_pipeline.detectors.labels import Labelled
from aml_pipeline.tensors.slices import Slice

DESCRIPTION = "detector.json"

# Work done, work in all, and the latest figures.
Progress = Callable[[int, int, Mapping[str, float]], None]


@dataclass(frozen=True)
class Runtime:
    """Where a fit runs and whom it tells. None of this changes its result."""

    device: str = "cpu"
    progress: Progress = lambda done, total, figures: None
    checkpoint: Path | None = None


@dataclass(frozen=True)
class Lesson:
    """What one fit learns from."""

    data: Slice
    train: Labelled
    validation: Labelled | None  # only for choosing when to stop
    seed: int
    pretrained: Path | None = None
    stop_after: int | None = None  # epochs or trees, where an earlier fit has chosen them


class Scorer(ABC):
    """A fitted model. It needs only its saved state and one slice."""

    name: ClassVar[str]
    feature_names: tuple[str, ...]

    @property
    def hops(self) -> int:
        """How many edges or sequences away the farthest case that a score depends on lies."""
        return 0

    @abstractmethod
    def score(self, data: Slice, runtime: Runtime) -> np.ndarray:
        """The probability that each target is illicit, as float64. It uses no randomness."""

    @abstractmethod
    def attribute(self, data: Slice) -> np.ndarray:
        """[targets, feature_names]: how much each of a case's own features raises its score."""

    @abstractmethod
    def write(self, folder: Path) -> dict[str, Any]:
        """Writes the weights, and returns the rest of the state as JSON values."""

    @classmethod
    @abstractmethod
    def read(cls, folder: Path, state: dict[str, Any]) -> Self: ...

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        description = {"detector": self.name, "state": self.write(folder)}
        (folder / DESCRIPTION).write_text(json.dumps(description))


class Detector(Scorer):
    """A model that learns from labelled cases."""

    stopped_after: int | None = None  # the best epoch or tree on validation; not saved

    @classmethod
    @abstractmethod
    def fit(cls, lesson: Lesson, options: Any, runtime: Runtime) -> Self: ...
