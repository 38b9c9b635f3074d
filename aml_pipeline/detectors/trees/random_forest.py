"""A random forest, the strongest plain baseline on Elliptic (Weber et al. 2019)."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self
from zipfile import ZIP_DEFLATED

import numpy as np
import skops.io
from scipy.special import expit, logit
from sklearn.ensemble import RandomForestClassifier

from aml_pipeline.detectors.base import Detector, Lesson, Runtime
from aml_pipeline.detectors.trees.chunks import predict_in_chunks
from aml_pipeline.settings import detectors as settings
from aml_pipeline.tensors.slices import Slice

_FILE = "forest.skops"


@dataclass
class RandomForestDetector(Detector):
    name = "random_forest"
    forest: RandomForestClassifier
    feature_names: tuple[str, ...]
    shift: float

    @classmethod
    def fit(cls, lesson: Lesson, options: settings.RandomForest, runtime: Runtime) -> Self:
        rng = np.random.default_rng(lesson.seed)
        train = lesson.train.draw(options.max_licit, options.max_licit, rng)
        # Starting threads costs more than a small forest does.
        jobs = -1 if len(train) > 2000 else 1
        forest = RandomForestClassifier(options.trees, random_state=lesson.seed, n_jobs=jobs)
        forest.fit(lesson.data.features[train.rows], train.labels).set_params(n_jobs=1)
        return cls(forest, lesson.data.feature_names, lesson.train.log_odds - train.log_odds)

    def score(self, data: Slice, runtime: Runtime) -> np.ndarray:
        votes = predict_in_chunks(
            lambda rows: self.forest.predict_proba(rows)[:, 1], data, self.feature_names, runtime
        )
        return expit(logit(votes) + self.shift)

    def attribute(self, data: Slice) -> np.ndarray:
        """Each split on a case's path is credited with the change that it makes to the vote."""
        rows = data.columns(self.feature_names)[data.targets]
        credit = np.zeros(rows.shape)
        for estimator in self.forest.estimators_:
            tree, paths = estimator.tree_, estimator.tree_.decision_path(rows).tocoo()
            step = paths.row[1:] == paths.row[:-1]
            parent, child = paths.col[:-1][step], paths.col[1:][step]
            change = tree.value[child, 0, 1] - tree.value[parent, 0, 1]
            np.add.at(credit, (paths.row[1:][step], tree.feature[parent]), change)
        return credit / len(self.forest.estimators_)

    def write(self, folder: Path) -> dict[str, Any]:
        skops.io.dump(self.forest, folder / _FILE, compression=ZIP_DEFLATED, compresslevel=1)
        return {"feature_names": self.feature_names, "shift": self.shift}

    @classmethod
    def read(cls, folder: Path, state: dict[str, Any]) -> Self:
        forest = skops.io.load(folder / _FILE, trusted=["sklearn.tree._tree.Tree"])
        return cls(forest, tuple(state["feature_names"]), state["shift"])
