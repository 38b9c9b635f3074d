"""What boosted trees are grown with: LightGBM's parameters, and a sample of the labels."""

import math
from dataclasses import dataclass
from typing import Any, Self

import lightgbm
import numpy as np

from aml_pipeline.detectors.base import Lesson
from aml_pipeline.detectors.labels import Labelled, Weighted
from aml_pipeline.settings import detectors as settings

_HARD_SHARE = 0.8
_ROUGH_CASES = (10_000, 2000)  # licit, illicit
_ROUGH_TREES, _ROUGH_OPTIONS = 30, settings.Gbdt(learning_rate=0.2, leaves=15)
_CHUNK_ROWS = 65_536


def parameters_for(train: Labelled, options: settings.Gbdt, seed: int) -> dict[str, Any]:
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


@dataclass(frozen=True)
class Sample:
    """A lesson without most of the licit cases that a few rough trees find plainly licit."""

    train: Weighted
    validation: Weighted | None
    shift: float  # what to add to the logits for the licit cases beyond `max_licit`
    seed: int
    stop_after: int | None

    @classmethod
    def draw(cls, lesson: Lesson, options: settings.Gbdt) -> Self:
        rng, features = np.random.default_rng(lesson.seed), lesson.data.features
        train = lesson.train.draw(options.max_licit, lesson.train.illicit, rng)
        held = lesson.validation
        held = held and held.draw(options.max_licit // 2, held.illicit, rng)
        rough = None
        if train.licit > options.hard_licit:
            few = train.draw(*_ROUGH_CASES, rng)
            parameters = parameters_for(few, _ROUGH_OPTIONS, lesson.seed)
            table = lightgbm.Dataset(features[few.rows], few.labels)
            rough = lightgbm.train(parameters, table, _ROUGH_TREES)

        def thinned(part: Labelled, licit: int) -> Weighted:
            if rough is None:
                return part.thin(options.hard_licit, np.ones(len(part)), rng)
            chunks = np.array_split(part.rows, math.ceil(len(part) / _CHUNK_ROWS))
            suspicion = np.concatenate([rough.predict(features[rows]) for rows in chunks])
            return part.thin(licit, part.hardness(suspicion, _HARD_SHARE), rng)

        return cls(
            thinned(train, options.hard_licit),
            thinned(held, options.hard_licit // 2) if held else None,
            lesson.train.log_odds - train.log_odds,
            lesson.seed,
            lesson.stop_after,
        )
