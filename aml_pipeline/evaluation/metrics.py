"""Figures for the illicit class. One that the data does not define is None."""

from typing import Any

import numpy as np
import polars as pl

from aml_pipeline.detectors.ranking import Ranking
from aml_pipeline.evaluation.selection import About, describe_labels

HEADLINE = ("f1", "precision", "recall", "accuracy", "roc_auc", "average_precision")
AT_BUDGET = ("recall_at_budget", "precision_at_budget")
IS_TESTED = pl.col("mature") & (pl.col("part") == "test")
# Each of these grows with the share of reported cases that are found.
HOLD_RECALL = (
    *("recall", "f1", "accuracy", "recall_at_budget"),
    *("recall_never_reported", "recall_never_reported_at_budget"),
)

Figures = dict[str, Any]


def classification_figures(labels: np.ndarray, scores: np.ndarray, flagged: np.ndarray) -> Figures:
    cleared, false_alarms, missed, caught = np.bincount(2 * labels + flagged, minlength=4).tolist()
    illicit, licit = caught + missed, cleared + false_alarms
    ranking = Ranking.of(labels, scores) if illicit else None
    return {
        "f1": 2 * caught / (illicit + caught + false_alarms) if illicit else None,
        "precision": caught / max(caught + false_alarms, 1),
        "recall": _share(caught, illicit),
        "accuracy": _share(caught + cleared, len(labels)),
        "roc_auc": ranking.roc_auc if ranking and licit else None,
        "average_precision": ranking.average_precision if ranking else None,
        "true_positives": caught,
        "false_positives": false_alarms,
        "false_negatives": missed,
        "true_negatives": cleared,
    }


def cases_of_test_periods(cases: pl.DataFrame) -> pl.DataFrame:
    """Every case of the periods that hold mature test cases, since all compete for the budget."""
    periods = cases.filter(IS_TESTED)["period"].unique()
    return cases.filter(pl.col("period").is_in(periods.implode()))


def has_evidence(labels: np.ndarray, fewest: int) -> bool:
    """Whether there are enough labels of both classes to claim a figure."""
    illicit = int(labels.sum())
    return min(illicit, len(labels) - illicit) >= fewest


def measure(cases: pl.DataFrame, fewest_labels: int) -> dict[str, Any]:
    """`cases` has score, flagged, alerted, part, mature, label, period, typology, never_reported.

    With too few test labels the result is not `checked`, and keeps its counts but no figure. Where
    labels are selected, `cases` also has their `origin`, and the result says whom it is `about`.
    """
    of_periods = cases_of_test_periods(cases)
    alerts, about = of_periods.filter("alerted")["label"], about_test(of_periods)
    unlabelled = {"unlabelled_share_at_budget": _share(alerts.null_count(), len(alerts))}
    labelled = cases.filter(IS_TESTED).drop_nulls("label")
    illicit = labelled.filter(label=1)
    by_period = labelled.sort("period", maintain_order=True).partition_by("period")
    test = all_figures(labelled) | unlabelled | _never_reported(illicit)
    periods = [{"period": part["period"][0]} | all_figures(part) for part in by_period]
    typologies = (
        illicit.drop_nulls("typology")
        .group_by("typology")
        .agg(cases=pl.len(), recall=pl.mean("flagged"), recall_at_budget=pl.mean("alerted"))
        .sort("typology")
        .to_dicts()
    )
    checked = has_evidence(labelled["label"].to_numpy(), fewest_labels)
    test |= recall_of_rules(labelled, about, fewest_labels)

    def claim(figures: Figures) -> Figures:
        return without_false_recall(figures, about) if checked else _counts_only(figures)

    return {
        "checked": checked,
        "test": claim(test),
        "periods": [claim(period) for period in periods],
        "typologies": [claim(typology) for typology in typologies],
    } | ({"about": about} if about else {})


def about_test(cases: pl.DataFrame) -> About | None:
    """A random split keeps unlabelled cases out of the test, but they were passed over too."""
    if "origin" not in cases.columns:
        return None
    is_passed_over = pl.col("mature") & pl.col("label").is_null()
    return describe_labels(cases.filter(IS_TESTED | is_passed_over))


def without_false_recall(figures: Figures, about: About | None) -> Figures:
    """A model finds all of the reports that its own alerts led to, so that share is no recall."""
    if not (about and about["recall_withheld"]):
        return figures
    return figures | dict.fromkeys(figures.keys() & HOLD_RECALL)


def recall_of_rules(labelled: pl.DataFrame, about: About | None, fewest: int) -> Figures:
    """What stands in for a withheld recall: that of the reports which the rules led to."""
    if not (about and about["recall_withheld"] and about["origins"]["rules"]):
        return {}
    alerted = labelled.filter(label=1, origin="rules")["alerted"]
    share = _share(int(alerted.sum()), len(alerted)) if len(alerted) >= fewest else None
    return {"recall_of_rules_at_budget": share}


def _counts_only(figures: Figures) -> Figures:
    return {name: None if isinstance(value, float) else value for name, value in figures.items()}


def labelled_figures(labelled: pl.DataFrame) -> Figures:
    """The figures of the ranking, and of the threshold before any budget."""
    return classification_figures(*(labelled[c].to_numpy() for c in ("label", "score", "flagged")))


def all_figures(labelled: pl.DataFrame) -> Figures:
    return labelled_figures(labelled) | budget_figures(labelled)


def budget_figures(labelled: pl.DataFrame) -> Figures:
    """The figures of the alerted cases. Unlabelled ones took up the budget, but count nowhere."""
    alerts = labelled.filter("alerted")["label"]
    caught = int(alerts.sum())
    return {
        "recall_at_budget": _share(caught, int(labelled["label"].sum())),
        "precision_at_budget": _share(caught, len(alerts)),
        "true_positives_at_budget": caught,
        "false_positives_at_budget": len(alerts) - caught,
    }


def _never_reported(illicit: pl.DataFrame) -> Figures:
    fresh = illicit.filter("never_reported")
    return {
        "recall_never_reported": _share(int(fresh["flagged"].sum()), len(fresh)),
        "recall_never_reported_at_budget": _share(int(fresh["alerted"].sum()), len(fresh)),
    }


def _share(part: int, whole: int) -> float | None:
    return part / whole if whole else None
