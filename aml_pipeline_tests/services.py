"""A team's real servers, on loopback and with passwords."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest

from aml_pipeline_tests.forks import forked
from aml_pipeline_tests.servers import UNPRIVILEGED, answers, free_port, process, wait_for


@dataclass
class Postgres:
    programs: Path
    port: int
    password: str

    def url(self, database):
        return f"postgresql://aml:{self.password}@127.0.0.1:{self.port}/{database}"

    def query(self, database, sql):
        command = [self.programs / "psql", self.url(database), "-Atc", sql]
        return subprocess.check_output(command, text=True).strip()

    def dump(self, database):
        return subprocess.check_output([self.programs / "pg_dump", self.url(database)], text=True)


@contextmanager
def postgres(password, databases):
    programs = max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if not programs:
        pytest.skip("needs Debian's postgresql")
    server = Postgres(programs.parent, free_port(), password)
    with tempfile.TemporaryDirectory() as name:
        folder, options = Path(name), UNPRIVILEGED | {"cwd": name}
        if UNPRIVILEGED:
            shutil.chown(folder, UNPRIVILEGED["user"])
        (folder / "password").write_text(password)
        create = [
            "data",
            "--username=aml",
            "--pwfile=password",
            "--auth=scram-sha-256",
            "--no-sync",
        ]
        subprocess.run([programs, *create], check=True, stdout=subprocess.DEVNULL, **options)
        serve = ["-D", "data", "-h", "127.0.0.1", "-p", server.port, "-k", folder, "-F"]
        with process([server.programs / "postgres", *serve], os.environ, **options):
            ready = [server.programs / "pg_isready", "-qh", "127.0.0.1", "-p", str(server.port)]
            wait_for(lambda: not subprocess.call(ready), "PostgreSQL")
            for database in databases:
                server.query("postgres", f"create database {database}")
            yield server


@contextmanager
def mlflow_server(folder, store_url, password):
    """Yields its URL. It holds the artifacts, and lets only `admin` in."""
    folder.mkdir()
    (folder / "auth.ini").write_text(
        "[mlflow]\ndefault_permission = READ\ndatabase_uri = sqlite:///auth.db\n"
        "admin_username = admin\nauth_cache_ttl_seconds = 600\n"
    )
    variables = os.environ | {
        "MLFLOW_AUTH_CONFIG_PATH": "auth.ini",
        "MLFLOW_AUTH_ADMIN_PASSWORD": password,
        "MLFLOW_FLASK_SERVER_SECRET_KEY": "for tests",
        "MLFLOW_BACKEND_STORE_URI": store_url,
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    }
    port = free_port()
    command = ["server", "--app-name", "basic-auth", "--workers", 1]
    with forked("mlflow", [*command, "--host", "127.0.0.1", "--port", port], variables, folder):
        wait_for(lambda: answers(f"http://127.0.0.1:{port}/health"), "MLflow")
        yield f"http://127.0.0.1:{port}"
