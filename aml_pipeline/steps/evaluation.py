"""Measures every cell on the test part. No other step reads test labels."""

import base64
import json
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from aml_pipeline.cases.reported import never_reported
from aml_pipeline.evaluation.comparison import Result, compare, select
from aml_pipeline.evaluation.metrics import HEADLINE, measure
from aml_pipeline.reports.tables import comparison_markdown, percent
from aml_pipeline.settings.clock import microseconds
from aml_pipeline.steps.cases import TABLE, CaseLabels, CaseTable
from aml_pipeline.steps.catalog import variants
from aml_pipeline.steps.cells import Cell
from aml_pipeline.steps.grid import Grid, skipped_budgets
from aml_pipeline.steps.progress import Reporter
from aml_pipeline.steps.split import SplitCases, parts_file
from aml_pipeline.steps.step import Markdown, Outcome
from aml_pipeline.steps.tracked import TrackedStep
from aml_pipeline.store.fingerprints import value_digest
from aml_pipeline.store.outputs import Output, Summary

if TYPE_CHECKING:
    from aml_pipeline.tracking.tracker import TrackedRun

RESULTS, _COMPARISON = "results.json", "comparison.md"
_CHARTS = ("f1_by_label_ratio", "f1_by_period", "confusion_matrix")


class Evaluation(TrackedStep):
    asset = "evaluation"
    code = ("evaluation", "reports/charts.py", "reports/tables.py", "detectors/ranking.py", "cases")

    @cached_property
    def cells(self) -> list[Cell]:
        grids = (Grid(self.run, *variant) for variant in variants(self.run.settings))
        return [cell for grid in grids for cell in grid.cells()]

    def params(self) -> dict[str, Any]:
        return self.run.settings.model_dump()

    def inputs(self) -> dict[str, Any]:
        run, settings = self.run, self.run.settings
        return {
            "cells": [cell.output().fingerprint for cell in self.cells],
            "parts": SplitCases(run).output().digest(*map(parts_file, settings.seeds)),
            "cases": [CaseTable(run).output().digest(TABLE), CaseLabels(run).output().digest()],
            "settings": [settings.alerts.budget, settings.period, settings.split.protocol],
            "skipped": list(skipped_budgets(run).values()),
        }

    def compute(self, folder: Path, reporter: Reporter) -> Summary:
        from aml_pipeline.reports import charts

        by_cell = {}
        for seed in self.run.settings.seeds:
            cases = self.case_table(seed)
            for cell in (cell for cell in self.cells if cell.seed == seed):
                by_cell[cell] = self._evaluate(cell, cases, folder)
                reporter(len(by_cell), len(self.cells), {})
        results = [by_cell[cell] for cell in self.cells]
        selected = select(results)
        selected["selected"] = True
        (folder / RESULTS).write_text(json.dumps(results))
        rows, protocol = compare(results), self.run.settings.split.protocol
        notes = [comparison_markdown(rows, protocol), *skipped_budgets(self.run).values()]
        (folder / _COMPARISON).write_text("\n\n".join(notes), encoding="utf-8")
        (folder / "f1_by_label_ratio.png").write_bytes(charts.f1_by_label_ratio(rows, protocol))
        (folder / "f1_by_period.png").write_bytes(charts.f1_by_period(rows, protocol))
        (folder / "confusion_matrix.png").write_bytes(charts.confusion_matrix(selected))
        figures = {f"selected_test_{name}": selected["test"][name] for name in HEADLINE}
        return {"selected": self.cells[results.index(selected)].run_name} | figures

    def case_table(self, seed: int) -> pl.DataFrame:
        cases, period = CaseTable(self.run).load(), microseconds(self.run.settings.period)
        parts = SplitCases(self.run).parts(seed)
        reported = ((parts["label"] == 1) & (parts["part"] != "test")).arg_true().to_numpy()
        fresh = never_reported(cases, reported)
        typologies = CaseLabels(self.run).scan().drop_nulls("typology").collect()
        typology = pl.repeat(None, len(parts), dtype=pl.String, eager=True)
        return parts.with_columns(
            case_id=cases.table["case_id"],
            period=cases.table["time"] // period * period,
            typology=typology.scatter(typologies["row"], typologies["typology"]),
            never_reported=False if fresh is None else pl.Series(fresh),
        )

    def _evaluate(self, cell: Cell, cases: pl.DataFrame, folder: Path) -> Result:
        summary, score = cell.output().summary, pl.Series(cell.scores()["scores"])
        cases = cases.with_columns(score=score, flagged=score >= summary["threshold"])
        file = f"predictions-{cell.detector}-{cell.feature_set}-{cell.ratio!r}-{cell.seed}.parquet"
        predictions = cases.select("case_id", "score", "flagged", pl.col("part").cast(str), "label")
        predictions.write_parquet(folder / file, compression="lz4")
        measured = measure(cases, self.run.settings.alerts.budget)
        clock = CaseTable(self.run).recipe().clock
        for period in measured["periods"]:
            period["period"] = clock.write(period["period"])
        validation = {"average_precision": summary["validation_average_precision"]}
        stored = {"predictions": file, "threshold": summary["threshold"], "validation": validation}
        return cell.identity | {"selected": False} | stored | measured

    @cached_property
    def _cell_runs(self) -> list["TrackedRun"]:
        tracker = self.run.tracker
        return [tracker.find(cell.output().fingerprint) or cell.track() for cell in self.cells]

    @property
    def tracking_key(self) -> str:
        return value_digest([self.fingerprint, [tracked.id for tracked in self._cell_runs]])

    def log_output(self, tracked: "TrackedRun", output: Output) -> None:
        super().log_output(tracked, output)
        results = output.json(RESULTS)
        for name in (RESULTS, _COMPARISON, *(f"{chart}.png" for chart in _CHARTS)):
            tracked.log_file(output.path(name))
        means: dict[str, float | None] = {}
        for row in compare(results):
            name = f"{row.detector}_{row.features}/{percent(row.label_ratio)[:-1]}pct"
            for metric in ("f1", "average_precision"):
                mean, deviation = row.spread(metric) or (None, None)
                means |= {f"{name}/{metric}_mean": mean, f"{name}/{metric}_std": deviation}
        tracked.log_figures(means)

    def selected(self) -> tuple[Cell, Result]:
        results = self.output().json(RESULTS)
        return next(pair for pair in zip(self.cells, results, strict=True) if pair[1]["selected"])

    def results(self) -> list[Result]:
        """With each one's MLflow run, and the full path of its predictions."""
        output = self.output()
        return [
            result
            | {
                "mlflow_run_id": tracked.id,
                "predictions": str(output.folder / result["predictions"]),
            }
            for result, tracked in zip(output.json(RESULTS), self._cell_runs, strict=True)
        ]

    def materialise(self) -> Outcome:
        outcome, output = super().materialise(), self.output()
        for cell_run, result in zip(self._cell_runs, output.json(RESULTS), strict=True):
            # Evaluations share cells, whose runs show the figures of the latest one.
            if cell_run.tags.get("evaluation") != output.fingerprint:
                cell_run.log_series(_series(result))
                cell_run.set_tags(
                    {"selected": result["selected"], "evaluation": output.fingerprint}
                )
        shown: dict[str, Any] = {
            "comparison": Markdown(output.path(_COMPARISON).read_text("utf-8"))
        }
        for chart in _CHARTS:
            image = base64.b64encode(output.path(f"{chart}.png").read_bytes()).decode()
            shown[chart] = Markdown(f"![{chart}](data:image/png;base64,{image})")
        brief = [{k: v for k, v in r.items() if k != "periods"} for r in self.results()]
        return replace(outcome, metadata=shown | outcome.metadata | {"results": brief})


def _series(result: Result) -> list[Any]:
    overall = {f"test_{name}": value for name, value in result["test"].items()}
    overall |= {f"typology_recall/{row['typology']}": row["recall"] for row in result["typologies"]}
    return [(0, overall)] + [
        (step, {f"period_{name}": period[name] for name in ("f1", "average_precision")})
        for step, period in enumerate(result["periods"])
    ]
