"""The resource that turns a Dagster run into a pipeline run."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import dagster as dg
from filelock import FileLock
from pydantic import Field, PrivateAttr

from aml_pipeline.orchestration.activity import wait_for_files
from aml_pipeline.orchestration.names import UNATTENDED
from aml_pipeline.settings.home import Home
from aml_pipeline.steps.run import Run

RESOURCE = "aml"
PROGRESS = logging.getLogger("aml_pipeline.progress")


class RunSettings(dg.ConfigurableResource):
    """What the Launchpad can change for one run."""

    preset: str = Field("default", description="quick, default or paper.")
    set: dict[str, Any] = Field(
        {}, description="Settings by their dotted names, as in `knn.k: 10`. They override aml.yaml."
    )
    _runs: dict[str, Run] = PrivateAttr(default_factory=dict)

    @contextmanager
    def yield_for_execution(self, context: dg.InitResourceContext) -> Iterator[Self]:
        yield self
        self._runs.clear()

    def open_run(
        self, context: dg.AssetExecutionContext, home: Home, dataset: str, labels: bool
    ) -> Run:
        """The first step pins the settings and the source files for those that follow."""
        run_id = context.run.run_id
        name = f"{run_id}.{dataset}.{'training' if labels else 'scoring'}"
        if name not in self._runs:
            pin = home.state_folder("runs") / f"{name}.json"
            if UNATTENDED in context.run.tags and not pin.exists():
                wait_for_files(home.settings(dataset))
            self._runs[name] = self._pinned(pin, home, dataset, labels)
        run = self._runs[name]
        url = home.services.run_url(run_id)
        run.tags = {"dagster.run_id": run_id, "mlflow.note.content": f"[Dagster run]({url})"}

        def log(message: str) -> None:
            context.log.info(message)
            PROGRESS.info(message)

        run.log = log
        return run

    def _pinned(self, pin: Path, home: Home, dataset: str, labels: bool) -> Run:
        with FileLock(pin.with_suffix(".lock")):  # pods start side by side
            if not pin.exists():
                Run.start(home, dataset, self.preset, self.set, labels).pin(pin)
        run = Run.pinned(home, pin)
        run.usage_log = pin.with_suffix(".used")
        return run
