"""The one factory of Dagster definitions, which the UI, the commands and the tests share."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

import dagster as dg

from aml_pipeline.catalog import catalog
from aml_pipeline.orchestration.arrival_sensor import build_arrival_sensor
from aml_pipeline.orchestration.assets import build_asset
from aml_pipeline.orchestration.io_manager import IO_MANAGER, PublishedTables
from aml_pipeline.orchestration.names import DATASET, job_name, step_name
from aml_pipeline.orchestration.placement import build_executor
from aml_pipeline.orchestration.recovery import WATCH, build_watch
from aml_pipeline.orchestration.resources import RESOURCE, RunSettings
from aml_pipeline.orchestration.retraining import build_drift_sensor, build_schedule
from aml_pipeline.orchestration.studies import build_study_jobs
from aml_pipeline.orchestration.webhook import build_webhook_sensor
from aml_pipeline.settings.clock import SECOND, microseconds
from aml_pipeline.settings.compute import ComputeSettings
from aml_pipeline.settings.home import Home
from aml_pipeline.settings.pipeline import Settings

_JOBS = {
    "training": "Validates {}, trains and compares its detectors, and judges the best.",
    "arrivals": "Admits the new rows of {}, and adds their periods as partitions.",
    "scoring": "Scores periods of {} with the champion, raises alerts and measures drift.",
    "shadow": "Scores the issued periods of {} with the challenger, and raises nothing.",
}


def build_definitions(
    home: Home, datasets: Sequence[str] = (), overrides: Mapping[str, Any] | None = None
) -> dg.Definitions:
    """The assets, jobs and automation of each named dataset, or of all, to merge with others.

    A dataset that has a blank is left out with a warning, unless it is named.
    """
    if not datasets:
        for message in home.unfinished.values():
            logging.getLogger(__name__).warning("A dataset is left out. %s", message)
    home = home.without_unfinished()
    interval = microseconds(home.services.sensor_interval) // SECOND
    chosen = {name: home.settings(name, overrides=overrides) for name in datasets or home.datasets}
    dataset_by_step = {
        step_name(dataset, asset): dataset
        for dataset, settings in chosen.items()
        for asset in catalog(settings)
    }
    webhook = build_webhook_sensor(home, interval, dataset_by_step)
    shared = dg.Definitions(
        resources={
            RESOURCE: RunSettings.configure_at_launch(),
            WATCH: build_watch(home),
            IO_MANAGER: PublishedTables(home),
        },
        sensors=[webhook] if home.services.webhook else [],
    )
    own = (_dataset(home, dataset, settings, interval) for dataset, settings in chosen.items())
    return dg.Definitions.merge(shared, *own)


def build_code_location(home: Home) -> dg.Definitions:
    """Also names the one executor that selections in the asset graph have."""
    computes = (home.settings(name).compute for name in home.without_unfinished().datasets)
    in_pods = next((own for own in computes if own.executor == "kubernetes"), ComputeSettings())
    executor = dg.Definitions(executor=build_executor(home, in_pods))
    return dg.Definitions.merge(build_definitions(home), executor)


def _dataset(home: Home, dataset: str, settings: Settings, interval: int) -> dg.Definitions:
    entries = catalog(settings).values()
    assets = {entry.name: build_asset(home, dataset, settings, entry) for entry in entries}
    jobs = [
        dg.define_asset_job(
            job_name(dataset, job),
            [assets[entry.name] for entry in entries if job in entry.jobs],
            description=description.format(dataset),
            tags={DATASET: dataset},
            executor_def=build_executor(home, settings.compute),
        )
        for job, description in _JOBS.items()
        if any(job in entry.jobs for entry in entries)
    ]
    sensors = [build_arrival_sensor(home, dataset, jobs[1:], interval, settings.scores_on_arrival)]
    sensors += [build_drift_sensor(home, dataset, interval)] if settings.drift.retrain else []
    can_retrain = settings.split.protocol == "temporal"
    schedules = [build_schedule(home, dataset, settings.schedule)] if can_retrain else []
    studies = build_study_jobs(home, dataset, settings)
    return dg.Definitions(assets.values(), schedules, sensors, [*jobs, *studies])
