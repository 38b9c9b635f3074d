"""Scores files once they have finished arriving."""

import json
import time
from typing import Any

import dagster as dg

from aml_pipeline.engine.fingerprints import value_digest
from aml_pipeline.model.archive import Archive
from aml_pipeline.orchestration.activity import file_states, is_running
from aml_pipeline.orchestration.names import (
    job_name,
    latest_metadata,
    tags_for_pending,
    upstream_keys,
)
from aml_pipeline.orchestration.recovery import fail_dead_mlflow_runs
from aml_pipeline.settings.clock import SECOND, microseconds
from aml_pipeline.settings.home import Home
from aml_pipeline.settings.pipeline import Settings

_FILES, _CHALLENGER = "aml/files", "aml/challenger"
_LONGEST_WAIT_SECONDS = 3600

Answer = dg.RunRequest | dg.SkipReason


def build_arrival_sensor(
    home: Home, dataset: str, jobs: list, interval: int, is_on: bool
) -> dg.SensorDefinition:
    has_shadow = job_name(dataset, "shadow") in (job.name for job in jobs)
    return dg.SensorDefinition(
        name=f"{dataset}_score_on_arrival",
        jobs=jobs,
        evaluation_fn=lambda context: _evaluate(
            context, home.reread(), dataset, interval, has_shadow
        ),
        minimum_interval_seconds=interval,
        default_status=dg.DefaultSensorStatus.RUNNING if is_on else dg.DefaultSensorStatus.STOPPED,
        description="Reads new files once they stop changing, then scores the periods they touch.",
    )


def _evaluate(
    context: dg.SensorEvaluationContext, home: Home, dataset: str, interval: int, has_shadow: bool
) -> Answer:
    settings, instance = home.settings(dataset), context.instance
    standing = Archive(home, dataset).standing()
    champion, states = standing.champion, file_states(settings, False)
    if not champion or not states:
        return dg.SkipReason("There are no files yet." if champion else "There is no champion yet.")
    # The sensor's own clock decides, since a copy may keep a file's old time stamp.
    files, seen = value_digest(states), json.loads(context.cursor or "{}")
    if seen.get("files") != files:
        context.update_cursor(json.dumps({"files": files, "since": time.time()}))
        return dg.SkipReason("Files have changed. Waiting for them to settle.")
    if time.time() - seen["since"] < microseconds(settings.scoring.settle) / SECOND:
        return dg.SkipReason("Waiting for the files to settle.")
    delivery = _upstream_events(instance, settings) if settings.upstream else files
    if not delivery:
        return dg.SkipReason("Waiting until every upstream asset has been materialised.")
    reading, scoring = job_name(dataset, "arrivals"), job_name(dataset, "scoring")
    if is_running(home, instance, reading) or is_running(home, instance, scoring):
        return dg.SkipReason("A scoring run is in progress.")
    fail_dead_mlflow_runs(home)
    tags = {_FILES: value_digest([delivery, champion, _by_hand(home, dataset, settings)])[:32]}
    if answer := _until_it_succeeds(instance, reading, tags, interval):
        return answer
    if pending := latest_metadata(instance, dataset, "arrivals")["pending"]:
        periods = tags_for_pending(instance, dataset, pending)
        if answer := _until_it_succeeds(instance, scoring, tags, interval, periods):
            return answer
    # The shadow comes last, so that neither its run nor its failure keeps a night waiting.
    if has_shadow and settings.shadow.enabled and standing.challenger:
        shadow, tags = job_name(dataset, "shadow"), tags | {_CHALLENGER: str(standing.challenger)}
        if is_running(home, instance, shadow):
            return dg.SkipReason("The challenger is scoring in the shadow.")
        if answer := _until_it_succeeds(instance, shadow, tags, interval):
            return answer
    return dg.SkipReason("Everything that has arrived is scored.")


def _by_hand(home: Home, dataset: str, settings: Settings) -> list[Any]:
    """What releases or removes rows while the source stays as it is."""
    from aml_pipeline.ledger.shelf import Shelf

    edits = sum(ledger.contents.edits for ledger in Shelf(home, dataset).all())
    return [edits, settings.source, settings.features.exchange_rates]


def _upstream_events(instance: dg.DagsterInstance, settings: Settings) -> list[int] | None:
    """The number of each upstream asset's latest materialisation, once all have one."""
    latest = [
        instance.fetch_materializations(key, limit=1).records for key in upstream_keys(settings)
    ]
    return [records[0].storage_id for records in latest] if all(latest) else None


def _until_it_succeeds(
    instance: dg.DagsterInstance,
    job: str,
    tags: dict[str, str],
    interval: int,
    more_tags: dict[str, str] | None = None,
) -> Answer | None:
    """None once it has. A run key would stay used after a failure, so the runs are looked up."""
    attempts = instance.get_run_records(dg.RunsFilter(job_name=job, tags=tags), limit=20)
    if attempts and attempts[0].dagster_run.is_success:
        return None
    if attempts:
        wait = min(interval * 2 ** len(attempts), _LONGEST_WAIT_SECONDS)
        if time.time() - attempts[0].update_timestamp.timestamp() < wait:
            return dg.SkipReason(f"{job} failed on these files. Trying again {wait} s after that.")
    return dg.RunRequest(job_name=job, tags=tags | (more_tags or {}))
