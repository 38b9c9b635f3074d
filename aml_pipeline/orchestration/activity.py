"""What the automation looks at: the source files and the runs in progress."""

import time
from pathlib import Path

import dagster as dg

from aml_pipeline.errors import UserError
from aml_pipeline.orchestration.recovery import fail_dead_runs, has_marker
from aml_pipeline.settings.clock import SECOND, microseconds
from aml_pipeline.settings.home import Home
from aml_pipeline.settings.pipeline import Settings
from aml_pipeline.settings.remotes import Bucket
from aml_pipeline.settings.sources import Source

_WAITING = [dg.DagsterRunStatus.QUEUED, dg.DagsterRunStatus.NOT_STARTED]
_ACTIVE = [dg.DagsterRunStatus.STARTING, dg.DagsterRunStatus.STARTED]
_LONGEST_START_SECONDS = _LONGEST_WAIT_SECONDS = 3600


def file_states(
    settings: Settings, labels: bool, queries: bool = True
) -> list[tuple[str, int, float]]:
    """Each source file or object with its size and when it last changed, and each query's count."""
    from aml_pipeline.sources.file_versions import latest_commits
    from aml_pipeline.sources.remote_states import object_states, query_state

    source = settings.source
    paths = _local_files(source, labels)
    # A Delta table can delete rows or add a column without touching any of its files.
    found = {path: path.stat() for path in [*paths, *latest_commits(paths)]}
    states = [(str(path), stat.st_size, stat.st_mtime) for path, stat in found.items()]
    for table in source.tables(labels):
        if isinstance(table.remote, Bucket):
            states += object_states(table.remote, source.apart_from(table))
        elif table.sql and queries:
            states.append(query_state(table.sql))
    return states


def _local_files(source: Source, labels: bool) -> list[Path]:
    from aml_pipeline.sources.files import find_paths, listed_files
    from aml_pipeline.sources.formats import source_files

    tables = source.tables(labels)
    if not any(table.remote for table in tables):
        return source_files(source, labels)
    paths = []
    for table in tables:
        if not table.remote:
            apart = listed_files(source.apart_from(table))
            paths += find_paths(table.path, but=apart, required=False)
    return paths


def wait_for_files(settings: Settings) -> None:
    """Until none has changed for `scoring.settle`. Skipping would lose a whole cron interval."""
    settle, deadline = (
        microseconds(settings.scoring.settle) / SECOND,
        time.time() + _LONGEST_WAIT_SECONDS,
    )
    while time.time() < deadline:
        # A query is never half written, so there is nothing to wait for.
        states = file_states(settings, labels=True, queries=False)
        age = time.time() - max((changed for _, _, changed in states), default=0)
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
