"""Scores a span of time slice by slice. A slice's features never leave the place that made them."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial

import polars as pl

from aml_pipeline.alerts.build import rank_cases
from aml_pipeline.cases.slicing import slices_of_time
from aml_pipeline.detectors.base import Runtime
from aml_pipeline.engine.executors import Value
from aml_pipeline.engine.progress import Reporter
from aml_pipeline.engine.run import Run
from aml_pipeline.evaluation.alert_rule import AlertRule
from aml_pipeline.model.archive import Archive
from aml_pipeline.model.package import Package, Scored
from aml_pipeline.scoring.history import Reader
from aml_pipeline.settings.clock import microseconds
from aml_pipeline.settings.compute import Work
from aml_pipeline.settings.review_periods import TrailingWindows

Span = tuple[int, int]  # of time, inclusive


@dataclass(frozen=True)
class ScoredSlice:
    span: Span
    package: Package
    scored: Scored
    ranked: pl.DataFrame


@dataclass(frozen=True)
class SlicedScoring:
    run: Run
    version: int
    reader: Reader
    window: TrailingWindows | None = None  # to score in place of the review periods

    def spans(self, rows_by_period: Mapping[int, int], first: int, last: int) -> list[Span]:
        """Accounts and nodes are scored in one piece."""
        if not Archive.of(self.run).card(self.version).kind.is_payment:
            return [(first, last)]
        return slices_of_time(rows_by_period, first, last, self.run.settings.slice_cases)

    def each(self, spans: list[Span], keep: Callable[[ScoredSlice], Value]) -> Iterator[Value]:
        """What `keep` takes from each slice, in order. Only those of one round wait in memory."""
        compute = self.run.settings.compute
        width = compute.ray.parallel if compute.executor == "ray" else 1
        score = partial(self.run.dispatch, self._work, self._score, keep)
        for start in range(0, len(spans), width):
            yield from self.run.side_by_side(score, spans[start : start + width])

    @property
    def _work(self) -> Work:
        return "scoring" if Archive.of(self.run).is_neural(self.version) else "cpu"

    def _score(self, keep: Callable[[ScoredSlice], Value], span: Span) -> Value:
        run, package = self.run, Archive.of(self.run).package(self.version)
        card, (first, last) = package.card.with_rates(run.settings.features.exchange_rates), span
        if self.window:
            cases = card.cases.model_copy(update={"window": self.window})
            card = card.model_copy(update={"cases": cases})
        package = replace(package, card=card)
        runtime = Runtime(run.device(self._work), Reporter("scoring", run.log))
        tables = self.reader(first - card.look_back, last + card.hindsight)
        scored = package.score(tables, first, last, runtime)
        rule = AlertRule.of(run.settings.alerts, card.threshold)
        ranked = rank_cases(scored, rule, microseconds(run.settings.period))
        return keep(ScoredSlice(span, package, scored, ranked))
