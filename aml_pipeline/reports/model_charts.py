"""Charts about one model's scores on the test part."""

from dataclasses import replace

import numpy as np
import polars as pl

from aml_pipeline.detectors.ranking import Ranking
from aml_pipeline.evaluation.alert_rule import AlertRule
from aml_pipeline.evaluation.metrics import IS_TESTED, all_figures, budget_figures
from aml_pipeline.features.table import Feature
from aml_pipeline.reports.charts import new_axes, png

_HALF = (4.9, 3.4)
_BUDGETS = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2)
_MOST_FEATURES = 15


def precision_recall(test: pl.DataFrame) -> bytes:
    labelled = test.drop_nulls("label")
    ranking = Ranking.of(labelled["label"].to_numpy(), labelled["score"].to_numpy())
    axes = new_axes("Precision and recall", "Recall", "Precision", _HALF)
    rises = np.flatnonzero(np.diff(ranking.caught, prepend=0))
    axes.plot(ranking.recall[rises], ranking.precision[rises], drawstyle="steps-pre")
    found = all_figures(labelled)
    axes.plot(found["recall"], found["precision"], "o", fillstyle="none", label="flagged")
    if found["precision_at_budget"] is not None:
        axes.plot(found["recall_at_budget"], found["precision_at_budget"], "o", label="alerted")
    axes.set(xlim=(0, 1.02), ylim=(0, 1.02))
    return png(axes)


def budget_curve(cases: pl.DataFrame, rule: AlertRule) -> pl.DataFrame:
    """The recall and precision of the alerts at other budgets, from the test periods' cases."""
    points = []
    cases = cases.drop("case_id", "typology", strict=False)
    for budget in _BUDGETS:
        tested = replace(rule, budget=budget).apply(cases).filter(IS_TESTED).drop_nulls("label")
        points.append({"budget": budget} | budget_figures(tested))
    return pl.DataFrame(points)


def alert_budgets(cases: pl.DataFrame, rule: AlertRule) -> bytes:
    axes = new_axes("What a budget buys", "Budget, as a share of each period's cases", "", _HALF)
    curve = budget_curve(cases, rule)
    for name in ("recall", "precision"):
        axes.semilogx(_BUDGETS, curve[f"{name}_at_budget"].to_list(), marker=".", label=name)
    axes.set_xticks([0.001, 0.01, 0.1], ["0.1%", "1%", "10%"])
    axes.set_ylim(0, 1.02)
    return png(axes)


def calibration(test: pl.DataFrame) -> bytes:
    bins = test.drop_nulls("label").group_by(bin=(pl.col("score") * 10).floor().clip(0, 9))
    found = bins.agg(pl.mean("score"), pl.mean("label"), pl.len()).sort("bin")
    axes = new_axes("Calibration", "Score", "Share that is illicit", _HALF)
    axes.plot([0, 1], [0, 1], color="lightgrey")
    axes.plot(found["score"], found["label"], marker="o")
    for score, share, count in found.drop("bin").iter_rows():
        axes.annotate(f"{count:,}", (score, share), (3, 5), textcoords="offset points", fontsize=7)
    return png(axes)


def importance(features: list[Feature], credit: np.ndarray) -> bytes:
    top = np.argsort(credit)[-_MOST_FEATURES:]
    axes = new_axes("What drives the highest scores", "Share of all attribution", "", (7.2, 4.2))
    axes.barh(range(len(top)), credit[top] / max(credit.sum(), 1e-12))
    axes.set_yticks(range(len(top)), [features[i].name[:48] for i in top], parse_math=False)
    return png(axes)
