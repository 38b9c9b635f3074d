"""First scores of cases, none of them from trees that were fitted on the case's label."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from aml_pipeline.detectors.base import Runtime
from aml_pipeline.detectors.trees.boosting import Sample
from aml_pipeline.detectors.trees.gbdt import GbdtDetector
from aml_pipeline.errors import UserError
from aml_pipeline.settings import detectors as settings
from aml_pipeline.tensors.slices import Slice

_STRETCHES = 6
_FEWEST_OF_A_CLASS = 10  # in each half


@dataclass(frozen=True)
class FirstStage:
    """Two models, fitted on alternate stretches of the training window.

    A case in that window is scored by the model of the other stretches, and a later one by both.
    So no first score comes from its case's own label, and the second stage learns on scores like
    those of new cases.
    """

    halves: list[GbdtDetector]
    ends: list[int]  # the last time of each stretch

    @classmethod
    def fit(cls, data: Slice, sample: Sample, options: settings.Gbdt) -> Self | None:
        """None where the labels are too few, or too close in time, for two halves."""
        train = sample.train
        times, shares = _times(data)[train.cases.rows], np.arange(1, _STRETCHES) / _STRETCHES
        cuts = np.quantile(times[train.cases.labels == 1], shares, method="lower")
        ends = np.unique([*cuts, times.max()])
        parts = [train[np.searchsorted(ends, times) % 2 == side] for side in (0, 1)]
        if min(min(part.cases.illicit, part.cases.licit) for part in parts) < _FEWEST_OF_A_CLASS:
            return None
        # Its scores are only summed, so it takes half as many steps, each twice as long.
        coarse = replace(options, learning_rate=2 * options.learning_rate)
        sample = replace(sample, validation=None, stop_after=max(options.fixed_trees // 2, 1))
        read, names = data.features.__getitem__, data.feature_names
        halves = [
            GbdtDetector.grow(read, names, replace(sample, train=part), coarse, Runtime())
            for part in parts
        ]
        return cls(halves, ends.tolist())

    def score(self, data: Slice, rows: np.ndarray) -> np.ndarray:
        stretches, scores = np.searchsorted(self.ends, _times(data)[rows]), np.zeros(len(rows))
        later = stretches == len(self.ends)
        for side, half in enumerate(self.halves):
            unseen = later | (stretches % 2 != side)
            scores[unseen] += half.score(data.aimed_at(rows[unseen]), Runtime())
        return np.where(later, scores / 2, scores)


def _times(data: Slice) -> np.ndarray:
    if data.times is None:
        raise UserError("stacked_gbdt needs the cases' times, and this input has none.")
    return data.times
