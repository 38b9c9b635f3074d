"""Mirrors a dataset's recorded models and decisions in MLflow's registry."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

import mlflow
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException

from aml_pipeline.engine.outputs import CorruptOutputError
from aml_pipeline.model.summaries import Decision, ModelRecord
from aml_pipeline.tracking.models import log_model
from aml_pipeline.tracking.signatures import signature_of
from aml_pipeline.tracking.tracker import Tracker

_NUMBER = "aml.model"
_SIGNED = "aml.signed"


def mirror(
    tracker: Tracker,
    name: str,
    models: Sequence[ModelRecord],
    aliases: Mapping[str, int | None],
    decisions: Mapping[int, Decision],
) -> None:
    """Idempotent, so it also repairs what a crash or a lost database left out."""
    client = tracker.client
    if not client.search_registered_models(f"name = '{name}'"):
        client.create_registered_model(name, description=f"Scores raw rows of {name}.")
    found = client.search_model_versions(f"name = '{name}'")
    versions = {int(v.tags[_NUMBER]): v for v in found if _NUMBER in v.tags}
    newest = max(versions, default=0)
    for model in models:
        number = model.summary["number"]
        if number > newest or (number in aliases.values() and number not in versions):
            params = {"recipe": model.summary["recipe"], "threshold": model.summary["threshold"]}
            with tracker.start(
                f"model {number}", model.digest(), params, {"asset": "champion"}
            ) as run:
                run.log_figures({f"test_{k}": v for k, v in model.summary["test"].items()})
                if "about" in model.summary:
                    run.set_tags({"about": model.summary["about"]})
                uri = log_model(run, "champion_model.py", model.path(), signature_of(model))
            tags = {_NUMBER: str(number), "recipe": model.summary["recipe"], _SIGNED: "true"}
            model_id = uri.rpartition("/")[2]
            versions[number] = client.create_model_version(
                name, uri, run.id, tags, model_id=model_id
            )
        elif number in aliases.values() and _SIGNED not in versions[number].tags:
            _sign(client, versions[number], model)
    for number, decision in decisions.items():
        text = "{action} by {by} at {recorded_at}: {reason}".format(**decision)
        if number in versions and versions[number].description != text:
            client.update_model_version(name, versions[number].version, text)
    standing = client.get_registered_model(name).aliases
    for alias, aliased in aliases.items():
        if aliased:
            client.set_registered_model_alias(name, alias, versions[aliased].version)
        elif alias in standing:
            client.delete_registered_model_alias(name, alias)


def _sign(client: mlflow.MlflowClient, version: ModelVersion, model: ModelRecord) -> None:
    """Gives a signature to a version that was registered without one.

    If its files are out of reach, it goes on refusing ids that arrive as numbers.
    """
    with suppress(MlflowException, OSError, CorruptOutputError):
        if version.source and (signature := signature_of(model)):
            mlflow.set_tracking_uri(client.tracking_uri)
            mlflow.models.set_signature(version.source, signature)
        client.set_model_version_tag(version.name, version.version, _SIGNED, "true")
