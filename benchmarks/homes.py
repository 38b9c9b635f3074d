"""A home with one dataset, and the `aml` command run on it as a user would."""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

import yaml

DATASET = "timed"


def write_home(folder: Path, entry: dict[str, Any]) -> None:
    (folder / "aml.yaml").write_text(yaml.safe_dump({"datasets": {DATASET: entry}}))


def write_bank_home(folder: Path, payments: int) -> None:
    from benchmarks.inputs import bank

    write_home(folder, bank(folder, payments) | {"detectors": ["gbdt"]})


def environment(folder: Path, state: str = ".aml") -> dict[str, str]:
    return os.environ | {"AML_CONFIG": str(folder / "aml.yaml"), "AML_STATE": str(folder / state)}


def aml(folder: Path, *arguments: object, state: str = ".aml") -> str:
    """Its standard output. Progress goes to standard error."""
    command = [sys.executable, "-m", "aml_pipeline", *map(str, arguments)]
    return subprocess.check_output(command, env=environment(folder, state), text=True)


def aml_run(folder: Path, state: str = ".aml") -> dict[str, Any]:
    """The selected model's test figures, the file of its predictions, and the champion."""
    answer = json.loads(aml(folder, "run", DATASET, "--json", state=state))
    selected = next(result for result in answer["results"] if result["selected"])
    found = {name: selected[name] for name in ("test", "predictions")}
    return found | {"champion": answer["champion_version"]}
