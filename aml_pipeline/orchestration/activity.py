"""What the automation looks at: the files on disk and the runs in progress."""

import time

import dagster as dg

from aml_pipeline.errors import UserError
from aml_pipeline.orchestration.recovery import fail_dead_runs, has_marker
from aml_pipeline.settings.clock import SECOND, microseconds
from aml_pipeline.settings.home import Home
from aml_pipeline.settings.pipeline import Settings

_WAITING = [dg.DagsterRunStatus.QUEUED, dg.DagsterRunStatus.NOT_STARTED]
_ACTIVE = [dg.DagsterRunStatus.STARTING, dg.DagsterRunStatus.STARTED]
_LONGEST_START_SECONDS = _LONGEST_WAIT_SECONDS = 3600


def file_states(settings: Settings, labels: bool) -> list[tuple[str, int, float]]:
    """Each source file with its size and when it last changed."""
    from aml_pipeline.sources.file_versions import latest_commits
    from aml_pipeline.sources.formats import source_files

    paths = source_files(settings.source, labels)
    # A Delta table can delete rows or add a column without touching any of its files.
    found = {path: path.stat() for path in [*paths, *latest_commits(paths)]}
    return [(str(path), stat.st_size, stat.st_mtime) for path, stat in found.items()]


def wait_for_files(settings: Settings) -> None:
    """Until none has changed for `scoring.settle`. Skipping would lose a whole cron interval."""
    settle, deadline = (
        microseconds(settings.scoring.settle) / SECOND,
        time.time() + _LONGEST_WAIT_SECONDS,
    )
    while time.time() < deadline:
        age = time.time() - max(changed for _, _, changed in file_states(settings, labels=True))
        if not 0 <= age < settle:
            return
        time.sleep(settle - age)
    raise UserError("The source files have kept changing for an hour. Train when they rest.")


def is_running(home: Home, instance: dg.DagsterInstance, job: str) -> bool:
    fail_dead_runs(home, instance)
    records = instance.get_run_records(dg.RunsFilter(job_name=job, statuses=_WAITING + _ACTIVE))
    # A run that was killed before its first step leaves no marker to tell that by.
    return any(
        record.dagster_run.status == dg.DagsterRunStatus.QUEUED
        or has_marker(home, record.dagster_run.run_id)
        or time.time() - record.update_timestamp.timestamp() < _LONGEST_START_SECONDS
        for record in records
    )
