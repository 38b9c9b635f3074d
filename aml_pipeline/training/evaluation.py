"""Measures every cell on the test part. No other step reads test labels."""

import base64
import json
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from aml_pipeline.cases.reported import never_reported
from aml_pipeline.engine.fingerprints import value_digest
from aml_pipeline.engine.outputs import Output, Summary
from aml_pipeline.engine.progress import Reporter
from aml_pipeline.engine.step import Markdown, Outcome
from aml_pipeline.evaluation.alert_rule import PARTIES, AlertRule
from aml_pipeline.evaluation.comparison import Result, compare, select
from aml_pipeline.evaluation.metrics import AT_BUDGET, HEADLINE, Figures, measure
from aml_pipeline.reports.population import population_numbers, population_sentence
from aml_pipeline.reports.tables import comparison_markdown, percent
from aml_pipeline.settings.clock import microseconds
from aml_pipeline.tracking.tracked import TrackedStep
from aml_pipeline.training.audit import Audit
from aml_pipeline.training.cases import TABLE, CaseLabels, CaseTable
from aml_pipeline.training.cells import Cell
from aml_pipeline.training.grid import Grid, skipped_budgets
from aml_pipeline.training.names import variants
from aml_pipeline.training.origins import case_origins, origins_digest, origins_matter
from aml_pipeline.training.population import NO_AUDIT, population_figures, population_inputs
from aml_pipeline.training.split import SplitCases, parts_file

if TYPE_CHECKING:
    from aml_pipeline.tracking.tracker import TrackedRun

RESULTS, _COMPARISON = "results.json", "comparison.md"


class Evaluation(TrackedStep):
    asset = "evaluation"

    @cached_property
    def cells(self) -> list[Cell]:
        grids = (Grid(self.run, *variant) for variant in variants(self.run.settings))
        return [cell for grid in grids for cell in grid.cells()]

    @property
    def _fewest_labels(self) -> int:
        return self.run.settings.promotion_rule.min_illicit

    def params(self) -> dict[str, Any]:
        return self.run.settings.model_dump()

    def inputs(self) -> dict[str, Any]:
        run, settings = self.run, self.run.settings
        return {
            "cells": [cell.output().fingerprint for cell in self.cells],
            "parts": SplitCases(run).output().digest(*map(parts_file, settings.seeds)),
            "cases": [CaseTable(run).output().digest(TABLE), CaseLabels(run).output().digest()],
            "settings": [settings.period, settings.split.protocol, self._fewest_labels],
            "alerts": [settings.alerts.budget, settings.alerts.threshold],
            "population": population_inputs(run),
            "skipped": list(skipped_budgets(run).values()),
            "origins": origins_matter(run) and origins_digest(run),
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
        chosen = self.cells[results.index(selected)]
        selected |= {"selected": True} | self._population(chosen, selected)
        (folder / RESULTS).write_text(json.dumps(results))
        rows, protocol = compare(results), self.run.settings.split.protocol
        notes = [
            comparison_markdown(rows, protocol),
            population_sentence(selected),
            *skipped_budgets(self.run).values(),
        ]
        (folder / _COMPARISON).write_text("\n\n".join(filter(None, notes)), encoding="utf-8")
        for name, image in charts.comparison_charts(rows, selected, protocol).items():
            (folder / f"{name}.png").write_bytes(image)
        figures = {f"selected_test_{name}": value for name, value in headline(selected).items()}
        named = {"selected": chosen.run_name}
        return named | whom(selected) | figures | population_numbers(selected)

    def _population(self, cell: Cell, result: Result) -> Figures:
        if not (Audit.of(self.run).returned or CaseTable(self.run).recipe().knows_customers):
            return NO_AUDIT | {"by_attribute": []}
        rule = AlertRule.of(self.run.settings.alerts, cell.output().summary["threshold"])
        cases = self.case_table(cell.seed).with_columns(score=cell.scores()["scores"])
        if "about" not in result:  # the labels are about everyone, wherever they came from
            cases = cases.drop("origin", strict=False)
        return population_figures(cell, rule.apply(cases))

    def case_table(self, seed: int) -> pl.DataFrame:
        cases, period = CaseTable(self.run).load(), microseconds(self.run.settings.period)
        parts = SplitCases(self.run).parts(seed)
        reported = ((parts["label"] == 1) & (parts["part"] != "test")).arg_true().to_numpy()
        fresh = never_reported(cases, reported)
        typologies = CaseLabels(self.run).scan().drop_nulls("typology").collect()
        typology = pl.repeat(None, len(parts), dtype=pl.String, eager=True)
        if origins_matter(self.run):
            parts = parts.with_columns(case_origins(self.run))
        return parts.with_columns(
            cases.table.select(pl.selectors.by_name(PARTIES, require_all=False)),
            case_id=cases.table["case_id"],
            period=cases.table["time"] // period * period,
            typology=typology.scatter(typologies["row"], typologies["typology"]),
            never_reported=False if fresh is None else pl.Series(fresh),
        )

    def _evaluate(self, cell: Cell, cases: pl.DataFrame, folder: Path) -> Result:
        summary = cell.output().summary
        rule = AlertRule.of(self.run.settings.alerts, summary["threshold"])
        cases = rule.apply(cases.with_columns(score=cell.scores()["scores"]))
        file = f"predictions-{cell.detector}-{cell.feature_set}-{cell.ratio!r}-{cell.seed}.parquet"
        predictions = cases.select(
            "case_id", "score", "flagged", pl.col("part").cast(str), "label", "alerted"
        )
        predictions.write_parquet(folder / file, compression="lz4")
        measured = measure(cases, self._fewest_labels)
        clock = CaseTable(self.run).recipe().clock
        for period in measured["periods"]:
            period["period"] = clock.write(period["period"])
        validation = {"average_precision": summary["validation_average_precision"]}
        stored = {"predictions": file, "threshold": rule.threshold, "validation": validation}
        return cell.identity | {"selected": False} | stored | measured

    @cached_property
    def _cell_runs(self) -> list["TrackedRun"]:
        from aml_pipeline.tracking.tracker import Tracker

        tracker = Tracker.of(self.run)
        return [tracker.find(cell.output().fingerprint) or cell.track() for cell in self.cells]

    @property
    def tracking_key(self) -> str:
        return value_digest([self.fingerprint, [tracked.id for tracked in self._cell_runs]])

    def log_output(self, tracked: "TrackedRun", output: Output) -> None:
        super().log_output(tracked, output)
        results = output.json(RESULTS)
        for name in (RESULTS, _COMPARISON, *_charts(output)):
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

    def selected_test_cases(self) -> pl.DataFrame:
        """The selected model's `score` and `label` of each labelled test case."""
        file = self.output().path(self.selected()[1]["predictions"])
        tested = pl.scan_parquet(file, glob=False).filter(part="test").drop_nulls("label")
        return tested.select("score", "label").collect()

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
                    | whom(result)
                )
        shown: dict[str, Any] = {
            "comparison": Markdown(output.path(_COMPARISON).read_text("utf-8"))
        }
        for file in _charts(output):
            chart, image = (
                Path(file).stem,
                base64.b64encode(output.path(file).read_bytes()).decode(),
            )
            shown[chart] = Markdown(f"![{chart}](data:image/png;base64,{image})")
        brief = [{k: v for k, v in r.items() if k != "periods"} for r in self.results()]
        return replace(outcome, metadata=shown | outcome.metadata | {"results": brief})


def headline(result: Result) -> dict[str, float]:
    """The main test figures that the result claims, which are none where it is unchecked."""
    figures = {name: result["test"][name] for name in (*HEADLINE, *AT_BUDGET)}
    return {name: value for name, value in figures.items() if value is not None}


def whom(result: Result) -> dict[str, str]:
    """The entry that stands beside figures on selected labels. Other figures have none."""
    return {"about": result["about"]["text"]} if "about" in result else {}


def _charts(output: Output) -> list[str]:
    return [file for file in output.files if file.endswith(".png")]


def _series(result: Result) -> list[Any]:
    overall = {f"test_{name}": value for name, value in result["test"].items()}
    overall |= {f"typology_recall/{row['typology']}": row["recall"] for row in result["typologies"]}
    return [(0, overall)] + [
        (step, {f"period_{name}": period[name] for name in ("f1", "average_precision")})
        for step, period in enumerate(result["periods"])
    ]
