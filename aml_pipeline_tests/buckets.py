"""A real S3 server in a private network. A client runs only in there, with explicit keys."""

import functools
import importlib
import os
import pickle
import shutil
import sys
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest

from aml_pipeline_tests.forks import forked
from aml_pipeline_tests.networks import private_network
from aml_pipeline_tests.servers import process, wait_for

PORT = 9000
KEY, SECRET = "aml-tests", "a-secret-key-that-must-not-leak"
# Debian 12's rclone cannot serve S3, so .ci/run installs conda-forge's here.
INSTALLED = "/opt/aml-s3/bin"


@dataclass
class S3:
    folder: Path
    pid: int

    @property
    def variables(self):
        return {
            "AWS_ACCESS_KEY_ID": KEY,
            "AWS_SECRET_ACCESS_KEY": SECRET,
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{PORT}",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "AWS_MAX_ATTEMPTS": "1",
            "no_proxy": "127.0.0.1",
        }

    def bucket(self, name):
        """A new bucket, as the folder that the server serves. Files written there are objects."""
        (self.folder / name).mkdir()
        return self.folder / name

    def call(self, function, *arguments, **named):
        """The result of a module's function, from a process that can reach the server."""
        own = {name: value for name, value in os.environ.items() if not name.startswith("AWS_")}
        with tempfile.NamedTemporaryFile() as file:
            note = Path(file.name)
            call = (function.__module__, function.__name__, arguments, named)
            note.write_bytes(pickle.dumps(call))
            with forked(__name__, [note], own | self.variables, network_of=self.pid) as fork:
                done = fork.finish()
            assert done.returncode == 0, done.stderr
            return pickle.loads(note.read_bytes())


def beside_s3(test):
    """Runs a test that takes the fixture `s3` within the server's network. Its fixtures pickle."""

    @functools.wraps(test)
    def run(**fixtures):
        fixtures["s3"].call(test, **fixtures)

    return run


@contextmanager
def s3_server(folder):
    rclone = shutil.which("rclone", path=os.environ.get("AML_TEST_RCLONE", INSTALLED))
    if not rclone:
        pytest.skip(f"needs rclone 1.65 or later in {INSTALLED}, or in the folder AML_TEST_RCLONE")
    objects, log = folder / "objects", folder / "rclone.log"
    objects.mkdir()
    log.touch()
    serve = [rclone, "serve", "s3", objects, f"--addr=127.0.0.1:{PORT}", f"--log-file={log}"]
    options = [f"--auth-key={KEY},{SECRET}", "--dir-cache-time=0", f"--config={os.devnull}"]
    with private_network() as enter, process([*enter, *serve, *options], os.environ) as server:
        wait_for(lambda: "Starting s3 server" in log.read_text(), "rclone", 30, every=0.05)
        yield S3(objects, server.pid)


def _answer(note):
    module, name, arguments, named = pickle.loads(note.read_bytes())
    function = getattr(importlib.import_module(module), name)
    result = getattr(function, "__wrapped__", function)(*arguments, **named)
    note.write_bytes(pickle.dumps(result))


if __name__ == "__main__":
    _answer(Path(sys.argv[1]))
