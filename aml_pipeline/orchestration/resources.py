"""The resource that turns a Dagster run into a pipeline run."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import dagster as dg
from filelock import FileLock
from pydantic import Field, PrivateAttr

from aml_pipeline.admission.start import start_run
from aml_pipeline.catalog import Purpose
from aml_pipeline.engine.run import Run
from aml_pipeline.errors import UserError
from aml_pipeline.orchestration.activity import wait_for_files
from aml_pipeline.orchestration.names import UNATTENDED
from aml_pipeline.settings.home import Home
from aml_pipeline.settings.pipeline import Settings

RESOURCE = "aml"
PROGRESS = logging.getLogger("aml_pipeline.progress")


class RunSettings(dg.ConfigurableResource):
    """What the Launchpad can change for one run."""

    preset: str = Field("default", description="quick, default or paper.")
    # Dagster refuses null in a mapping of plain `Any`.
    set: dict[str, Any | None] = Field(
        {},
        description="Settings by their dotted names, as in `knn.k: 10`. They override aml.yaml, "
        "and null clears one.",
    )
    _runs: dict[str, Run] = PrivateAttr(default_factory=dict)

    @contextmanager
    def yield_for_execution(self, context: dg.InitResourceContext) -> Iterator[Self]:
        yield self
        self._runs.clear()

    def open_run(
        self,
        context: dg.AssetExecutionContext,
        home: Home,
        dataset: str,
        loaded: Settings,
        purpose: Purpose,
    ) -> Run:
        """The first step pins the settings and the data for those that follow.

        `loaded` are the settings that the definitions were built from.
        """
        run_id = context.run.run_id

        def log(message: str) -> None:
            context.log.info(message)
            PROGRESS.info(message)

        pin = _pin_file(home, run_id, dataset, purpose)
        if pin.name not in self._runs:
            with FileLock(pin.with_suffix(".lock")):  # pods start side by side
                if not pin.exists():
                    self._start(context, home, dataset, purpose, log).pin(pin)
            self._runs[pin.name] = Run.pinned(home, pin)
        run = self._runs[pin.name]
        run.usage_log, run.log = pin.with_suffix(".used"), log
        _check_executor(run.settings, loaded)
        url = home.services.run_url(run_id)
        run.tags = {"dagster.run_id": run_id, "mlflow.note.content": f"[Dagster run]({url})"}
        return run

    def _start(
        self,
        context: dg.AssetExecutionContext,
        home: Home,
        dataset: str,
        purpose: Purpose,
        log: Callable[[str], None],
    ) -> Run:
        """A run that leaves out the `ledger` asset admits for itself, unless it only scores."""
        has_admitted = _pin_file(home, context.run.run_id, dataset, "admission").exists()
        if UNATTENDED in context.run.tags and not has_admitted:
            wait_for_files(home.settings(dataset))
        if purpose == "admission":
            settings = home.settings(dataset, self.preset, self.set)
            return Run(home, dataset, self.preset, settings, sources={})
        labels, admit = (
            purpose == "training",
            purpose in ("training", "arrivals") and not has_admitted,
        )
        return start_run(home, dataset, self.preset, self.set, labels, admit, log)


def _pin_file(home: Home, run_id: str, dataset: str, purpose: Purpose) -> Path:
    return home.state_folder("runs") / f"{run_id}.{dataset}.{purpose}.json"


def _check_executor(asked: Settings, loaded: Settings) -> None:
    """Dagster has chosen its executor before a run's own settings are read."""
    if asked.compute.executor == "kubernetes" and loaded.compute.executor != "kubernetes":
        raise UserError(
            "A run cannot move itself to Kubernetes. Set compute.executor in aml.yaml, and reload."
        )
