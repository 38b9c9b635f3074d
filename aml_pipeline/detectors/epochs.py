"""Which labelled cases a neural classifier sees in each epoch, and which it is judged on."""

import math
from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from aml_pipeline.detectors.base import Lesson
from aml_pipeline.detectors.labels import Labelled, Weighted
from aml_pipeline.settings.detectors import Training
from aml_pipeline.tensors.scaling import Scaler

_PLENTIFUL = 4  # times the licit cases that are drawn; with fewer, training meets them all anyway
_POOL = 200_000  # licit cases that the rough model rates
_ROUGH_CASES = (10_000, 2000)  # licit, illicit
_ROUGH_PENALTY = 10.0
_VALIDATION_CASES = (2000, 500)


class Epochs:
    """Where licit cases are plentiful, those that look illicit are drawn more often.

    A drawn case comes with an offset to its logit that undoes this preference, so that the
    classifier stays calibrated (local case-control sampling).
    """

    def __init__(self, lesson: Lesson, options: Training) -> None:
        self._lesson, self._hard_share = lesson, options.hard_share
        self._licit, self._illicit = _class_counts(lesson.train, options)
        self._pool, self._hardness = lesson.train, None
        # What to add to the trained logits to undo the sampling of classes.
        self.shift = lesson.train.log_odds - math.log(self._illicit / self._licit)
        if options.hard_share and lesson.train.licit > _PLENTIFUL * self._licit:
            self._pool = lesson.train.draw(_POOL, _POOL, np.random.default_rng(lesson.seed))
            self._hardness = self._rate(self._pool)
            # Centred on the illicit cases, so that the network's own logits stay near 0.
            self._centre = float(np.log(self._hardness[self._pool.labels == 1]).mean())
            self.shift += self._centre

    def draw(self, rng: np.random.Generator) -> tuple[Labelled, np.ndarray]:
        """An epoch's cases in random order, and their offsets."""
        if self._hardness is None:
            sample = self._pool.draw(self._licit, self._illicit, rng)
            return sample[rng.permutation(len(sample))], np.zeros(len(sample))
        licit, illicit = (np.flatnonzero(self._pool.labels == label) for label in (0, 1))
        odds = self._hardness[licit] / len(licit)
        drawn = rng.choice(licit, self._licit, p=odds), rng.permutation(illicit)[: self._illicit]
        places = rng.permutation(np.concatenate(drawn))
        return self._pool[places], self._centre - np.log(self._hardness[places])

    def validation(self) -> Weighted:
        """Few enough cases to score after every epoch."""
        held, rng = self._lesson.validation, np.random.default_rng(self._lesson.seed)
        assert held
        licit, illicit = _VALIDATION_CASES
        pool = held.draw(licit if self._hardness is None else _POOL // 4, illicit, rng)
        hardness = np.ones(len(pool)) if self._hardness is None else self._rate(pool)
        sample = pool.thin(licit, hardness, rng)
        return Weighted(sample.cases, sample.weights * math.exp(pool.log_odds - held.log_odds))

    def _rate(self, cases: Labelled) -> np.ndarray:
        return cases.hardness(self._rough_model(cases.rows), self._hard_share)

    @cached_property
    def _rough_model(self) -> Callable[[np.ndarray], np.ndarray]:
        """A logistic regression on the cases' own features."""
        features = self._lesson.data.features
        sample = self._pool.draw(*_ROUGH_CASES, np.random.default_rng(self._lesson.seed))
        scaler = Scaler.fit(features, "quantile", sample.rows)
        table = scaler.transform_rows(features, sample.rows).astype(float)

        def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
            slopes, logits = weights[1:], table @ weights[1:] + weights[0]
            misses = expit(logits) - sample.labels
            error = np.logaddexp(0, logits).sum() - logits @ sample.labels
            gradient = np.r_[misses.sum(), misses @ table + _ROUGH_PENALTY * slopes]
            return error + _ROUGH_PENALTY / 2 * slopes @ slopes, gradient

        start = np.r_[sample.log_odds, np.zeros(table.shape[1])]
        fitted = minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 50}).x
        slopes = fitted[1:].astype(np.float32)
        return lambda rows: expit(scaler.transform_rows(features, rows) @ slopes + fitted[0])


def _class_counts(train: Labelled, options: Training) -> tuple[int, int]:
    """How many licit and illicit cases an epoch draws."""
    illicit = min(train.illicit, max(options.cases_per_epoch // 4, 1))
    if len(train) <= options.cases_per_epoch:
        illicit = train.illicit
    licit = min(options.cases_per_epoch - illicit, illicit * options.licit_per_illicit)
    return min(licit, train.licit), illicit
