"""Published F1, which stands beside ours only on the full data and under the same protocol."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from aml_pipeline.engine.run import Run
from aml_pipeline.evaluation.comparison import Result, Row
from aml_pipeline.reports.tables import percent, spread_text
from aml_pipeline.settings.clock import DAY, microseconds
from aml_pipeline.studies.cells import StudyCell
from aml_pipeline.studies.findings import Findings
from aml_pipeline.training.cases import CaseLabels, CaseTable
from aml_pipeline.training.split import FITTED_UNTIL, SplitCases

# By content, since a stand-in with made-up features can have Elliptic's every count.
ELLIPTIC_FEATURES = "fd7f83573443c9e302e371d3f110e3b6224160f5d1ed8a287757936127800ff0"
AMLWORLD_SIZES = {(5_078_345, 5_177): "HI-Small", (6_924_049, 3_565): "LI-Small"}

_RANDOM = "the random protocol, with split.ratio_counts: training (the paper states no split)"
_FROM_35 = "the temporal protocol, testing from step 35"
_BY_ROW = "the temporal protocol, testing on the last fifth of the rows, without hindsight"
_BY_ROW_LATER = "the temporal protocol, testing on the last fifth of the rows, with hindsight"
_BY_DAY_LATER = "the temporal protocol, testing on the nearest whole days, with hindsight"
_GCPAL = "DOI 10.1007/s44196-024-00720-4"
_LO, _BLANUSA = "arXiv 2203.10465, Table 3", "arXiv 2402.08593, Table 4"
_FRAUDGT, _EXSTRAQT = "FraudGT, ICAIF 2024, Table 2", "arXiv 2604.02899, saved notebooks"


@dataclass(frozen=True)
class Published:
    data: str
    protocol: str
    source: str
    method: str
    detector: str  # ours that stands beside it
    f1: float
    ratio: float = 1.0


FIGURES = [
    Published("Elliptic", _RANDOM, _GCPAL, "GCPAL", "gcpal", 0.780, 0.01),
    Published("Elliptic", _RANDOM, _GCPAL, "GCPAL", "gcpal", 0.873, 0.2),
    Published("Elliptic", _RANDOM, _GCPAL, "Inspection-L", "inspection_l", 0.760, 0.01),
    Published("Elliptic", _RANDOM, _GCPAL, "Inspection-L", "inspection_l", 0.779, 0.02),
    Published("Elliptic", _RANDOM, _GCPAL, "OCGTL", "ocgtl", 0.803, 0.05),
    Published("Elliptic", _RANDOM, _GCPAL, "OCGTL", "ocgtl", 0.827, 0.1),
    Published("Elliptic", _RANDOM, _GCPAL, "OCGTL", "ocgtl", 0.846, 0.2),
    Published("Elliptic", _FROM_35, _LO, "Logistic regression", "logistic_regression", 0.481),
    Published("Elliptic", _FROM_35, _LO, "GCN", "gcn", 0.628),
    Published("Elliptic", _FROM_35, _LO, "MLP", "mlp", 0.653),
    Published("Elliptic", _FROM_35, _LO, "Skip-GCN", "skip_gcn", 0.705),
    Published("Elliptic", _FROM_35, _LO, "EvolveGCN", "evolve_gcn", 0.720),
    Published("Elliptic", _FROM_35, _LO, "Random forest", "random_forest", 0.788),
    Published("Elliptic", _FROM_35, _LO, "XGBoost", "gbdt", 0.815),
    Published("Elliptic", _FROM_35, _LO, "Inspection-L", "inspection_l", 0.828),
    *(
        Published(data, protocol, source, method, "gbdt", f1)
        for protocol, source, method, figures in [
            (_BY_ROW, _BLANUSA, "LightGBM on raw fields", (0.213, 0.021)),
            (_BY_ROW, _BLANUSA, "GFP + XGBoost", (0.632, 0.273)),
            (_BY_DAY_LATER, _FRAUDGT, "Multi-PNA", (0.682, 0.313)),
            (_BY_DAY_LATER, _FRAUDGT, "Multi-FraudGT", (0.761, 0.470)),
            (_BY_ROW_LATER, _EXSTRAQT, "ExSTraQt", (0.789, 0.427)),
        ]
        for data, f1 in zip(("HI-Small", "LI-Small"), figures, strict=True)
    ),
]


def add_published(findings: Findings, results: Mapping[StudyCell, Result]) -> None:
    runs = {cell.run.settings.split.protocol: cell.run for cell in results}
    first = next(iter(runs.values()))
    data = full_data(first)
    followed = {name: published_protocol(run) for name, run in runs.items()} if data else {}
    ours = defaultdict(list)
    for cell, result in results.items():
        protocol = followed.get(result["protocol"])
        ours[protocol, cell.detector, cell.ratio, cell.feature_set].append(result)
    lines = []
    unmatched: dict[str, None] = {}
    for figure in (figure for figure in FIGURES if figure.data == data):
        own = [ours[figure.protocol, figure.detector, figure.ratio, kind] for kind in ("lf", "af")]
        shown = [spread_text(Row("", "", figure.ratio, found), "f1") for found in own]
        if any(own):
            known = [figure.method, percent(figure.ratio), f"{figure.f1:.3f}", figure.detector]
            lines.append([*known, *shown, figure.source])
        if figure.protocol not in followed.values() or (figure.ratio == 1 and not any(own)):
            unmatched[figure.protocol + " and all labels" * (figure.ratio == 1)] = None
    if lines:
        header = ["Method", "Labels", "Published", "Ours", "on LF", "on AF", "Source"]
        findings.tables[f"Published F1 on {data}"] = [header, *lines]
        findings.notes += [f"The published figures follow {p}." for p in followed.values() if p]
    findings.notes += [f"Further published figures need {needed}." for needed in unmatched]
    if unmatched and data != "Elliptic":
        row, day = map(CaseTable(first).recipe().clock.write, _last_fifth(first))
        findings.notes.append(f"The last fifth starts at {row}, or by whole days at {day}.")


def full_data(run: Run) -> str | None:
    source, cases = run.settings.source, CaseTable(run)
    if source.format == "elliptic" and ELLIPTIC_FEATURES in run.sources.values():
        return "Elliptic"
    if source.format != "amlworld" or not cases.kind.is_payment:
        return None
    illicit = CaseLabels(run).output().summary["illicit"]
    return AMLWORLD_SIZES.get((cases.output().summary["cases"], illicit))


def published_protocol(run: Run) -> str | None:
    settings = run.settings
    if microseconds(settings.label_delay or "0") or settings.split.as_of is not None:
        return None
    if settings.split.protocol == "random":
        return _RANDOM if settings.split.ratio_counts == "training" else None
    test_from = SplitCases(run).output().json(FITTED_UNTIL)
    if settings.source.format == "elliptic":
        return _FROM_35 if test_from == 35 * DAY else None
    row, day = _last_fifth(run)
    if microseconds(settings.hindsight):
        return {day: _BY_DAY_LATER, row: _BY_ROW_LATER}.get(test_from)
    return _BY_ROW if test_from == row else None


def _last_fifth(run: Run) -> tuple[int, int]:
    """When it starts, and the midnight that comes nearest to that by rows."""
    times = CaseTable(run).table("time")["time"].to_numpy()
    row = int(0.8 * len(times))
    midnights = (times[row] // DAY + np.arange(2)) * DAY
    return int(times[row]), int(midnights[np.abs(np.searchsorted(times, midnights) - row).argmin()])
