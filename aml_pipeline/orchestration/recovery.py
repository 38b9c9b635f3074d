"""Ends the runs whose process was killed, which Dagster and MLflow would show as running."""

from pathlib import Path

import dagster as dg

from aml_pipeline.settings.home import Home
from aml_pipeline.store.liveness import has_died
from aml_pipeline.tracking.locations import MlflowLocation


def run_marker(home: Home, run_id: str) -> Path:
    return home.state_folder("runs") / f"{run_id}.alive"


def fail_dead_runs(home: Home, instance: dg.DagsterInstance) -> None:
    for marker in home.state_folder("runs").glob("*.alive"):
        if has_died(marker):
            run = instance.get_run_by_id(marker.stem)
            if run and not run.is_finished:
                instance.report_run_failed(run, "Its process was killed. Finished work is kept.")
            marker.unlink(missing_ok=True)


def fail_dead_mlflow_runs(home: Home) -> None:
    if MlflowLocation(home).dead_markers():
        from aml_pipeline.tracking.tracker import open_store

        open_store(home)
