"""Ways to run the product, as its users do."""

import gc
import io
import os
import subprocess
import sys
from contextlib import chdir, redirect_stderr, redirect_stdout
from unittest.mock import patch

import pytest

from aml_pipeline.cli import main
from aml_pipeline.orchestration.launch import run_job, run_scoring, run_training
from aml_pipeline_tests.forks import forked


def environment(home):
    return os.environ | {"AML_CONFIG": str(home.settings_file), "AML_STATE": str(home.state)}


def aml(home, *arguments, check=False, timeout=None, cwd="."):
    """The command's status and output. With a `timeout` it has a process of its own."""
    if timeout:
        with aml_process(home, *arguments, cwd=cwd) as started:
            done = started.finish(timeout)
    else:
        done = _aml_in_this_process(home, ["aml", *map(str, arguments)], cwd)
    assert done.returncode == 0 or not check, done.stderr
    return done


def aml_process(home, *arguments, **options):
    """The command in a process of its own, for signals and for all that libraries print."""
    return forked("aml_pipeline", arguments, environment(home), **options)


def _aml_in_this_process(home, command, cwd):
    with (
        patch.dict(os.environ, environment(home)),
        patch.object(sys, "argv", command),
        patch.object(gc, "freeze"),  # this process goes on, and must free its garbage
        chdir(cwd),
        redirect_stdout(io.StringIO()) as out,
        redirect_stderr(io.StringIO()) as errors,
        pytest.raises(SystemExit) as ending,
    ):
        main()
    status = ending.value.code
    return subprocess.CompletedProcess(command, status, out.getvalue(), errors.getvalue())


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
