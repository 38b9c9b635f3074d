"""The names of a dataset's jobs and partitions, and how to ask for a stretch of periods."""

import dagster as dg

from aml_pipeline.settings.pipeline import Settings

ONLY_PENDING = "aml/only_pending"
UNATTENDED = "aml/unattended"
DATASET = "aml/dataset"


def job_name(dataset: str, job: str) -> str:
    return f"{dataset}_{job}"


def step_name(dataset: str, asset: str) -> str:
    return f"{dataset}__{asset}"


def upstream_keys(settings: Settings) -> list[dg.AssetKey]:
    return [dg.AssetKey.from_user_string(name) for name in settings.upstream]


def periods_of(dataset: str) -> dg.DynamicPartitionsDefinition:
    """Dynamic, since a dataset's periods follow from its rows, and may be plain numbers."""
    return dg.DynamicPartitionsDefinition(name=f"{dataset}_periods")


def latest_metadata(instance: dg.DagsterInstance, dataset: str, asset: str) -> dict:
    event = instance.get_latest_materialization_event(dg.AssetKey([dataset, asset]))
    made = event and event.asset_materialization
    return {name: value.value for name, value in made.metadata.items()} if made else {}


def tags_for_pending(
    instance: dg.DagsterInstance, dataset: str, pending: list[str]
) -> dict[str, str]:
    """One run over the range that covers `pending`, so that they share one look-back."""
    wanted = set(pending)
    known = [key for key in instance.get_dynamic_partitions(f"{dataset}_periods") if key in wanted]
    return {
        "dagster/asset_partition_range_start": known[0],
        "dagster/asset_partition_range_end": known[-1],
        ONLY_PENDING: "true",
    }
