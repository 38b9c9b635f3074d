"""Where a call runs. The function is the same in every place."""

import socket
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TypeVar

from aml_pipeline.errors import PlacementError
from aml_pipeline.settings.compute import ComputeSettings, Work

Item = TypeVar("Item")
Value = TypeVar("Value")


class Executor:
    """Runs calls in this process, one after another."""

    def __init__(self, name: str = "local") -> None:
        self._name = name

    def call(self, work: Work, function: Callable[[], Value], log: Callable[[str], None]) -> Value:
        return function()

    def each(self, function: Callable[[Item], Value], items: Iterable[Item]) -> list[Value]:
        """`function` itself runs here. The calls that it makes may overlap."""
        return [function(item) for item in items]

    def place(self) -> dict[str, str]:
        """Where this process is, for MLflow."""
        return {"executor": self._name, "host": socket.gethostname()}


def open_executor(settings: ComputeSettings, shared_folder: Callable[[], Path]) -> Executor:
    if settings.executor != "ray":
        return Executor(settings.executor)  # under Kubernetes, this process is the step's pod
    try:
        from aml_pipeline.engine.ray_tasks import RayExecutor
    except ModuleNotFoundError as error:
        raise PlacementError(
            'compute.executor is ray, but Ray is missing. In a clone, run: pip install ".[ray]"'
        ) from error
    return RayExecutor(settings, shared_folder())
