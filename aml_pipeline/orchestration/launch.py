"""Runs a job from the command line, as a real run of the home's Dagster instance."""

import json
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import dagster as dg
from filelock import FileLock
from pydantic_core import to_jsonable_python

from aml_pipeline.admission.start import start_run
from aml_pipeline.catalog import catalog
from aml_pipeline.errors import OutageError, UserError
from aml_pipeline.model.records import DatasetRecords
from aml_pipeline.orchestration.assets import CAUSE, CAUSES
from aml_pipeline.orchestration.build import build_definitions
from aml_pipeline.orchestration.names import job_name, tags_for_pending
from aml_pipeline.orchestration.recovery import fail_dead_runs
from aml_pipeline.orchestration.resources import RESOURCE
from aml_pipeline.orchestration.upstream import missing_upstream
from aml_pipeline.settings.home import Home
from aml_pipeline.settings.reading import suggest

Made = dict[str, dict[str, Any]]  # the metadata of each asset that was materialised


def dagster_home(home: Home) -> Path:
    """The instance's folder, created if need be. A dagster.yaml that is there is the user's."""
    if own := home.services.dagster_home:
        if not (own / "dagster.yaml").is_file():
            raise UserError(f"dagster_home is {own}, which holds no dagster.yaml.")
        return own
    folder = home.state_folder("dagster")
    with FileLock(folder / "create.lock"):
        if not (folder / "created").exists():
            # A process that was killed here leaves databases with half of their tables.
            shutil.rmtree(folder / "history", ignore_errors=True)
            shutil.rmtree(folder / "schedules", ignore_errors=True)
            if not (folder / "dagster.yaml").exists():
                draft = shutil.copyfile(Path(__file__).with_name("dagster.yaml"), folder / "draft")
                draft.replace(folder / "dagster.yaml")
            with dg.DagsterInstance.from_config(str(folder)) as instance:
                (
                    instance.get_runs(limit=1),
                    instance.all_asset_keys(),
                    instance.all_instigator_state(),
                )
            (folder / "created").touch()
    return folder


def open_instance(home: Home) -> dg.DagsterInstance:
    folder = dagster_home(home)
    try:
        instance = dg.DagsterInstance.from_config(str(folder))
        instance.get_runs(limit=1)  # storage connects at its first use
    except Exception as error:
        # A database's error can quote its URL, password and all.
        causes = ", ".join(type(cause).__name__ for cause in (error, error.__cause__) if cause)
        raise OutageError(
            f"Cannot open Dagster's storage ({causes}). Check {folder / 'dagster.yaml'}, the "
            "variables that it names, and that its database runs."
        ) from None
    return instance


def rebuild_job(
    settings_file: str, state: str, dataset: str, job: str, overrides: str
) -> dg.JobDefinition:
    home = Home(Path(settings_file), Path(state))
    definitions = build_definitions(home, [dataset], json.loads(overrides))
    return definitions.resolve_job_def(job_name(dataset, job))


def run_training(
    home: Home, dataset: str, preset: str, overrides: Mapping[str, Any], select: Sequence[str] = ()
) -> Made:
    entries = catalog(home.settings(dataset, preset, overrides)).values()
    known = [entry.name for entry in entries if "training" in entry.jobs]
    names = [name.removeprefix(f"{dataset}/") for name in select]
    for name in names:
        if name not in known:
            raise UserError(f"--select: {dataset} trains no asset {name!r}.{suggest(name, known)}")
    if names:
        names += missing_upstream(start_run(home, dataset, preset, overrides), names)
    return run_job(home, dataset, "training", overrides, preset, names)


def run_scoring(home: Home, dataset: str, overrides: Mapping[str, Any]) -> Made:
    """Scores what is new, as the sensor would."""
    made = run_job(home, dataset, "arrivals", overrides)
    if not made["arrivals"]["pending"]:
        return made
    with open_instance(home) as instance:
        tags = tags_for_pending(instance, dataset, made["arrivals"]["pending"])
    return made | run_job(home, dataset, "scoring", overrides, tags=tags)


def run_shadow(home: Home, dataset: str, overrides: Mapping[str, Any]) -> Made:
    """Has the challenger score what the champion has issued, if there is one in the shadow."""
    is_on = home.settings(dataset, overrides=overrides).shadow.enabled
    if not (is_on and DatasetRecords(home, dataset).standing().challenger):
        return {}
    return run_job(home, dataset, "shadow", overrides)


def run_job(
    home: Home,
    dataset: str,
    job: str,
    overrides: Mapping[str, Any],
    preset: str = "default",
    select: Sequence[str] = (),
    tags: Mapping[str, str] | None = None,
) -> Made:
    overrides = to_jsonable_python(overrides)
    arguments: Any = (str(home.settings_file), str(home.state), dataset, job, json.dumps(overrides))
    pointer = dg.build_reconstructable_job(__name__, rebuild_job.__name__, arguments)
    config = {
        "resources": {RESOURCE: {"config": {"preset": preset, "set": overrides}}},
        "loggers": {"console": {"config": {"log_level": "CRITICAL"}}},
    }
    selection = [dg.AssetKey([dataset, name]) for name in select] or None
    with open_instance(home) as instance:
        fail_dead_runs(home, instance)
        with dg.execute_job(pointer, instance, config, tags, asset_selection=selection) as result:
            _raise_on_failure(result)
            events = result.get_asset_materialization_events()
    made = [event.step_materialization_data.materialization for event in events]
    return {m.asset_key.path[-1]: {k: v.value for k, v in m.metadata.items()} for m in made}


def _raise_on_failure(result: dg.JobExecutionResult) -> None:
    for event in result.get_step_failure_events():
        failure = event.step_failure_data.user_failure_data
        if failure and CAUSE in failure.metadata:
            raise CAUSES[str(failure.metadata[CAUSE].value)](failure.description)
        error = event.step_failure_data.error
        if error and error.cls_name == dg.DagsterExecutionInterruptedError.__name__:
            raise KeyboardInterrupt
        raise OutageError(event.step_failure_data.error_display_string)
    for event in result.all_events:
        if event.is_job_failure and (error := event.job_failure_data.error):
            raise OutageError(f"Run {result.run_id} failed. {error.message}")
    if not result.success:
        raise OutageError(f"Run {result.run_id} did not finish. Its log is in Dagster.")
