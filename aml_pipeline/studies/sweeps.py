"""The studies whose cells are all known beforehand: their tables and their charts."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
import polars as pl

from aml_pipeline.evaluation.comparison import Result, Row
from aml_pipeline.evaluation.metrics import HEADLINE
from aml_pipeline.reports import study_charts
from aml_pipeline.reports.tables import METRIC_NAMES, percent, spread_text
from aml_pipeline.studies.cells import StudyCell
from aml_pipeline.studies.design import Study, Variant
from aml_pipeline.studies.findings import Findings
from aml_pipeline.studies.published import add_published
from aml_pipeline.studies.runner import Runner

Rows = dict[tuple[Variant, float], Row]  # by variant and label ratio

_PARTS = {"test": "", "without_tail": " without the tail"}
_CONFUSION = ("true_negatives", "false_positives", "false_negatives", "true_positives")


def sweep(runner: Runner, variants: Sequence[Variant]) -> Findings:
    cells, study = runner.cells(variants), runner.study
    runner.announce(cells)
    results = runner.finish(cells)
    findings, rows = Findings(list(results.values())), group(results)
    for part, suffix in _PARTS.items():
        if part in findings.results[0]:
            tables = _by_ratio(rows, study, part) if study.by_ratio else _by_metric(rows, part)
            findings.tables |= {title + suffix: table for title, table in tables.items()}
            _add_charts(findings, rows, study, part)
    findings.frames["summary"] = _summary(rows)
    findings.notes.append(protocol_note(runner, findings.results))
    if study.has_confusion:
        findings.charts["confusion_matrices"] = partial(_confusion, rows)
    if study.has_published:
        add_published(findings, results)
    _add_flattery(findings, rows)
    return findings


def group(results: Mapping[StudyCell, Result]) -> Rows:
    groups = defaultdict(list)
    for cell, result in results.items():
        groups[cell.variant, cell.ratio].append(result)
    return {
        (v, ratio): Row(v.detector, v.features, ratio, own) for (v, ratio), own in groups.items()
    }


def protocol_note(runner: Runner, results: Sequence[Result]) -> str:
    settings = runner.run.settings
    protocols = " and ".join(dict.fromkeys(result["protocol"] for result in results))
    seeds = list(dict.fromkeys(result["seed"] for result in results))
    spread = f"Mean ± standard deviation over {len(seeds)} seeds" if seeds[1:] else "One seed"
    counted = "training labels only" if settings.split.ratio_counts == "training" else "every label"
    ratio = "" if runner.study.by_ratio else f" Label ratio: {percent(runner.ratios[0])}."
    return (
        f"Protocol: {protocols}. Preset: {runner.run.preset}. {spread}.{ratio} "
        f"A label ratio counts {counted}."
    )


def _by_ratio(rows: Rows, study: Study, part: str) -> dict[str, list[list[str]]]:
    variants, ratios = dict.fromkeys(v for v, _ in rows), sorted({ratio for _, ratio in rows})

    def line(variant: Variant, metric: str) -> list[str]:
        own = (rows.get((variant, ratio)) for ratio in ratios)
        return [variant.name, *(spread_text(row, metric, part) if row else "" for row in own)]

    return {
        f"Test {METRIC_NAMES[metric]} by label ratio": [["Variant", *map(percent, ratios)]]
        + [line(variant, metric) for variant in variants]
        for metric in study.metrics
    }


def _by_metric(rows: Rows, part: str) -> dict[str, list[list[str]]]:
    lines = [
        [variant.name, *(spread_text(row, metric, part) for metric in HEADLINE)]
        for (variant, _), row in rows.items()
    ]
    return {"Test figures": [["Variant", *(METRIC_NAMES[metric] for metric in HEADLINE)], *lines]}


def _add_charts(findings: Findings, rows: Rows, study: Study, part: str) -> None:
    panels: dict[str, study_charts.Points] = defaultdict(dict)
    for (variant, ratio), row in sorted(rows.items(), key=lambda item: item[0][1]):
        spreads = {METRIC_NAMES[metric]: row.spread(metric, part) for metric in study.metrics}
        panels[variant.panel][variant.series, variant.x or percent(ratio)] = spreads
    for panel, points in panels.items():
        draw = study_charts.heat_maps if panel in study.grids else study_charts.lines
        title = f"{study.name}: {panel}{_PARTS[part]}"
        x_label = "Share of labels used" if study.by_ratio else panel
        name = re.sub(r"\W+", "_", panel.lower() + _PARTS[part])
        findings.charts[name] = partial(draw, title, x_label, points)


def _summary(rows: Rows) -> pl.DataFrame:
    records = []
    for (variant, ratio), row in rows.items():
        for part in filter(row.results[0].__contains__, _PARTS):
            record = {"variant": variant.name, "label_ratio": ratio, "part": part}
            for metric in (*HEADLINE, *_CONFUSION):
                mean, deviation = row.spread(metric, part) or (None, None)
                record |= {f"{metric}_mean": mean, f"{metric}_std": deviation}
            records.append(record | {"seeds": len(row.results)})
    return pl.DataFrame(records, infer_schema_length=None)


def _confusion(rows: Rows) -> bytes:
    """At the smallest ratio, as the paper has them. summary.csv holds the others."""
    smallest = min(ratio for _, ratio in rows)
    counts = {
        variant.name: np.mean([[r["test"][name] for name in _CONFUSION] for r in row.results], 0)
        for (variant, ratio), row in rows.items()
        if ratio == smallest
    }
    title = f"Test cases with {percent(smallest)} of the labels, mean over seeds"
    return study_charts.confusion_matrices(title, counts)


def _add_flattery(findings: Findings, rows: Rows) -> None:
    """Where a detector ran under both protocols."""
    found = {(row.detector, row.results[0]["protocol"]): row for row in rows.values()}
    lines = []
    for (detector, protocol), random in found.items():
        if protocol == "random" and (temporal := found.get((detector, "temporal"))):
            pairs = [(random.spread(m), temporal.spread(m)) for m in ("f1", "average_precision")]
            lines.append([detector, *(f"{a[0] - b[0]:+.3f}" if a and b else "" for a, b in pairs)])
    if lines:
        findings.tables["Random minus temporal"] = [["Detector", "F1", "AP"], *lines]
