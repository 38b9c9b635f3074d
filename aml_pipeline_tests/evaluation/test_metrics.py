import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from aml_pipeline.detectors.ranking import Ranking
from aml_pipeline.evaluation.alert_rule import AlertRule
from aml_pipeline.evaluation.comparison import compare, select
from aml_pipeline.evaluation.metrics import classification_figures, measure
from aml_pipeline.reports.model_charts import budget_curve


@given(st.integers(0, 10**6), st.integers(2, 200), st.integers(0, 3))
def test_figures_equal_scikit_learns(seed, size, decimals):
    rng = np.random.default_rng(seed)
    labels = np.r_[0, 1, rng.integers(2, size=size - 2)].astype(np.int8)
    scores = rng.random(size).round(decimals)  # few decimals make many ties
    flagged = scores >= rng.random() * 1.1
    cleared, false_alarms, missed, caught = metrics.confusion_matrix(labels, flagged).ravel()
    assert classification_figures(labels, scores, flagged) == pytest.approx(
        {
            "f1": metrics.f1_score(labels, flagged),
            "precision": metrics.precision_score(labels, flagged, zero_division=0),
            "recall": metrics.recall_score(labels, flagged),
            "accuracy": metrics.accuracy_score(labels, flagged),
            "roc_auc": metrics.roc_auc_score(labels, scores),
            "average_precision": metrics.average_precision_score(labels, scores),
            "true_positives": caught,
            "false_positives": false_alarms,
            "false_negatives": missed,
            "true_negatives": cleared,
        }
    )
    weighted = metrics.average_precision_score(labels, scores, sample_weight=7 - 6 * labels)
    assert Ranking.of(labels, scores, 7).average_precision == pytest.approx(weighted)


CASES = pl.DataFrame(
    [
        (0, 0.9, None, None, True),
        (0, 0.8, 1, "cycle", True),
        (0, 0.7, 1, "cycle", False),
        (0, 0.1, 0, None, True),
        (1, 0.4, 0, None, True),
        (1, 0.3, 1, "stack", True),
        (1, 0.2, 1, "cycle", True),
        (2, 0.6, 0, None, True),
    ],
    schema=["period", "score", "label", "typology", "never_reported"],
    orient="row",
).with_columns(part=pl.lit("test"), mature=True)


def measured(cases, threshold=0.5, fewest_labels=1):
    return measure(AlertRule(0.5, threshold).apply(cases), fewest_labels)


def test_compliance_figures_by_hand():
    young = CASES.with_columns(pl.col("period") + 9, label=None, mature=False)
    assert measured(pl.concat([CASES, young])) == measured(CASES)
    rivals = CASES.with_columns(score=1.0, part=pl.lit("train"))
    assert measured(pl.concat([CASES, rivals]))["test"]["recall_at_budget"] == 0
    found = measured(CASES)
    test = found["test"]
    # Period 1 has room in its budget, but no case that reaches the threshold.
    assert (test["recall_at_budget"], test["precision_at_budget"]) == (1 / 4, 1 / 2)
    assert test["unlabelled_share_at_budget"] == 1 / 3
    assert (test["false_positives"], test["recall_never_reported"]) == (1, 1 / 3)
    assert [period["f1"] for period in found["periods"]] == [1, 0, None]
    assert found["typologies"] == [
        {"typology": "cycle", "cases": 3, "recall": 2 / 3, "recall_at_budget": 1 / 3},
        {"typology": "stack", "cases": 1, "recall": 0, "recall_at_budget": 0},
    ]


def test_without_a_threshold_the_budget_is_filled():
    found = measured(CASES, threshold=None)
    test = found["test"]
    assert (test["recall_at_budget"], test["precision_at_budget"]) == (2 / 4, 2 / 4)
    assert test["unlabelled_share_at_budget"] == 1 / 5
    assert [row["recall_at_budget"] for row in found["typologies"]] == [1 / 3, 1]


def test_too_few_labels_give_counts_and_no_figure():
    found = measured(CASES, fewest_labels=4)  # there are four illicit labels, but three licit ones
    assert (found["checked"], measured(CASES, fewest_labels=3)["checked"]) == (False, True)
    assert (found["test"]["true_positives"], found["test"]["false_negatives"]) == (2, 2)
    for figures in (found["test"], *found["periods"], *found["typologies"]):
        assert not [name for name, value in figures.items() if isinstance(value, float)]
    assert not measured(CASES.with_columns(label=pl.lit(None, pl.Int8)))["checked"]


def test_the_budget_chart_follows_the_threshold():
    curve = budget_curve(pl.concat([CASES] * 10), AlertRule(1, 0.75))
    assert curve["recall_at_budget"].max() == 0  # unlabelled cases fill period 0's budget
    curve = budget_curve(CASES.drop_nulls("label"), AlertRule(1, 0.75))
    assert set(curve["recall_at_budget"]) == {1 / 4}
    assert set(curve["precision_at_budget"]) == {1}


def test_selection_goes_by_mean_validation_at_the_largest_ratio():
    def result(detector, ratio, seed, validation, test):
        figures = {"validation": {"average_precision": validation}, "test": {"f1": test}}
        return {
            "detector": detector,
            "features": "af",
            "label_ratio": ratio,
            "seed": seed,
        } | figures

    results = [
        result("small", 0.1, 0, 0.99, 0.9),
        result("lucky", 1.0, 0, 0.8, 0.9),
        result("lucky", 1.0, 1, 0.2, 0.7),
        result("steady", 1.0, 0, 0.5, 0.1),
        result("steady", 1.0, 1, 0.7, 0.1),
    ]
    assert select(results) is results[3]
    assert compare(results)[1].spread("f1") == pytest.approx((0.8, np.std([0.9, 0.7], ddof=1)))
