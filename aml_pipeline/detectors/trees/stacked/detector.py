"""Boosted trees in two stages: the second also reads what the first makes of nearby cases.

A scheme that adds a payment every few days has no payment that stands out. Its accounts' earlier
payments, each a little suspicious, add up.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from aml_pipeline.detectors.base import Detector, Lesson, Runtime
from aml_pipeline.detectors.trees.boosting import Sample
from aml_pipeline.detectors.trees.gbdt import GbdtDetector
from aml_pipeline.detectors.trees.stacked.context import Context, roles_before
from aml_pipeline.detectors.trees.stacked.first_stage import FirstStage
from aml_pipeline.settings import detectors as settings
from aml_pipeline.tensors.csr import Csr
from aml_pipeline.tensors.slices import Slice

_CHUNK_ROWS = 131_072


@dataclass
class StackedGbdt(Detector):
    name = "stacked_gbdt"
    first: FirstStage | None  # without it, the second stage is plain `gbdt`
    second: GbdtDetector
    roles: list[int]  # of the tokens that it reads
    feature_names: tuple[str, ...]

    @property
    def hops(self) -> int:
        return 1 if self.first else 0

    @classmethod
    def fit(cls, lesson: Lesson, options: settings.Gbdt, runtime: Runtime) -> Self:
        data, sample = lesson.data, Sample.draw(lesson, options)
        first = FirstStage.fit(data, sample, options)
        roles = roles_before(data, sample.train.cases.rows)
        read, names = _widened(data, data.feature_names, first, roles)
        second = GbdtDetector.grow(read, names, sample, options, runtime)
        self = cls(first, second, roles, data.feature_names)
        self.stopped_after = second.stopped_after
        return self

    def score(self, data: Slice, runtime: Runtime) -> np.ndarray:
        scores, done = np.empty(len(data.targets)), 0
        for chunk in self._second_inputs(data):
            scores[done : done + len(chunk)] = self.second.score(chunk, Runtime())
            done += len(chunk)
            runtime.progress(done, len(scores), {})
        return scores

    def attribute(self, data: Slice) -> np.ndarray:
        """The second stage's TreeSHAP values, for the case's own features."""
        credit = np.concatenate([self.second.attribute(part) for part in self._second_inputs(data)])
        return credit[:, : len(self.feature_names)]

    def _second_inputs(self, data: Slice) -> Iterator[Slice]:
        read, names = _widened(data, self.feature_names, self.first, self.roles)
        for start in range(0, len(data.targets), _CHUNK_ROWS):
            table = read(data.targets[start : start + _CHUNK_ROWS])
            yield Slice(table, names, Csr.empty(len(table)), np.arange(len(table)))

    def write(self, folder: Path) -> dict[str, Any]:
        models = []
        for number, model in enumerate([self.second, *(self.first.halves if self.first else [])]):
            (folder / f"trees_{number}").mkdir(exist_ok=True)
            models.append(model.write(folder / f"trees_{number}"))
        state = {"roles": self.roles, "feature_names": self.feature_names}
        return state | {"models": models, "ends": self.first and self.first.ends}

    @classmethod
    def read(cls, folder: Path, state: dict[str, Any]) -> Self:
        second, *halves = (
            GbdtDetector.read(folder / f"trees_{number}", model)
            for number, model in enumerate(state["models"])
        )
        first = FirstStage(halves, state["ends"]) if halves else None
        return cls(first, second, state["roles"], tuple(state["feature_names"]))


def _widened(
    data: Slice, names: tuple[str, ...], first: FirstStage | None, roles: list[int]
) -> tuple[Callable[[np.ndarray], np.ndarray], tuple[str, ...]]:
    """What gives some rows' features and context side by side, and the names of its columns."""
    features = data.columns(names)
    if first is None:
        return features.__getitem__, names
    context = Context(data, first, roles)
    return lambda rows: np.hstack([features[rows], context.of(rows)]), (*names, *context.names)
