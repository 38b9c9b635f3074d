"""The one factory of Dagster definitions, which the UI, the commands and the tests share."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any

import dagster as dg

from aml_pipeline.orchestration.assets import build_asset
from aml_pipeline.orchestration.resources import RESOURCE, RunSettings
from aml_pipeline.settings.home import Home
from aml_pipeline.steps.catalog import catalog


def training_job_name(dataset: str) -> str:
    return f"{dataset}_training"


def _executor() -> dg.ExecutorDefinition:
    """Steps run one at a time, since each uses every core, and share a process to share imports.

    On macOS, torch and FAISS or LightGBM each bring an OpenMP runtime and can crash together.
    """
    if sys.platform == "darwin":
        return dg.multiprocess_executor.configured({"max_concurrent": 1})
    return dg.in_process_executor


def build_definitions(
    home: Home, datasets: Sequence[str] = (), overrides: Mapping[str, Any] | None = None
) -> dg.Definitions:
    """An asset group and a training job for each named dataset, or for all."""
    assets, jobs = [], []
    for dataset in datasets or home.datasets:
        entries = catalog(home.settings(dataset, overrides=overrides))
        group = [build_asset(home, dataset, entry) for entry in entries.values()]
        assets += group
        description = f"Validates {dataset}, trains its detectors and compares them."
        jobs.append(dg.define_asset_job(training_job_name(dataset), group, description=description))
    resources = {RESOURCE: RunSettings.configure_at_launch()}
    return dg.Definitions(assets, jobs=jobs, resources=resources, executor=_executor())
