"""Figures for the illicit class. One that the data does not define is None."""

from typing import Any

import numpy as np
import polars as pl

from aml_pipeline.detectors.ranking import Ranking
from aml_pipeline.validation.allowance import allowance

HEADLINE = ("f1", "precision", "recall", "accuracy", "roc_auc", "average_precision")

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


def with_ranks(cases: pl.DataFrame) -> pl.DataFrame:
    """Adds each case's `rank` among the `period_cases` of its period. Case order settles ties."""
    rank = pl.col("score").rank("ordinal", descending=True)
    return cases.with_columns(rank=rank.over("period"), period_cases=pl.len().over("period"))


def within_budget(budget: float) -> pl.Expr:
    """Each period's top cases: a count, or a share under 1, rounded up."""
    return pl.col("rank") <= allowance(budget, pl.col("period_cases")).ceil()


def ranked_test_periods(cases: pl.DataFrame) -> pl.DataFrame:
    """Every case of the mature periods that hold test cases, since all compete for the budget."""
    periods = cases.filter("mature", part="test")["period"].unique()
    return with_ranks(cases.filter(pl.col("period").is_in(periods.implode())))


def measure(cases: pl.DataFrame, alert_budget: float) -> dict[str, Any]:
    """`cases` has score, flagged, part, mature, label, period, typology and never_reported."""
    ranked = ranked_test_periods(cases).with_columns(alerted=within_budget(alert_budget))
    cases = ranked.filter("mature", part="test")
    alerts = ranked.filter("alerted")["label"]
    unlabelled = {"unlabelled_share_at_budget": _share(alerts.null_count(), len(alerts))}
    labelled, illicit = cases.drop_nulls("label"), cases.filter(label=1)
    periods = labelled.sort("period", maintain_order=True).partition_by("period")
    return {
        "test": labelled_figures(labelled)
        | _at_budget(cases)
        | unlabelled
        | _never_reported(illicit),
        "periods": [{"period": part["period"][0]} | labelled_figures(part) for part in periods],
        "typologies": illicit.drop_nulls("typology")
        .group_by("typology")
        .agg(cases=pl.len(), recall=pl.mean("flagged"), recall_at_budget=pl.mean("alerted"))
        .sort("typology")
        .to_dicts(),
    }


def labelled_figures(labelled: pl.DataFrame) -> Figures:
    return classification_figures(*(labelled[c].to_numpy() for c in ("label", "score", "flagged")))


def _at_budget(cases: pl.DataFrame) -> Figures:
    """Unlabelled cases take up the budget as they would in use, but are never counted as licit."""
    alerts = cases.filter("alerted")["label"]
    caught = int(alerts.sum())
    return {
        "recall_at_budget": _share(caught, int(cases["label"].sum())),
        "precision_at_budget": _share(caught, alerts.count()),
    }


def _never_reported(illicit: pl.DataFrame) -> Figures:
    fresh = illicit.filter("never_reported")
    return {
        "recall_never_reported": _share(int(fresh["flagged"].sum()), len(fresh)),
        "recall_never_reported_at_budget": _share(int(fresh["alerted"].sum()), len(fresh)),
    }


def _share(part: int, whole: int) -> float | None:
    return part / whole if whole else None
