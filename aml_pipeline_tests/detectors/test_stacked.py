from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from aml_pipeline.detectors.base import Lesson, Runtime
from aml_pipeline.detectors.labels import Labelled
from aml_pipeline.detectors.registry import load_detector
from aml_pipeline.detectors.trees.gbdt import GbdtDetector
from aml_pipeline.detectors.trees.stacked.context import Context
from aml_pipeline.detectors.trees.stacked.detector import StackedGbdt
from aml_pipeline.errors import UserError
from aml_pipeline.settings import detectors as settings
from aml_pipeline.tensors.csr import Csr
from aml_pipeline.tensors.slices import PADDING, Sequences, Slice

SIZE, ACCOUNTS, LENGTH, TRAINED = 3000, 100, 8, 2000
OPTIONS = settings.Gbdt(fixed_trees=60, learning_rate=0.1, leaves=4)


def slow_schemes():
    """Each account pays once a day. A fifth of them launder for ten days, a little each day."""
    rng, rows = np.random.default_rng(0), np.arange(SIZE)
    labels = (rng.random((3, ACCOUNTS)) < 0.2).repeat(10, axis=0).ravel().astype(np.int8)
    features = rng.normal(size=(SIZE, 2)).astype(np.float32)
    features[:, 0] += labels
    days_back = np.tile(np.arange(LENGTH - 1, -1, -1), (SIZE, 1))
    indices = (rows[:, None] - ACCOUNTS * days_back).clip(min=PADDING).astype(np.int32)
    roles = np.where(days_back, 3 + days_back % 2, 1).astype(np.int8)
    sequences = Sequences(indices, roles, np.log1p(24 * days_back).astype(np.float16))
    linked = indices[:, -3:-1]
    edges = Csr.from_counts((linked >= 0).sum(1), linked[linked >= 0])
    return Slice(features, ("a", "b"), edges, rows, sequences, rows // ACCOUNTS), labels


DATA, LABELS = slow_schemes()


def fit(detector=StackedGbdt, data=DATA, labels=LABELS):
    train = Labelled(np.arange(TRAINED), labels[:TRAINED])
    return detector.fit(Lesson(data, train, None, 0), OPTIONS, Runtime())


@pytest.fixture(scope="module")
def model():
    return fit()


def test_weak_signs_add_up_over_an_account(model):
    plain, stacked = (
        roc_auc_score(LABELS[TRAINED:], fitted.score(DATA, Runtime())[TRAINED:])
        for fitted in (fit(GbdtDetector), model)
    )
    assert stacked > plain + 0.05


def test_the_context_equals_sums_in_a_loop(model):
    first, rows = model.first.score(DATA, DATA.targets), np.array([0, 150, 1234, 2999])
    for row, found in zip(rows, Context(DATA, model.first, [3, 4]).of(rows), strict=True):
        earlier = {d: first[row - d * ACCOUNTS] for d in range(1, LENGTH) if row >= d * ACCOUNTS}
        linked = [score for days, score in earlier.items() if days <= 2]
        sums = [
            sum(score for days, score in earlier.items() if days % 2 == odd and days < span)
            for odd in (0, 1)
            for span in (1, 7, 99)
        ]
        np.testing.assert_allclose(found, [sum(linked), max(linked, default=0), *sums], rtol=1e-5)


def test_a_label_does_not_reach_its_own_stretchs_first_scores(model):
    # Swapping labels within a day leaves the stretches where they were.
    day, labels = np.arange(500, 600), LABELS.copy()
    labels[day] = np.roll(LABELS[day], 1)
    before, after = (m.first.score(DATA, DATA.targets) for m in (model, fit(labels=labels)))
    np.testing.assert_array_equal(before[day], after[day])
    assert not np.array_equal(before[TRAINED:], after[TRAINED:])


def test_it_scores_and_explains_alike_when_saved_and_aimed(model, tmp_path):
    model.save(tmp_path)
    loaded, rows = load_detector(tmp_path), np.array([2999, 3, 1500])
    scores = loaded.score(DATA.aimed_at(rows), Runtime())
    np.testing.assert_array_equal(scores, model.score(DATA, Runtime())[rows])
    credit = np.abs(loaded.attribute(DATA)).mean(axis=0)
    assert credit.shape == (2,)
    assert credit[0] > 3 * credit[1]


def test_cases_of_one_time_get_plain_boosted_trees(tmp_path):
    timeless = replace(DATA, times=np.zeros(SIZE, np.int64))
    fit(data=timeless).save(tmp_path)
    loaded = load_detector(tmp_path)
    assert loaded.hops == 0
    expected = fit(GbdtDetector).score(DATA, Runtime())
    np.testing.assert_array_equal(loaded.score(timeless, Runtime()), expected)


@pytest.mark.parametrize("missing", ["times", "sequences"])
def test_an_input_without_its_context_is_refused(model, missing):
    with pytest.raises(UserError, match=missing):
        model.score(replace(DATA, **{missing: None}), Runtime())
