"""An install that cannot be written to, and a user without a home, as in a pod."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import aml_pipeline
from aml_pipeline.caches import provide_cache_folders

PROGRAM = """
import json, os
from pathlib import Path
import aml_pipeline.cases.order, matplotlib
folder = Path(os.environ["XDG_CACHE_HOME"])
print(json.dumps([str(folder), folder.stat().st_mode & 0o777, os.listdir(folder)]))
matplotlib.get_cachedir()
"""


def test_caches_go_to_a_private_folder_that_ends_with_the_process(tmp_path):
    package = shutil.copytree(
        Path(aml_pipeline.__file__).parent,
        tmp_path / "aml_pipeline",
        ignore=shutil.ignore_patterns("__pycache__"),
    )
    # Files stand where the folders would be, since no permission stops root.
    for blocked in (package / "cases" / "__pycache__", tmp_path / "home"):
        blocked.touch()
    (temporary := tmp_path / "tmp").mkdir()
    variables = {"PATH": os.environ["PATH"], "HOME": tmp_path / "home", "TMPDIR": temporary}
    command = [sys.executable, "-c", PROGRAM]
    done = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    folder, permissions, content = json.loads(done.stdout)
    assert (Path(folder).parent, permissions, content) == (temporary, 0o700, ["numba"])
    assert not list(temporary.iterdir())


def test_a_user_id_without_a_name_gets_a_home(monkeypatch):
    monkeypatch.setattr(os, "environ", {})
    monkeypatch.setattr(os, "getuid", lambda: 2**31 - 7)
    provide_cache_folders()
    assert Path.home() == Path("/")
