"""The resource that turns a Dagster run into a pipeline run."""

import logging
from pathlib import Path
from typing import Any

import dagster as dg
from filelock import FileLock
from pydantic import Field, PrivateAttr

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
    _runs: dict[tuple[str, str], Run] = PrivateAttr(default_factory=dict)

    def open_run(self, context: dg.AssetExecutionContext, home: Home, dataset: str) -> Run:
        run_id = context.run.run_id
        if (run_id, dataset) not in self._runs:
            pin = home.state_folder("runs") / f"{run_id}-{dataset}.json"
            self._runs[run_id, dataset] = self._pinned(pin, home, dataset)
        run = self._runs[run_id, dataset]
        url = f"http://127.0.0.1:{home.ui.dagster_port}/runs/{run_id}"
        run.tags = {"dagster.run_id": run_id, "mlflow.note.content": f"[Dagster run]({url})"}

        def log(message: str) -> None:
            context.log.info(message)
            PROGRESS.info(message)

        run.log = log
        return run

    def _pinned(self, pin: Path, home: Home, dataset: str) -> Run:
        with FileLock(pin.with_name("pin.lock")):
            if not pin.exists():
                Run.start(home, dataset, self.preset, self.set).pin(pin)
        return Run.pinned(home, pin)
