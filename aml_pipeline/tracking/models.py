"""Logs a saved detector as an MLflow model, from code and without pickle."""

import threading
import warnings
from importlib.metadata import version
from pathlib import Path

import mlflow
import mlflow.pyfunc
from mlflow.models import Model, ModelSignature

from aml_pipeline.tracking.tracker import TrackedRun

# This package is left out on purpose: its name on PyPI belongs to someone else.
_REQUIREMENTS = ("mlflow", "numpy", "scipy", "safetensors", "torch", "torch-geometric")
_TREE_REQUIREMENTS = ("lightgbm", "scikit-learn", "skops")
_one_at_a_time = threading.Lock()  # MLflow imports the script, which sets a global


def log_model(
    run: TrackedRun, script: str, saved: Path, signature: ModelSignature | None = None
) -> str:
    """Returns the model's URI. `script` names a file of this folder that sets the model."""
    pins = [f"{name}=={version(name).split('+')[0]}" for name in _REQUIREMENTS + _TREE_REQUIREMENTS]
    with _one_at_a_time, warnings.catch_warnings():
        # An example would put customers' rows into MLflow.
        warnings.filterwarnings("ignore", ".*An input example was not provided")
        return _log(run, script, saved, pins, signature)


def _log(
    run: TrackedRun, script: str, saved: Path, pins: list[str], signature: ModelSignature | None
) -> str:
    mlflow.set_tracking_uri(run.client.tracking_uri)
    mlflow.set_experiment(experiment_id=run.client.get_run(run.id).info.experiment_id)
    return Model.log(
        artifact_path=None,
        name="model",
        flavor=mlflow.pyfunc,
        run_id=run.id,
        python_model=str(Path(__file__).with_name(script)),
        artifacts={"saved": str(saved)},
        pip_requirements=pins,
        signature=signature,
    ).model_uri
