"""Installs as a stranger would, and works as a user without rights, in a path with spaces."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from aml_pipeline.simulator.bank import simulate_bank
from aml_pipeline_tests.manual import CHECKOUT
from aml_pipeline_tests.servers import UNPRIVILEGED, answers, free_port, process, wait_for

pytestmark = pytest.mark.slow

# Root's own Python may lie where nobody else can read it.
PYTHON = "/usr/bin/python3" if UNPRIVILEGED else sys.executable
PINNED = ("--constraint", CHECKOUT / "constraints.txt")
RELEASED = 1_700_000_000
CLEAN = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}


def call(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **{"env": CLEAN} | options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def folder():
    """Holds a repository of this code, its wheel, and an environment that starts empty."""
    with tempfile.TemporaryDirectory(prefix="aml install ") as name:
        root, clone = Path(name), Path(name) / "clone"
        root.chmod(0o755)
        compiled = shutil.ignore_patterns("__pycache__")
        shutil.copytree(CHECKOUT / "aml_pipeline", clone / "aml_pipeline", ignore=compiled)
        for file in ("pyproject.toml", "README.md", "LICENSE"):
            shutil.copy(CHECKOUT / file, clone)
        author = ("-c", "user.name=test", "-c", "user.email=test@example.com")
        for step in (["init"], ["add", "."], [*author, "commit", "--message=Release"]):
            call("git", *step, cwd=clone)
        call(sys.executable, "-m", "pip", "wheel", "--no-deps", clone, cwd=root)
        call(PYTHON, "-m", "venv", "--without-pip", root / "env")
        if uv := os.environ.get("UV"):  # it links from its cache what pip takes minutes to unpack
            where = ("--python", root / "env" / "bin" / "python")
            call(uv, "pip", "install", *where, *PINNED, next(root.glob("*.whl")))
        (root / "caches").mkdir()
        (root / "caches").chmod(0o777)
        yield root


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_from_install_to_the_ui(folder, origin):
    pip = (sys.executable, "-m", "pip", "--python", folder / "env" / "bin" / "python")
    wanted = (
        next(folder.glob("*.whl")) if origin == "wheel" else f"git+{(folder / 'clone').as_uri()}"
    )
    call(*pip, "uninstall", "--yes", "aml-pipeline")  # its dependencies stay, to save minutes
    call(*pip, "install", "--no-compile", *PINNED, wanted)
    for file in folder.glob("env/lib/*/site-packages/aml_pipeline/**/*.py"):
        os.utime(file, (RELEASED, RELEASED))  # Numba compiles a file with a new date again

    user = folder / f"user of {origin}"
    user.mkdir()
    if UNPRIVILEGED:
        shutil.chown(user, UNPRIVILEGED["user"])
    variables = {"HOME": str(user), "PATH": os.defpath, "OMP_NUM_THREADS": "1"}
    # The first user compiles what is imported and Numba's kernels, and the second finds them.
    variables |= dict.fromkeys(("PYTHONPYCACHEPREFIX", "XDG_CACHE_HOME"), str(folder / "caches"))
    aml, home = folder / "env" / "bin" / "aml", user / "my aml"
    call(aml, "init", home, env=variables, cwd=user, **UNPRIVILEGED)
    at_home = UNPRIVILEGED | {"cwd": home}
    rates = simulate_bank(home / "data", 4000, seed=2)["features.exchange_rates"]
    call(aml, "add", "bank", "data/payments.csv", env=variables, **at_home)
    chosen = [] if origin == "wheel" else ["--set", "detectors=[gbdt]"]
    chosen += ["--set", f"features.exchange_rates={json.dumps(rates)}"]
    run = ("run", "bank", "--preset", "quick", "--json", *chosen)
    answer = json.loads(call(aml, *run, env=variables, **at_home))
    assert answer["champion_version"] == "1"
    assert "Model report: bank" in Path(answer["report"]).read_text()

    ports = [free_port(), free_port()]
    with (home / "aml.yaml").open("a") as file:
        file.write("ui: {{dagster_port: {}, mlflow_port: {}}}\n".format(*ports))
    with process([aml, "ui"], variables, **at_home) as ui:
        wait_for(lambda: all(answers(f"http://127.0.0.1:{port}") for port in ports), "both UIs")
        ui.send_signal(signal.SIGINT)
        assert ui.wait(90) == 0
