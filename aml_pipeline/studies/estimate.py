"""How much of a study is left, and roughly how long that takes."""

from collections.abc import Sequence
from typing import Any

from aml_pipeline.engine.step import Step
from aml_pipeline.errors import UserError
from aml_pipeline.evaluation.budgets import Budget
from aml_pipeline.studies.cells import StudyCell
from aml_pipeline.training.cases import CaseTable

# Microseconds on one core for one case in one epoch, or in the one fit of trees, at width 128.
_FIT_COST = {
    **dict.fromkeys(["gcpal", "gae", "graphmae", "mlp"], 20),
    **dict.fromkeys(["gat", "ocgtl", "evolve_gcn"], 100),
    **dict.fromkeys(["transformer", "plain_transformer"], 200),
    **dict.fromkeys(["gbdt", "stacked_gbdt", "random_forest", "inspection_l"], 400),
    "logistic_regression": 100,
}
_OTHER_FIT_COST, _PRETRAINING_COST = 50, 80
_EPOCH_OVERHEAD = 150  # in cases
_CELL_SECONDS = 0.15


def announcement(cells: Sequence[StudyCell], repeats: int) -> str:
    """`repeats` is for a search, whose later cells are not known yet but cost about as much."""
    left = [cell for cell in cells if repeats > 1 or not _is_built(cell)]
    budgets: dict[Any, Budget] = {}
    encoders, seconds = {}, 0.0
    for cell in left:
        key = (cell.run.settings.split.protocol, cell.ratio, cell.seed)
        budgets[key] = budgets.get(key) or cell.budget()
        seconds += _cell_seconds(cell, budgets[key])
        if (encoder := cell.encoder) and encoder not in encoders:
            encoders[encoder] = 0 if repeats == 1 and _is_built(encoder) else _encoder_seconds(cell)
    minutes = (seconds + sum(encoders.values())) * repeats / 60
    finished = f", of which {len(cells) - len(left):,} are finished" * (len(left) < len(cells))
    span = f"{minutes / 60:.1f} hours" if minutes > 100 else f"{max(minutes, 1):.0f} min"
    estimate = f"; training takes very roughly {span} on one core" * bool(left)
    return f"{len(cells) * repeats:,} cells{finished}{estimate}"


def _is_built(step: Step) -> bool:
    try:
        step.output()
    except UserError:
        return False
    return True


def _case_count(cell: StudyCell) -> int:
    return CaseTable(cell.run).output().summary["cases"]


def _cell_seconds(cell: StudyCell, budget: Budget) -> float:
    settings = cell.run.settings
    options = settings.options(cell.detector)
    options, fitted = getattr(options, "classifier", options), len(budget.train)
    if hasattr(options, "epochs"):
        epochs = min(options.epochs, 3 * options.patience) if budget.validation else options.epochs
        fitted = epochs * (min(fitted, options.cases_per_epoch) + _EPOCH_OVERHEAD)
    else:
        fitted = min(fitted, 100_000) + _EPOCH_OVERHEAD
    fits = 2 if budget.validation and settings.evaluation.refit else 1
    scored = _case_count(cell) / (1 if budget.cuts_at_prevalence else 3)
    cost = _FIT_COST.get(cell.detector, _OTHER_FIT_COST)
    return _CELL_SECONDS + (fits * fitted * cost + scored * min(cost, 200) / 3) / 1e6


def _encoder_seconds(cell: StudyCell) -> float:
    settings = cell.run.settings
    owner = settings.options(cell.detector) if cell.kind.pretrains else settings
    options = owner.pretraining
    anchors = min(_case_count(cell), options.anchors_per_epoch, settings.knn.max_cases)
    return _CELL_SECONDS + options.epochs * anchors * _PRETRAINING_COST / 1e6
