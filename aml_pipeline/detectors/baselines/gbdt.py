"""Boosted trees (LightGBM), sized to the label budget."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import lightgbm
import numpy as np
from scipy.special import expit

from aml_pipeline.batches.slices import Slice
from aml_pipeline.detectors.base import Detector, Lesson, Runtime
from aml_pipeline.detectors.baselines.boosted_sums import BoostedSums
from aml_pipeline.detectors.baselines.trees import predict_in_chunks
from aml_pipeline.detectors.labels import Labelled
from aml_pipeline.settings import detectors as settings

_FILE = "trees.txt"
_REPORT_EVERY = 10
_LEAST_SHRINKAGE = 4  # trees times learning rate


def _parameters(train: Labelled, options: settings.Gbdt, seed: int) -> dict[str, Any]:
    rarer = min(train.illicit, train.licit)
    return {
        "objective": "binary",
        "metric": ["average_precision", "binary_logloss"],
        "learning_rate": options.learning_rate,
        # The stock sizes allow no split at all on a few dozen labels.
        "num_leaves": min(options.leaves, max(4, rarer // 4)),
        "min_data_in_leaf": min(20, max(2, rarer // 4)),
        "min_data_in_bin": 1,
        "lambda_l2": min(10.0, rarer / 50),
        # With few examples many cuts fit equally well; random ones average over them.
        "extra_trees": rarer < 50,
        "feature_fraction_bynode": options.feature_share,
        "max_bin": 127,
        "seed": seed,
        "deterministic": True,
        "force_col_wise": True,
        "verbosity": -1,
    }


@dataclass
class Gbdt(Detector):
    name = "gbdt"
    booster: lightgbm.Booster
    feature_names: tuple[str, ...]
    shift: float

    @classmethod
    def fit(cls, lesson: Lesson, options: settings.Gbdt, runtime: Runtime) -> Self:
        rng = np.random.default_rng(lesson.seed)
        train = lesson.train.draw(options.max_licit, lesson.train.illicit, rng)
        trees = options.trees if lesson.validation else lesson.stop_after or options.fixed_trees

        def dataset(part: Labelled) -> lightgbm.Dataset:
            return lightgbm.Dataset(lesson.data.features[part.rows], part.labels)

        def report(state: lightgbm.callback.CallbackEnv) -> None:
            if (state.iteration + 1) % _REPORT_EVERY == 0:
                names = {"average_precision": "epoch_average_precision", "binary_logloss": "loss"}
                figures = {names[row[1]]: row[2] for row in state.evaluation_result_list or []}
                runtime.progress(state.iteration + 1, trees, figures)

        fitted = watched = dataset(train)
        callbacks: list[Any] = [report]
        if held := lesson.validation:
            watched = dataset(held.draw(options.max_licit // 2, held.illicit, rng))
            callbacks.append(lightgbm.early_stopping(options.patience, True, verbose=False))
        parameters = _parameters(train, options, lesson.seed)
        curves = [] if lesson.stop_after else [watched]  # the first fit has drawn them
        grown = lightgbm.train(
            parameters, fitted, trees, curves, callbacks=callbacks, keep_training_booster=True
        )
        # A ranking can be perfect after one tree, while scores still cling to the base rate.
        # A threshold between such scores would not survive a refit.
        kept = max(grown.best_iteration or trees, round(_LEAST_SHRINKAGE / options.learning_rate))
        booster = lightgbm.Booster(model_str=grown.model_to_string(num_iteration=kept))
        self = cls(booster, lesson.data.feature_names, lesson.train.log_odds - train.log_odds)
        self.stopped_after = booster.num_trees() if lesson.validation else None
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
