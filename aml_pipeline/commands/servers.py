"""`aml ui`."""

import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import click

from aml_pipeline.errors import UserError
from aml_pipeline.orchestration.build import build_definitions
from aml_pipeline.orchestration.launch import dagster_home
from aml_pipeline.settings.home import Home
from aml_pipeline.tracking.locations import MlflowLocation
from aml_pipeline.tracking.tracker import open_store

_HOST = "127.0.0.1"
_GRACE_SECONDS = 20


def serve(config: Path | None) -> None:
    home = Home.locate(config)
    build_definitions(home)  # a mistake reads better here than in a server's log
    ports = _ports_to_serve(home)
    if not ports:
        return
    for name, port in ports.items():
        if _is_listening(port):
            raise UserError(
                f"Port {port} is busy. Stop what uses it, or set ui.{name.lower()}_port in "
                f"{home.settings_file}."
            )
    for ending in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)
    logs, environment = home.state_folder("logs"), _environment(home)
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        servers = {
            name: stack.enter_context(_server(command, environment, logs / f"{name.lower()}.log"))
            for name, command in _commands(home).items()
            if name in ports
        }
        starting = dict(ports)
        while True:
            for name, server in servers.items():
                if server.poll() is not None:
                    raise click.ClickException(f"{name} stopped. See {logs / name.lower()}.log.")
                if name in starting and _is_listening(ports[name]):
                    click.echo(f"{name}: http://{_HOST}:{starting.pop(name)}")
            time.sleep(0.3)


def _ports_to_serve(home: Home) -> dict[str, int]:
    """A team's own server is only named: a second Dagster daemon would start runs twice."""
    services, ports = home.services, {}
    for name, own, port in (
        ("Dagster", services.dagster_server, services.ui.dagster_port),
        ("MLflow", services.mlflow_server, services.ui.mlflow_port),
    ):
        if own:
            click.echo(f"{name}: {own}")
        else:
            ports[name] = port
    return ports


def _environment(home: Home) -> dict[str, str]:
    open_store(home)
    return os.environ | {
        "AML_CONFIG": str(home.settings_file),
        "AML_STATE": str(home.state),
        "DAGSTER_HOME": str(dagster_home(home)),
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",  # its workers take over 2 GB
    }


def _commands(home: Home) -> dict[str, list[str]]:
    mlflow, ui = MlflowLocation(home), home.services.ui
    return {
        "Dagster": [
            *("dagster", "dev", "--module-name", "aml_pipeline.definitions"),
            *("--host", _HOST, "--port", str(ui.dagster_port)),
        ],
        "MLflow": [
            *("mlflow", "server", "--workers", "1", "--host", _HOST, "--port", str(ui.mlflow_port)),
            *("--backend-store-uri", mlflow.store_uri, "--no-serve-artifacts"),
            *("--default-artifact-root", mlflow.artifact_uri),
            # The default server adds an assistant that runs commands for any local user.
            *("--gunicorn-opts", "--threads 4 --timeout 300 --no-control-socket"),
        ],
    }


@contextmanager
def _server(
    command: list[str], environment: dict[str, str], log: Path
) -> Iterator[subprocess.Popen]:
    """In a process group of its own, so that its children end with it."""
    with log.open("w") as output:
        server = subprocess.Popen(
            [sys.executable, "-m", *command],
            env=environment,
            cwd=log.parent,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        yield server
    finally:
        with suppress(ProcessLookupError, subprocess.TimeoutExpired, KeyboardInterrupt):
            os.killpg(server.pid, signal.SIGTERM)
            server.wait(_GRACE_SECONDS)
        with suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)


def _is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((_HOST, port)) == 0
