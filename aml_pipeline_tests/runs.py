"""Ways to run the product, as its users do."""

import os
import subprocess
import sys

from aml_pipeline.orchestration.launch import run_job, run_scoring, run_training


def environment(home):
    return os.environ | {"AML_CONFIG": str(home.settings_file), "AML_STATE": str(home.state)}


def aml(home, *arguments, **options):
    command = [sys.executable, "-m", "aml_pipeline", *map(str, arguments)]
    return subprocess.run(command, env=environment(home), capture_output=True, text=True, **options)


def train(home, overrides=None, select=(), preset="default"):
    """Each asset's metadata, from a real Dagster run in this process."""
    return run_training(home, next(iter(home.datasets)), preset, overrides or {}, select)


def score_new(home, overrides=None):
    return run_scoring(home, next(iter(home.datasets)), overrides or {})


def rebuilt(made):
    return {
        name for name, data in made.items() if data.get("trained") or data.get("reused") is False
    }


def files_holding(folder, secret):
    files = (path for path in folder.rglob("*") if path.is_file())
    return [path for path in files if secret.encode() in path.read_bytes()]


def study(home, name, overrides=None, preset="default"):
    """The study's metadata, from a real Dagster run in this process."""
    job = f"study_{name}"
    return run_job(home, next(iter(home.datasets)), job, overrides or {}, preset)[job]
