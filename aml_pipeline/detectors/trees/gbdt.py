"""Boosted trees (LightGBM), sized to the label budget."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import lightgbm
import numpy as np
from scipy.special import expit

from aml_pipeline.detectors.base import Detector, Lesson, Runtime
from aml_pipeline.detectors.labels import Weighted
from aml_pipeline.detectors.trees.boosted_sums import BoostedSums
from aml_pipeline.detectors.trees.boosting import Sample, parameters_for
from aml_pipeline.detectors.trees.chunks import predict_in_chunks
from aml_pipeline.settings import detectors as settings
from aml_pipeline.tensors.slices import Slice

_FILE = "trees.txt"
_REPORT_EVERY = 10
_LEAST_SHRINKAGE = 4  # trees times learning rate


@dataclass
class GbdtDetector(Detector):
    name = "gbdt"
    booster: lightgbm.Booster
    feature_names: tuple[str, ...]
    shift: float

    @classmethod
    def fit(cls, lesson: Lesson, options: settings.Gbdt, runtime: Runtime) -> Self:
        data, sample = lesson.data, Sample.draw(lesson, options)
        return cls.grow(data.features.__getitem__, data.feature_names, sample, options, runtime)

    @classmethod
    def grow(
        cls,
        read: Callable[[np.ndarray], np.ndarray],
        names: tuple[str, ...],
        sample: Sample,
        options: settings.Gbdt,
        runtime: Runtime,
    ) -> Self:
        """`read` gives the named features of some rows."""
        held = sample.validation
        trees = options.trees if held else sample.stop_after or options.fixed_trees

        def dataset(part: Weighted) -> lightgbm.Dataset:
            return lightgbm.Dataset(read(part.cases.rows), part.cases.labels, weight=part.weights)

        def report(state: lightgbm.callback.CallbackEnv) -> None:
            if (state.iteration + 1) % _REPORT_EVERY == 0:
                names = {"average_precision": "epoch_average_precision", "binary_logloss": "loss"}
                figures = {names[row[1]]: row[2] for row in state.evaluation_result_list or []}
                runtime.progress(state.iteration + 1, trees, figures)

        fitted = watched = dataset(sample.train)
        callbacks: list[Any] = [report]
        if held:
            watched = dataset(held)
            callbacks.append(lightgbm.early_stopping(options.patience, True, verbose=False))
        parameters = parameters_for(sample.train.cases, options, sample.seed)
        curves = [] if sample.stop_after else [watched]  # the first fit has drawn them
        grown = lightgbm.train(
            parameters, fitted, trees, curves, callbacks=callbacks, keep_training_booster=True
        )
        # A ranking can be perfect after one tree, while scores still cling to the base rate.
        # A threshold between such scores would not survive a refit.
        kept = max(grown.best_iteration or trees, round(_LEAST_SHRINKAGE / options.learning_rate))
        booster = lightgbm.Booster(model_str=grown.model_to_string(num_iteration=kept))
        self = cls(booster, names, sample.shift)
        self.stopped_after = booster.num_trees() if held else None
        return self

    def score(self, data: Slice, runtime: Runtime) -> np.ndarray:
        logits = BoostedSums.parse(self.booster.model_to_string())
        return expit(predict_in_chunks(logits, data, self.feature_names, runtime) + self.shift)

    def attribute(self, data: Slice) -> np.ndarray:
        """TreeSHAP values, in log-odds."""
        rows = data.columns(self.feature_names)[data.targets]
        return np.asarray(self.booster.predict(rows, pred_contrib=True))[:, :-1]

    def write(self, folder: Path) -> dict[str, Any]:
        (folder / _FILE).write_text(self.booster.model_to_string())
        return {"feature_names": self.feature_names, "shift": self.shift}

    @classmethod
    def read(cls, folder: Path, state: dict[str, Any]) -> Self:
        booster = lightgbm.Booster(model_str=(folder / _FILE).read_text())
        return cls(booster, tuple(state["feature_names"]), state["shift"])
