"""Ends the runs whose process was killed, which would show as running and keep their pool slot."""

import threading
from collections.abc import Iterator

import dagster as dg

from aml_pipeline.engine.activity import at_work, markers_lock
from aml_pipeline.engine.liveness import has_died
from aml_pipeline.settings.home import Home
from aml_pipeline.tracking.locations import MlflowLocation

WATCH = "aml_watch"
_WATCH_SECONDS = 5


def has_marker(home: Home, run_id: str) -> bool:
    return any(home.state_folder("runs").glob(f"{run_id}.*.alive"))


def fail_dead_runs(home: Home, instance: dg.DagsterInstance) -> None:
    with markers_lock(home):
        for marker in filter(has_died, home.state_folder("runs").glob("*.alive")):
            run = instance.get_run_by_id(marker.name.partition(".")[0])
            if run and not run.is_finished:
                instance.report_run_failed(run, "Its process was killed. Finished work is kept.")
            if run:
                instance.event_log_storage.free_concurrency_slots_for_run(run.run_id)
            marker.unlink(missing_ok=True)


def build_watch(home: Home) -> dg.ResourceDefinition:
    @dg.resource(description="Marks this process as alive, and frees the slots of dead runs.")
    def watch(context: dg.InitResourceContext) -> Iterator[None]:
        instance, done = context.instance, threading.Event()
        assert instance
        assert context.run

        # `aml run` has no daemon, and the run that holds the pool may die while this one waits.
        def keep_watch() -> None:
            while not done.wait(_WATCH_SECONDS):
                fail_dead_runs(home, instance)

        watcher = threading.Thread(target=keep_watch, daemon=True)
        with at_work(home, context.run.run_id):
            watcher.start()
            try:
                yield None
            finally:
                done.set()
                watcher.join()

    return watch


def fail_dead_mlflow_runs(home: Home) -> None:
    if MlflowLocation(home).dead_markers():
        from aml_pipeline.tracking.tracker import open_store

        open_store(home)
