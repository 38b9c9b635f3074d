"""The report: one HTML file about the selected model."""

from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

import numpy as np
import polars as pl

from aml_pipeline.alerts.build import Alert
from aml_pipeline.evaluation.alert_rule import AlertRule
from aml_pipeline.evaluation.comparison import Result, Row
from aml_pipeline.model.card import Card
from aml_pipeline.model.summaries import Decision, ScoresSummary
from aml_pipeline.monitoring.drift import DriftJudge
from aml_pipeline.reports import charts, model_charts
from aml_pipeline.reports.pages import render_page
from aml_pipeline.reports.rules_comparison import comparison_passages
from aml_pipeline.reports.tables import comparison_cells, is_recall_withheld, unchecked_note

_LIBRARIES = ("aml-pipeline", "torch", "lightgbm", "scikit-learn", "polars")
_FEW_ILLICIT = 100


@dataclass(frozen=True)
class ReportContent:
    dataset: str
    protocol: str
    card: Card
    selected: Result
    rows: list[Row]
    intervals: dict[tuple[str, str], list[float]]
    rule: AlertRule
    cases: pl.DataFrame  # every case of the test periods, with its score and what the rule says
    test: pl.DataFrame  # those of them that are test cases
    importance: np.ndarray
    drift: dict[str, Any]
    drift_judge: DriftJudge
    alerts: list[Alert]
    issued: list[ScoresSummary]
    performance: list[dict[str, Any]]
    issued_population: dict[str, Any]
    rules_comparison: dict[str, Any] | None
    decisions: list[Decision]
    champion: int | None
    data: dict[str, Any]
    undated_labels: int
    sources: dict[str, str]
    outputs: dict[str, str]
    settings: dict[str, Any]


def render_report(findings: ReportContent) -> str:
    images = charts.comparison_charts(findings.rows, findings.selected, findings.protocol)
    images["importance"] = model_charts.importance(findings.card.features, findings.importance)
    if findings.selected["checked"] and not is_recall_withheld(findings.selected):
        images["precision_recall"] = model_charts.precision_recall(findings.test)
        images["budgets"] = model_charts.alert_budgets(findings.cases, findings.rule)
        images["calibration"] = model_charts.calibration(findings.test)
    return render_page(
        "report.html",
        **vars(findings),
        images=images,
        comparison=_comparison(findings),
        unchecked_note=unchecked_note(findings.selected),
        against_rules=findings.rules_comparison and comparison_passages(findings.rules_comparison),
        limits=_limits(findings),
        versions={name: version(name) for name in _LIBRARIES},
    )


def _comparison(findings: ReportContent) -> list[list[str]]:
    header, *lines = comparison_cells(findings.rows)
    if not findings.intervals:
        return [header, *lines]
    for row, line in zip(findings.rows, lines, strict=True):
        low, high = findings.intervals[row.detector, row.features]
        is_largest = row.label_ratio == findings.selected["label_ratio"]
        line.insert(-1, f"{low:.2f} to {high:.2f}" if is_largest else "")
    header.insert(-1, "AP, 95% interval")
    return [header, *lines]


def _limits(findings: ReportContent) -> list[str]:
    labels, settings = findings.test["label"], findings.settings
    applies = {
        f"The {findings.protocol} protocol lets features, the KNN graph and pretraining see the "
        "test cases, and mixes past with future. Expect lower figures in use.": findings.protocol
        != "temporal",
        f"The test holds only {labels.sum():,} illicit cases, so read the intervals, not the "
        "points.": findings.selected["checked"] and labels.sum() < _FEW_ILLICIT,
        f"{labels.null_count() / len(labels):.0%} of the test cases have no label. They "
        "take up the alert budget, and count in no other figure.": labels.has_nulls(),
        f"No label_delay is set, so the {findings.undated_labels:,} labels without a date count "
        "as final from the start. If verdicts take time, some recent licit labels may yet turn "
        "illicit.": findings.undated_labels > 0 and settings["label_delay"] is None,
        f"Features see {settings['hindsight']} past each case, so alerts come that much "
        "later.": findings.card.hindsight > 0,
        "The quick preset trains briefly, to try the set-up.": settings["preset"] == "quick",
    }
    return [limit for limit, holds in applies.items() if holds] + [
        "Labels show the laundering that was found. The figures say nothing of other kinds, and on "
        "simulated data nothing of real data.",
        "Reasons say which of a case's own features moved the score. They are no proof of a crime.",
        "Figures by customer attribute show differences between groups, but not their causes."
        if findings.selected["by_attribute"]
        else "Fairness across groups of customers is not assessed.",
    ]
