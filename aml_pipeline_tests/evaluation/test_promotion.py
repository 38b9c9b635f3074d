import numpy as np
import polars as pl
import pytest
from sklearn.metrics import average_precision_score

from aml_pipeline.cases.owners import owners
from aml_pipeline.evaluation.bootstrap import bootstrap_average_precision
from aml_pipeline.evaluation.promotion import judge_challenger
from aml_pipeline.settings.operations import PromotionRule

RNG = np.random.default_rng(0)
LABELS = (np.arange(2000) < 100).astype(np.int8)
NOISE = RNG.normal(size=2000)
ALONE = np.arange(2000)


def test_each_sample_is_the_average_precision_of_redrawn_accounts():
    groups, scores = ALONE % 40, (NOISE + LABELS).round(1)
    rng = np.random.default_rng(0)
    weights = [np.bincount(rng.integers(40, size=40), minlength=40)[groups] for _ in range(5)]
    expected = [average_precision_score(LABELS, scores, sample_weight=w) for w in weights]
    assert bootstrap_average_precision(LABELS, groups, [scores])[0, :5] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("champion", "challenger", "passes"),
    [(1, 2, True), (2, 1, False), (2, 2, False), (2, 2.02, False)],
)
def test_a_challenger_needs_a_margin(champion, challenger, passes):
    old, new = NOISE + champion * LABELS, NOISE + challenger * LABELS
    assert judge_challenger(LABELS, ALONE, old, new, PromotionRule()).passed == passes


def test_a_gain_on_one_account_is_no_evidence():
    old = NOISE + LABELS
    new = old + 9 * (ALONE < 30)
    assert judge_challenger(LABELS, ALONE, old, new, PromotionRule()).passed
    assert not judge_challenger(LABELS, np.maximum(ALONE, 29), old, new, PromotionRule()).passed


def test_too_few_positives_decide_nothing():
    rule = PromotionRule(min_illicit=101)
    assert not judge_challenger(LABELS, ALONE, NOISE, NOISE + 9 * LABELS, rule).passed


def test_a_payment_belongs_to_the_hub_and_never_to_the_outside():
    cases = pl.DataFrame(
        {"sender_code": [0, 1, -1, 4, 5, -1], "receiver_code": [2, 2, 3, -1, 6, -1]}
    )
    assert owners(cases, np.ones(6)).tolist() == [2, 2, 3, 4, 5, -1]
