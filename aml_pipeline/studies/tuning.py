"""Optuna over the papers' ranges. No test case is scored, and no test label read."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import optuna
import yaml

from aml_pipeline.detectors.base import Scorer
from aml_pipeline.detectors.ranking import Ranking
from aml_pipeline.engine.outputs import Summary
from aml_pipeline.errors import UserError
from aml_pipeline.evaluation.budgets import Budget
from aml_pipeline.evaluation.comparison import Row
from aml_pipeline.reports import study_charts
from aml_pipeline.reports.tables import spread_text
from aml_pipeline.settings.layers import flatten, merge
from aml_pipeline.studies.catalog import RANGES
from aml_pipeline.studies.cells import StudyCell
from aml_pipeline.studies.design import Variant
from aml_pipeline.studies.findings import Findings
from aml_pipeline.studies.runner import Runner
from aml_pipeline.studies.sweeps import protocol_note

_METRIC = ("average_precision", "validation")


class TrialCell(StudyCell):
    @property
    def _folds(self) -> int:
        return self.run.settings.evaluation.folds

    def assessed_on(self) -> dict[str, Any]:
        return {}

    def assess(
        self, model: Scorer, budget: Budget, validation: np.ndarray | None, folder: Path
    ) -> Summary:
        if validation is None:
            raise UserError("tune has too few labels to validate on. Raise label_ratios.")
        labels = (budget.validation or budget.everything).labels
        return {
            "validation": {"average_precision": Ranking.of(labels, validation).average_precision}
        }


def tune(runner: Runner, variants: Sequence[Variant]) -> Findings:
    settings = runner.run.settings
    # Under the random protocol, one seed's validation labels are another's test labels.
    seeds = settings.seeds[:1] if settings.split.protocol == "random" else settings.seeds
    runner.announce(runner.cells(variants, TrialCell, seeds), settings.study.trials + 1)
    findings, present = Findings([]), flatten(settings.model_dump())
    chosen: dict[str, Any] = {}
    for start in variants:
        trials, names = _search(runner, start, seeds), list(RANGES[start.detector])
        values = [_value(row) for _, row in trials]
        best = trials[int(np.argmax(values))][0]  # a tie goes to the present settings
        chosen |= {name: best.changes.get(name, present[name]) for name in names}
        findings.tables[f"Validation AP of {start.detector}; ★ is the best"] = [
            ["Trial", *(name.partition(".")[2] for name in names), "AP"],
            *(
                [variant.series + " ★" * (variant is best)]
                + [str(variant.changes.get(name, present[name])) for name in names]
                + [spread_text(row, *_METRIC)]
                for variant, row in trials
            ),
        ]
        findings.charts[start.detector] = partial(study_charts.search, start.detector, values)
        findings.results += [
            result | {"settings": dict(variant.changes)}
            for variant, row in trials
            for result in row.results
        ]
    findings.notes.append(protocol_note(runner, findings.results))
    findings.notes.append("The best of many trials flatters itself. Paste these, and `aml run`:")
    findings.settings = yaml.safe_dump(merge([chosen]), sort_keys=False)
    return findings


def _search(runner: Runner, start: Variant, seeds: Sequence[int]) -> list[tuple[Variant, Row]]:
    """The sampler is seeded and cells are stored, so a resumed search replays what it has done."""
    ranges, count = RANGES[start.detector], runner.run.settings.study.trials
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    search = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=0))

    def evaluate(variant: Variant) -> tuple[Variant, Row]:
        # A refit changes no validation score.
        once = replace(variant, changes={**variant.changes, "evaluation.refit": False})
        results = runner.finish(runner.cells([once], TrialCell, seeds))
        return variant, Row(start.detector, start.features, runner.ratios[0], [*results.values()])

    trials = [evaluate(start)]
    for number in range(1, count + 1):
        trial = search.ask()
        # By place in the range, so that the sampler knows which values lie near each other.
        changes = {
            n: values[trial.suggest_int(n, 0, len(values) - 1)] for n, values in ranges.items()
        }
        trials.append(evaluate(replace(start, series=f"trial {number}", changes=changes)))
        search.tell(trial, value := _value(trials[-1][1]))
        runner.run.log(
            f"tune, {start.detector}: trial {number} of {count}, validation AP {value:.3f}"
        )
    return trials


def _value(row: Row) -> float:
    return fmean(result["validation"]["average_precision"] for result in row.results)
