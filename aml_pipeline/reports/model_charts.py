"""Charts about one model's scores on the test part."""

import numpy as np
import polars as pl

from aml_pipeline.detectors.ranking import Ranking
from aml_pipeline.evaluation.metrics import within_budget
from aml_pipeline.features.table import Feature
from aml_pipeline.reports.charts import new_axes, png

_HALF = (4.9, 3.4)
_BUDGETS = np.geomspace(0.001, 0.2, 10)
_MOST_FEATURES = 15


def precision_recall(test: pl.DataFrame, threshold: float) -> bytes:
    labelled = test.drop_nulls("label")
    ranking = Ranking.of(labelled["label"].to_numpy(), labelled["score"].to_numpy())
    axes = new_axes("Precision and recall", "Recall", "Precision", _HALF)
    rises = np.flatnonzero(np.diff(ranking.caught, prepend=0))
    axes.plot(ranking.recall[rises], ranking.precision[rises], drawstyle="steps-pre")
    at = np.flatnonzero(ranking.scores >= threshold)[-1:]
    axes.plot(ranking.recall[at], ranking.precision[at], "o")
    axes.set(xlim=(0, 1.02), ylim=(0, 1.02))
    return png(axes)


def alert_budgets(test: pl.DataFrame) -> bytes:
    axes = new_axes("What a budget buys", "Share of each period's cases reviewed", "", _HALF)
    alerted = [pl.col("label").filter(within_budget(share)) for share in _BUDGETS]
    caught = np.array(test.select(a.sum().alias(str(i)) for i, a in enumerate(alerted)).row(0))
    judged = np.array(test.select(a.count().alias(str(i)) for i, a in enumerate(alerted)).row(0))
    axes.semilogx(_BUDGETS, caught / test["label"].sum(), marker=".", label="recall")
    axes.semilogx(_BUDGETS, caught / judged.clip(min=1), marker=".", label="precision")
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
