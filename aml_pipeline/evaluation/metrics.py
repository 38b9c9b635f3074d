"""Figures for the illicit class. One that the data does not define is None."""

from typing import Any

import numpy as np
import polars as pl

from aml_pipeline.detectors.ranking import Ranking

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


def within_budget(budget: float) -> pl.Expr:
    """Each period's top cases: a count, or a share under 1, rounded up. Case order settles ties."""
    rank = pl.col("score").rank("ordinal", descending=True)
    return (rank <= (budget if budget >= 1 else (pl.len() * budget).round(9).ceil())).over("period")


def measure(cases: pl.DataFrame, alert_budget: float) -> dict[str, Any]:
    """`cases` has score, flagged, label (null where unknown), period, typology, never_reported."""
    cases = cases.with_columns(alerted=within_budget(alert_budget))
    labelled, illicit = cases.drop_nulls("label"), cases.filter(label=1)
    periods = labelled.sort("period", maintain_order=True).partition_by("period")
    return {
        "test": labelled_figures(labelled) | _at_budget(cases) | _never_reported(illicit),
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
        "unlabelled_share_at_budget": _share(alerts.null_count(), len(alerts)),
    }


def _never_reported(illicit: pl.DataFrame) -> Figures:
    fresh = illicit.filter("never_reported")
    return {
        "recall_never_reported": _share(int(fresh["flagged"].sum()), len(fresh)),
        "recall_never_reported_at_budget": _share(int(fresh["alerted"].sum()), len(fresh)),
    }


def _share(part: int, whole: int) -> float | None:
    return part / whole if whole else None
