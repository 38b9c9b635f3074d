"""Measures issued scores against the labels that have matured since."""

import json
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from aml_pipeline.engine.checks import Check
from aml_pipeline.engine.outputs import Output, Summary
from aml_pipeline.engine.progress import Reporter
from aml_pipeline.engine.step import Outcome
from aml_pipeline.evaluation.metrics import (
    AT_BUDGET,
    Figures,
    all_figures,
    labelled_figures,
    without_false_recall,
)
from aml_pipeline.evaluation.selection import describe_labels, has_silence
from aml_pipeline.model.archive import Archive
from aml_pipeline.model.summaries import ScoresRecord
from aml_pipeline.reports.population import population_numbers
from aml_pipeline.scoring.issued import read_scores, scan_scores
from aml_pipeline.tracking.tracked import TrackedStep
from aml_pipeline.training.cases import TABLE, CaseTable
from aml_pipeline.training.origins import case_origins, origins_digest, origins_matter
from aml_pipeline.training.population import audit_inputs, issued_figures
from aml_pipeline.training.split import SplitCases, parts_file

if TYPE_CHECKING:
    from aml_pipeline.tracking.tracker import TrackedRun

PERIODS, POPULATION = "periods.json", "population.json"


class Performance(TrackedStep):
    asset = "performance"

    @cached_property
    def _records(self) -> list[ScoresRecord]:
        """The scores that raised each period's alerts, unless their model was fitted on it."""
        archive, records = Archive.of(self.run), []
        for period, alerts in sorted(archive.latest_alerts().items()):
            until = archive.models[alerts.summary["version"]].summary["fitted_until"]
            if until is not None and period >= until:
                records.append(archive.scores[alerts.summary["scores_record"]])
        return records

    def params(self) -> dict[str, Any]:
        return {"min_illicit": self.run.settings.promotion_rule.min_illicit}

    def inputs(self) -> dict[str, Any]:
        return self.params() | {
            "scores": [record.digest() for record in self._records],
            "labels": SplitCases(self.run).output().digest(parts_file(self.run.settings.seeds[0])),
            "audit": audit_inputs(self.run),
            "cases": CaseTable(self.run).output().digest(TABLE),
            "origins": origins_matter(self.run) and origins_digest(self.run),
        }

    def compute(self, folder: Path, reporter: Reporter) -> Summary:
        periods, recent, illicit = [], [], 0
        measured = self._mature_cases()
        overall = describe_labels(pl.concat(cases for _, cases in measured)) if measured else None
        for record, cases in reversed(measured):
            issued, labelled = record.summary, cases.drop_nulls("label")
            named: Summary = {"period_name": issued["period_name"], "version": issued["version"]}
            step = issued["period"] // issued["period_length"]
            # One period has too few reports to show by itself whether silence misleads.
            about = overall if has_silence(cases) else describe_labels(cases)
            figures = without_false_recall(all_figures(labelled), about)
            periods.append(named | figures | {"step": step} | ({"about": about} if about else {}))
            if illicit < self.params()["min_illicit"]:
                recent.append(labelled)
                illicit += int(labelled["label"].sum())
        (folder / PERIODS).write_text(json.dumps(periods[::-1]))
        population = self._population()
        (folder / POPULATION).write_text(json.dumps(population))
        summary: Summary = {"mature_periods": len(periods), **population_numbers(population)}
        if overall:
            summary["about"] = overall["text"]
        if illicit >= self.params()["min_illicit"]:
            tested = Archive.of(self.run).models[measured[-1][0].summary["version"]].summary["test"]
            summary["recent_average_precision"] = labelled_figures(pl.concat(recent))[
                "average_precision"
            ]
            summary["tested_average_precision"] = tested.get("average_precision")
        return summary

    def _population(self) -> Figures:
        issued = [
            scan_scores(record).select(
                "case_id", "flagged", "alerted", period=pl.lit(record.summary["period"], pl.Int64)
            )
            for record in self._records
        ]
        return issued_figures(self.run, issued)

    def _mature_cases(self) -> list[tuple[ScoresRecord, pl.DataFrame]]:
        """Of each period that has a mature label."""
        if not self._records:
            return []
        parts = SplitCases(self.run).parts(self.run.settings.seeds[0]).select("label", "mature")
        if origins_matter(self.run):
            parts = parts.with_columns(case_origins(self.run))
        known = CaseTable(self.run).table("case_id").hstack(parts).filter("mature")
        scores = pl.concat(
            read_scores(record).select(
                "case_id", "score", "flagged", "alerted", record=pl.lit(index)
            )
            for index, record in enumerate(self._records)
        )
        joined = scores.join(known, "case_id").sort("record").partition_by("record")
        return [
            (self._records[part["record"][0]], part) for part in joined if part["label"].count()
        ]

    def log_output(self, tracked: "TrackedRun", output: Output) -> None:
        super().log_output(tracked, output)
        shown = ("f1", "precision", "recall", "average_precision", *AT_BUDGET)
        tracked.log_series(
            [
                (p["step"], {f"issued_{name}": p[name] for name in shown})
                for p in output.json(PERIODS)
            ]
        )

    def materialise(self) -> Outcome:
        outcome, summary = super().materialise(), self.output().summary
        if "recent_average_precision" not in summary:
            remark = "Too few labels of issued scores have matured to judge by."
            return replace(outcome, checks=[Check.of("performance_holds", [], remark)])
        recent, tested = summary["recent_average_precision"], summary["tested_average_precision"]
        settings = self.run.settings
        if tested is None:  # an unchecked model claimed no figure, so the floor stands in
            lowest = settings.promotion_rule.min_average_precision
            expected = f"the floor is {lowest:g}"
        else:
            lowest, expected = (
                settings.drift.min_performance * tested,
                f"was {tested:.3f} in the test",
            )
        problems = [f"average precision is {recent:.3f}, and {expected}"] if recent < lowest else []
        check = Check.of("performance_holds", problems, summary.get("about", ""))
        return replace(outcome, checks=[check])
