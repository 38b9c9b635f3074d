"""A step that has an MLflow run."""

import json
from abc import abstractmethod
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic_core import to_jsonable_python

from aml_pipeline.engine.outputs import Output, Summary
from aml_pipeline.engine.progress import Reporter
from aml_pipeline.engine.step import Link, Outcome, Step
from aml_pipeline.settings.compute import Work
from aml_pipeline.settings.layers import flatten

if TYPE_CHECKING:
    from aml_pipeline.tracking.tracker import TrackedRun

CURVE = "curve.json"


class TrackedStep(Step):
    """The store is the truth: a run that MLflow has lost is logged again without any training."""

    @property
    def run_name(self) -> str:
        return self.asset

    @property
    def work(self) -> Work | None:
        """The kind of work under which `compute` is dispatched. None keeps it in this process."""
        return None

    @abstractmethod
    def params(self) -> dict[str, Any]:
        """The settings that it reads, nested as in aml.yaml."""

    @abstractmethod
    def compute(self, folder: Path, reporter: Reporter) -> Summary: ...

    def tags(self) -> dict[str, Any]:
        return {"asset": self.asset}

    def log_output(self, tracked: "TrackedRun", output: Output) -> None:
        figures = {k: v for k, v in output.summary.items() if isinstance(v, int | float)}
        tracked.log_figures(figures)
        tracked.set_tags({k: v for k, v in output.summary.items() if isinstance(v, str)})

    def build(self, folder: Path, reporter: Reporter | None = None) -> Summary:
        reporter = reporter or Reporter(self.run_name, self.run.log)
        if self.work:
            summary = self.run.dispatch(self.work, self._compute_and_locate, folder, reporter)
        else:
            summary = self.compute(folder, reporter)
        (folder / CURVE).write_text(json.dumps(reporter.curve))
        return summary

    def _compute_and_locate(self, folder: Path, reporter: Reporter) -> Summary:
        return self.compute(folder, reporter) | self.run.executor.place()

    @property
    def tracking_key(self) -> str:
        return self.fingerprint

    def track(self, parent: "TrackedRun | None" = None) -> "TrackedRun":
        """Makes sure of the output and of its run."""
        from aml_pipeline.tracking.tracker import Tracker

        tracker, key = Tracker.of(self.run), self.tracking_key
        if tracked := tracker.find(key):
            self.ensure()
            return tracked
        params = flatten(to_jsonable_python(self.params()))
        with tracker.start(self.run_name, key, params, self.tags(), parent) as tracked:
            reporter = Reporter(self.run_name, self.run.log, tracked.offer_series)
            output = self.ensure(lambda folder: self.build(folder, reporter))
            tracked.log_series(output.json(CURVE)[reporter.count_published() :])
            self.log_output(tracked, output)
        return tracked

    def materialise(self) -> Outcome:
        link = {"mlflow": Link(self.track().url)}
        output = self.output()
        return Outcome(output.fingerprint, link | output.summary | self.location(output))
