"""Runs a job from the command line, as a real run of the home's Dagster instance."""

import json
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import dagster as dg
from filelock import FileLock
from pydantic_core import to_jsonable_python

from aml_pipeline.errors import UserError
from aml_pipeline.orchestration.assets import USER_ERROR
from aml_pipeline.orchestration.build import build_definitions, training_job_name
from aml_pipeline.orchestration.resources import RESOURCE
from aml_pipeline.settings.home import Home
from aml_pipeline.settings.reading import suggest
from aml_pipeline.steps.catalog import catalog


class RunFailedError(Exception):
    """A step failed through no mistake of the user's."""


def dagster_home(home: Home) -> Path:
    """The instance's folder, created if need be. A dagster.yaml that is there is the user's."""
    folder = home.state_folder("dagster")
    with FileLock(folder / "create.lock"):
        if not (folder / "dagster.yaml").exists():
            shutil.copyfile(Path(__file__).with_name("dagster.yaml"), folder / "dagster.yaml")
        dg.DagsterInstance.from_config(str(folder)).dispose()
    return folder


def rebuild_job(settings_file: str, state: str, dataset: str, overrides: str) -> dg.JobDefinition:
    home = Home(Path(settings_file), Path(state))
    definitions = build_definitions(home, [dataset], json.loads(overrides))
    return definitions.resolve_job_def(training_job_name(dataset))


def run_training(
    home: Home, dataset: str, preset: str, overrides: Mapping[str, Any], select: Sequence[str] = ()
) -> dict[str, dict[str, Any]]:
    """Returns the metadata of each asset that was materialised."""
    overrides = to_jsonable_python(overrides)
    known = catalog(home.settings(dataset, preset, overrides))
    names = [name.removeprefix(f"{dataset}/") for name in select]
    for name in names:
        if name not in known:
            raise UserError(f"--select: {dataset} has no asset {name!r}.{suggest(name, known)}")
    arguments: Any = (str(home.settings_file), str(home.state), dataset, json.dumps(overrides))
    job = dg.build_reconstructable_job(__name__, rebuild_job.__name__, arguments)
    config = {
        "resources": {RESOURCE: {"config": {"preset": preset, "set": overrides}}},
        "loggers": {"console": {"config": {"log_level": "CRITICAL"}}},
    }
    selection = [dg.AssetKey([dataset, name]) for name in names] or None
    with (
        dg.DagsterInstance.from_config(str(dagster_home(home))) as instance,
        dg.execute_job(job, instance, run_config=config, asset_selection=selection) as result,
    ):
        _raise_on_failure(result)
        events = result.get_asset_materialization_events()
    made = [event.step_materialization_data.materialization for event in events]
    return {m.asset_key.path[-1]: {k: v.value for k, v in m.metadata.items()} for m in made}


def _raise_on_failure(result: dg.JobExecutionResult) -> None:
    for event in result.get_step_failure_events():
        data = event.step_failure_data
        if data.user_failure_data and USER_ERROR in data.user_failure_data.metadata:
            raise UserError(data.user_failure_data.description)
        if data.error and "Interrupt" in data.error.to_string().partition("\n")[0]:
            raise KeyboardInterrupt
        raise RunFailedError(data.error_display_string)
    if not result.success:
        raise RunFailedError(f"Run {result.run_id} did not finish. Its log is in Dagster.")
