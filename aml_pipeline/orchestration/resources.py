"""The resource that turns a Dagster run into a pipeline run."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, Self

import dagster as dg
from filelock import FileLock
from pydantic import Field, PrivateAttr

from aml_pipeline.orchestration.activity import wait_for_files
from aml_pipeline.orchestration.names import UNATTENDED
from aml_pipeline.orchestration.recovery import run_marker
from aml_pipeline.settings.home import Home
from aml_pipeline.steps.run import Run
from aml_pipeline.store.liveness import alive

RESOURCE = "aml"
PROGRESS = logging.getLogger("aml_pipeline.progress")


class RunSettings(dg.ConfigurableResource):
    """What the Launchpad can change for one run."""

    preset: str = Field("default", description="quick, default or paper.")
    set: dict[str, Any] = Field(
        {}, description="Settings by their dotted names, as in `knn.k: 10`. They override aml.yaml."
    )
    _runs: dict[str, Run] = PrivateAttr(default_factory=dict)
    _held: ExitStack = PrivateAttr(default_factory=ExitStack)

    @contextmanager
    def yield_for_execution(self, context: dg.InitResourceContext) -> Iterator[Self]:
        with self._held:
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
            if not self._runs:
                with FileLock(pin.with_name("start.lock")):  # `aml prune` holds it while it deletes
                    self._held.enter_context(alive(run_marker(home, run_id)))
            if UNATTENDED in context.run.tags and not pin.exists():
                wait_for_files(home.settings(dataset))
            self._runs[name] = self._pinned(pin, home, dataset, labels)
        run = self._runs[name]
        url = f"http://127.0.0.1:{home.services.ui.dagster_port}/runs/{run_id}"
        run.tags = {"dagster.run_id": run_id, "mlflow.note.content": f"[Dagster run]({url})"}

        def log(message: str) -> None:
            context.log.info(message)
            PROGRESS.info(message)

        run.log = log
        return run

    def _pinned(self, pin: Path, home: Home, dataset: str, labels: bool) -> Run:
        if not pin.exists():
            Run.start(home, dataset, self.preset, self.set, labels).pin(pin)
        run = Run.pinned(home, pin)
        run.usage_log = pin.with_suffix(".used")
        return run
