"""A real Ray cluster in a network namespace of its own, since Ray listens on every interface."""

import os
import shutil
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import psutil

from aml_pipeline_tests.forks import forked
from aml_pipeline_tests.networks import private_network
from aml_pipeline_tests.servers import kill, process, wait_for

ADDRESS = "127.0.0.1:6379"
TOKEN = "a-token-that-must-not-leak"


@dataclass
class Cluster:
    enter: list[str]
    environment: dict[str, str]
    folder: Path
    stack: ExitStack
    head: int | None = None  # its process id

    def start(self, command, environment=None, **options):
        variables = self.environment | (environment or {})
        return process([*self.enter, *command], variables, cwd=self.folder, **options)

    def fork(self, module, arguments, environment):
        variables = self.environment | environment
        return forked(module, arguments, variables, self.folder, network_of=self.head)

    def add_node(self, name, *options):
        """Its workers know their node by AML_TEST_NODE."""
        ray = [sys.executable, "-m", "ray.scripts.scripts", "start", "--block", *options]
        sizes = ["--object-store-memory=100000000", "--memory=8000000000"]
        log = self.stack.enter_context((self.folder / f"{name}.log").open("w"))
        node = self.start([*ray, *sizes], {"AML_TEST_NODE": name}, stdout=log, stderr=log)
        started = self.stack.enter_context(node)
        self.stack.callback(kill, started)  # an orderly end takes half a minute

        def is_up():
            text = (self.folder / f"{name}.log").read_text()
            assert started.poll() is None, text
            return "Ray runtime started" in text

        wait_for(is_up, f"the {name} node")
        return started

    def add_worker(self, name, cpus, gpus):
        return self.add_node(
            name, f"--address={ADDRESS}", f"--num-cpus={cpus}", f"--num-gpus={gpus}"
        )

    def tasks(self, node):
        """The process ids of the workers on a node that are inside one of our tasks."""
        found = []
        for candidate in psutil.process_iter(["cmdline", "environ"]):
            variables = candidate.info["environ"] or {}
            is_ours = variables.get("HOME") == str(self.folder)
            is_busy = " ".join(candidate.info["cmdline"] or []).startswith("ray::aml")
            if is_ours and is_busy and variables.get("AML_TEST_NODE") == node:
                found.append(candidate.pid)
        return found


@contextmanager
def ray_cluster():
    """A head that takes no task, with token authentication."""
    folder = Path(tempfile.mkdtemp())  # short, since a socket's path is limited
    (folder / "ray_bootstrap_config.yaml").write_text("{}")  # or the head probes cloud metadata
    environment = os.environ | {
        "HOME": str(folder),
        "RAY_TMPDIR": str(folder),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_AUTH_MODE": "token",
        "RAY_AUTH_TOKEN": TOKEN,
        "RAY_enable_worker_prestart": "0",
        "RAY_worker_niceness": "0",  # or other tests starve the workers
        "RAY_health_check_period_ms": "1000",
        "SPT_NOENV": "1",  # a worker's new title would overwrite its environment
        "OMP_NUM_THREADS": "1",
    }
    with ExitStack() as stack:
        stack.callback(shutil.rmtree, folder, ignore_errors=True)
        cluster = Cluster(stack.enter_context(private_network()), environment, folder, stack)
        head = ("--head", "--num-cpus=0", "--include-dashboard=false")
        cluster.head = cluster.add_node("head", *head, "--ray-client-server-port=10001").pid
        yield cluster
