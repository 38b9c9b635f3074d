"""Gathers what the report shows."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from aml_pipeline.alerts.build import Alert, raise_alerts, rank_cases
from aml_pipeline.cases.owners import owners
from aml_pipeline.engine.outputs import Output, Summary
from aml_pipeline.engine.progress import Reporter
from aml_pipeline.engine.step import Link, Outcome
from aml_pipeline.evaluation.alert_rule import AlertRule
from aml_pipeline.evaluation.bootstrap import bootstrap_average_precision
from aml_pipeline.evaluation.comparison import compare
from aml_pipeline.evaluation.metrics import IS_TESTED, cases_of_test_periods
from aml_pipeline.governance.candidate import Candidate
from aml_pipeline.model.archive import Archive
from aml_pipeline.model.package import Package, Scored
from aml_pipeline.monitoring.drift import DriftJudge
from aml_pipeline.monitoring.profiles import profile_periods
from aml_pipeline.scoring.performance import PERIODS, POPULATION, Performance
from aml_pipeline.settings.clock import microseconds
from aml_pipeline.settings.layers import flatten
from aml_pipeline.tracking.tracked import TrackedStep
from aml_pipeline.training.cases import CaseLabels, CaseTable
from aml_pipeline.training.evaluation import RESULTS, Evaluation
from aml_pipeline.training.rule_alerts import has_rules
from aml_pipeline.training.rules_comparison import RulesComparison
from aml_pipeline.training.split import SplitCases
from aml_pipeline.training.tables import SourceTables, ValidatedTables

if TYPE_CHECKING:
    from aml_pipeline.tracking.tracker import TrackedRun

REPORT = "report.html"
_EXPLAINED_CASES, _SHOWN_ALERTS = 200, 5


class Report(TrackedStep):
    asset = "report"

    @cached_property
    def _evaluation(self) -> Evaluation:
        return Evaluation(self.run)

    @property
    def _comparison(self) -> RulesComparison | None:
        return RulesComparison(self.run) if has_rules(self.run.settings.source) else None

    def params(self) -> dict[str, Any]:
        return self.run.settings.model_dump(include={"alerts", "drift"})

    def inputs(self) -> dict[str, Any]:
        run = self.run
        steps = (self._evaluation, Candidate(run), Performance(run), ValidatedTables(run))
        return {
            "outputs": [step.output().fingerprint for step in steps],
            "comparison": self._comparison and self._comparison.output().fingerprint,
            "records": [Archive.of(run).standing().decisions, len(Archive.of(run).scores.all())],
            "settings": [run.settings.model_dump(exclude={"compute"}), run.preset],
        }

    def compute(self, folder: Path, reporter: Reporter) -> Summary:
        from aml_pipeline.reports.report import ReportContent, render_report

        run, (tested, selected) = self.run, self._evaluation.selected()
        # An unchecked model was fitted again, and the report shows the one that is registered.
        cell, package = Candidate(run).cell, Package.load(Candidate(run).output().path())
        card, length = package.card, microseconds(run.settings.period)
        rule = AlertRule.of(run.settings.alerts, card.threshold)
        cases = self._evaluation.case_table(tested.seed).with_row_index("row")
        cases = rule.apply(cases_of_test_periods(cases.with_columns(score=cell.scores()["scores"])))
        test = cases.filter(IS_TESTED)
        rows, scores = cases["row"].to_numpy().astype(np.int64), cases["score"].to_numpy()
        inputs = cell.load_slice().aimed_at(rows)
        scored = Scored(CaseTable(run).data(with_ids=True), inputs, scores)
        ranked = rank_cases(scored, rule, length).filter(cases.select(IS_TESTED).to_series())
        highest = inputs.aimed_at(ranked.top_k(_EXPLAINED_CASES, by="score")["row"].to_numpy())
        starts = cases["period"].unique().sort().to_list()
        profiles, judge = list(profile_periods(card, scored, starts, length)), DriftJudge(card)
        findings = ReportContent(
            dataset=run.dataset,
            protocol=run.settings.split.protocol,
            card=card,
            selected=selected,
            rows=compare(self._evaluation.output().json(RESULTS)),
            intervals=self._intervals(ranked, test["label"]) if selected["checked"] else {},
            rule=rule,
            cases=cases,
            test=test,
            importance=np.abs(package.detector.attribute(highest)).mean(axis=0),
            drift=judge.measure(profiles),
            drift_judge=judge,
            alerts=self._top_alerts(package, scored, ranked, rule),
            issued=[
                record.summary for _, record in sorted(Archive.of(run).latest_scores().items())
            ],
            performance=Performance(run).output().json(PERIODS),
            issued_population=Performance(run).output().json(POPULATION),
            rules_comparison=self._comparison.answer() if self._comparison else None,
            decisions=Archive.of(run).standing().decisions,
            champion=Archive.of(run).standing().champion,
            data=self._data_summary(),
            undated_labels=self._undated_labels(),
            sources=run.sources,
            outputs={step.asset: step.output().fingerprint for step in (cell, Candidate(run))},
            settings={"preset": run.preset} | flatten(run.settings.model_dump(mode="json")),
        )
        (folder / REPORT).write_text(render_report(findings), encoding="utf-8")
        return {}

    def _undated_labels(self) -> int:
        return CaseLabels(self.run).scan().select(pl.col("known_at").null_count()).collect().item()

    def _data_summary(self) -> Summary:
        steps = (SourceTables, ValidatedTables, CaseTable, CaseLabels, SplitCases)
        summaries = (step(self.run).output().summary for step in steps)
        return {k.replace("_", " "): v for summary in summaries for k, v in summary.items() if v}

    def _intervals(
        self, cases: pl.DataFrame, labels: pl.Series
    ) -> dict[tuple[str, str], list[float]]:
        """Of average precision, for the cells that share the selected one's ratio and seed."""
        chosen = self._evaluation.selected()[0]
        peers = [
            c for c in self._evaluation.cells if (c.ratio, c.seed) == (chosen.ratio, chosen.seed)
        ]
        cases, known = cases.filter(labels.is_not_null()), labels.drop_nulls().to_numpy()
        scores = [cell.scores()["scores"][cases["row"].to_numpy()] for cell in peers]
        samples = bootstrap_average_precision(known, owners(cases, known), scores)
        bounds = np.quantile(samples, [0.025, 0.975], axis=1).T.tolist()
        return {(cell.detector, cell.feature_set): b for cell, b in zip(peers, bounds, strict=True)}

    def _top_alerts(
        self, package: Package, scored: Scored, ranked: pl.DataFrame, rule: AlertRule
    ) -> list[Alert]:
        """From the latest test period that has any."""
        eligible = ranked.filter("alerted")
        latest = eligible.filter(pl.col("period") == pl.col("period").max()).sort("rank")
        if latest.is_empty():
            return []
        run, name = self.run, package.card.cases.clock.write(latest["period"][0])
        alerts = raise_alerts(package, scored, latest.head(50), run.dataset, run.settings.alerts)
        shown = {"period": name, "threshold": rule.threshold}
        return [alert | shown for alert in alerts[:_SHOWN_ALERTS]]

    def log_output(self, tracked: "TrackedRun", output: Output) -> None:
        tracked.log_file(output.path(REPORT))

    def materialise(self) -> Outcome:
        outcome = super().materialise()
        links = {"open": Link(outcome.metadata["mlflow"].replace("?", f"/artifacts/{REPORT}?"))}
        return replace(
            outcome, metadata=links | {"file": self.output().path(REPORT)} | outcome.metadata
        )
