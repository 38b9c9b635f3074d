"""The connection to an existing Ray cluster, and what its nodes offer."""

import logging
import socket
import threading
from collections.abc import Mapping
from functools import cache
from urllib.parse import urlsplit

import ray

from aml_pipeline.errors import OutageError
from aml_pipeline.settings.compute import Request

_CONNECT_SECONDS = 10
_GIGABYTE = 10**9
_connecting = threading.Lock()


def connect(address: str) -> None:
    with _connecting:
        _connect_once(address)


@cache
def _connect_once(address: str) -> None:
    head = urlsplit(address if "://" in address else f"//{address}")
    try:
        # Ray itself would try for many minutes.
        socket.create_connection((head.hostname, head.port), _CONNECT_SECONDS).close()
        _join(address)
    except Exception as error:
        raise OutageError(
            f"Cannot join the Ray cluster at {address}: {error}. Check compute.ray.address, that "
            "the cluster runs, and RAY_AUTH_TOKEN."
        ) from error


def _join(address: str, tries: int = 4) -> None:
    """The process that a head starts for each `ray://` client sometimes fails to come up."""
    try:
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    except ConnectionAbortedError:
        if tries == 1:
            raise
        ray.shutdown()
        _join(address, tries - 1)


def resources(request: Request) -> dict[str, float]:
    """By Ray's names."""
    return {"CPU": request.cpus, "GPU": request.gpus or 0, "memory": request.memory_gb * _GIGABYTE}


def offers() -> list[dict[str, float]]:
    return [node["Resources"] for node in ray.nodes() if node["Alive"]]


def has_fitting_node(wanted: Mapping[str, float]) -> bool:
    """Whether busy or not: a busy node is worth waiting for."""
    return any(all(node.get(k, 0) >= v for k, v in wanted.items()) for node in offers())


def describe(amounts: Mapping[str, float]) -> str:
    cpus, gpus, memory = (amounts.get(name, 0) for name in ("CPU", "GPU", "memory"))
    return f"{cpus:g} CPUs, {gpus:g} GPUs and {memory / _GIGABYTE:.1f} GB"
