"""Licit cases that look illicit are drawn more often, and scores stay probabilities."""

import numpy as np
import pytest
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score

from aml_pipeline.detectors.base import Lesson, Runtime
from aml_pipeline.detectors.baselines.mlp import Mlp
from aml_pipeline.detectors.epochs import Epochs
from aml_pipeline.detectors.labels import Labelled
from aml_pipeline.detectors.ranking import Ranking
from aml_pipeline.detectors.trees.boosting import Sample
from aml_pipeline.detectors.trees.gbdt import GbdtDetector
from aml_pipeline.settings import baselines
from aml_pipeline.settings import detectors as settings
from aml_pipeline.tensors.csr import Csr
from aml_pipeline.tensors.slices import Slice

SIZE = 60_000
RNG = np.random.default_rng(0)
FEATURES = RNG.normal(size=(SIZE, 2)).astype(np.float32)
TRUE_LOGITS = 2 * FEATURES[:, 0] - 5.5
EVERYTHING = Labelled(np.arange(SIZE), (RNG.random(SIZE) < expit(TRUE_LOGITS)).astype(np.int8))
DATA = Slice(FEATURES, ("a", "b"), Csr.empty(SIZE), np.arange(SIZE))
LESSON = Lesson(DATA, EVERYTHING, None, 0)
TREES = settings.Gbdt(
    hard_licit=3000, max_licit=30_000, fixed_trees=60, learning_rate=0.1, leaves=4
)
NETWORK = baselines.Supervised(epochs=10, layers=1, width=16, dropout=0, learning_rate=0.02)


def test_both_samples_favour_licit_cases_that_look_illicit():
    for_trees = Sample.draw(LESSON, TREES).train
    licit = for_trees.cases.labels == 0
    assert licit.sum() == pytest.approx(3000, rel=0.1)
    assert for_trees.weights[licit].sum() == pytest.approx(30_000, rel=0.1)
    for cases in (for_trees.cases, Epochs(LESSON, NETWORK).draw(np.random.default_rng(0))[0]):
        assert FEATURES[cases.rows[cases.labels == 0], 0].mean() > 0.4


@pytest.mark.parametrize(("detector", "options"), [(GbdtDetector, TREES), (Mlp, NETWORK)])
def test_the_true_odds_are_learnt_all_the_same(detector, options):
    logits = logit(detector.fit(LESSON, options, Runtime()).score(DATA, Runtime()))
    line = LogisticRegression(C=np.inf).fit(logits[:, None], EVERYTHING.labels)
    assert line.coef_[0, 0] == pytest.approx(1, abs=0.15)
    assert expit(logits).mean() == pytest.approx(EVERYTHING.labels.mean(), rel=0.15)


def test_the_weighted_validation_sample_estimates_the_whole():
    sample = Epochs(Lesson(DATA, EVERYTHING, EVERYTHING, 0), NETWORK).validation()
    assert len(sample.cases) < 3000
    found = Ranking.of(sample.cases.labels, TRUE_LOGITS[sample.cases.rows], sample.weights)
    whole = average_precision_score(EVERYTHING.labels, TRUE_LOGITS)
    assert found.average_precision == pytest.approx(whole, abs=0.05)
