import numpy as np
import polars as pl
import pytest
from sklearn.metrics import average_precision_score

from aml_pipeline.cases.owners import owners
from aml_pipeline.evaluation.bootstrap import bootstrap_average_precision
from aml_pipeline.evaluation.promotion import Entrant, judge_challenger, judge_floor
from aml_pipeline.settings.operations import PromotionRule

RNG = np.random.default_rng(0)
LABELS = (np.arange(2000) < 100).astype(np.int8)
NOISE = RNG.normal(size=2000)
ALONE = np.arange(2000)


def passes(old, new, groups=ALONE, alerts=(100, 100), **rule):
    """Each model alerts its highest cases."""
    both = (
        Entrant(scores, scores >= np.sort(scores)[-count])
        for scores, count in zip((old, new), alerts, strict=True)
    )
    return judge_challenger(LABELS, groups, *both, PromotionRule(**rule)).passed


def test_each_sample_is_the_average_precision_of_redrawn_accounts():
    groups, scores = ALONE % 40, (NOISE + LABELS).round(1)
    rng = np.random.default_rng(0)
    weights = [np.bincount(rng.integers(40, size=40), minlength=40)[groups] for _ in range(5)]
    expected = [average_precision_score(LABELS, scores, sample_weight=w) for w in weights]
    assert bootstrap_average_precision(LABELS, groups, [scores])[0, :5] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("champion", "challenger", "passed"),
    [(1, 2, True), (2, 1, False), (2, 2, False), (2, 2.02, False)],
)
def test_a_challenger_needs_a_margin(champion, challenger, passed):
    old, new = NOISE + champion * LABELS, NOISE + challenger * LABELS
    assert passes(old, new) == passed


def test_a_gain_on_one_account_is_no_evidence():
    old = NOISE + LABELS
    new = old + 9 * (ALONE < 30)
    assert passes(old, new)
    assert not passes(old, new, np.maximum(ALONE, 29))


def test_too_few_positives_decide_nothing():
    assert not passes(NOISE, NOISE + 9 * LABELS, min_illicit=101)


def test_a_better_ranking_whose_alerts_catch_far_less_does_not_pass():
    old, new = NOISE + 2 * LABELS, NOISE + 3 * LABELS
    assert passes(old, new, alerts=(100, 60))
    assert not passes(old, new, alerts=(100, 10))


@pytest.mark.parametrize("illicit", [0, 2, 19])
def test_few_test_labels_pass_unchecked_and_claim_nothing(illicit):
    labels = (illicit > ALONE).astype(np.int8)
    judgement = judge_floor(labels, NOISE + 3 * labels, PromotionRule())
    assert (judgement.passed, judgement.figures) == (True, {"illicit": illicit})
    assert "unchecked" in judgement.reason


def test_few_test_labels_refuse_most_noise_and_few_models_that_meet_the_floor():
    rng, rule = np.random.default_rng(1), PromotionRule(min_average_precision=0)
    labels = (np.arange(500) < 15).astype(np.int8)

    def refused(lead):
        draws = (rng.normal(size=500) + lead * labels for _ in range(300))
        return np.mean([not judge_floor(labels, scores, rule).passed for scores in draws])

    assert refused(0) > 0.8
    assert refused(0.742) < 0.07  # that lead gives a ROC AUC of 0.7


def test_a_payment_belongs_to_the_hub_and_never_to_the_outside():
    cases = pl.DataFrame(
        {"sender_code": [0, 1, -1, 4, 5, -1], "receiver_code": [2, 2, 3, -1, 6, -1]}
    )
    assert owners(cases, np.ones(6)).tolist() == [2, 2, 3, 4, 5, -1]
