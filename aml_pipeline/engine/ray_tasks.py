"""Runs calls as tasks on a Ray cluster whose workers share the state folder."""

import threading
import time
import uuid
from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_EXCEPTION, CancelledError, ThreadPoolExecutor, wait
from functools import cache
from pathlib import Path
from typing import Any

import ray
from ray import exceptions

from aml_pipeline.engine import ray_cluster
from aml_pipeline.engine.code import package_digest
from aml_pipeline.engine.executors import Executor, Item, Value
from aml_pipeline.engine.relay import Parcel
from aml_pipeline.errors import OutageError, PlacementError, UserError
from aml_pipeline.settings.clock import SECOND, microseconds
from aml_pipeline.settings.compute import ComputeSettings, Work

_POLL_SECONDS = 1
_LOST = (
    exceptions.WorkerCrashedError,
    exceptions.NodeDiedError,
    exceptions.ObjectLostError,
    exceptions.OutOfMemoryError,
)


@cache
def _task(uses_gpu: bool) -> Any:
    # Nested, so that Ray sends it by value and it runs on a worker with any code, or none.
    def run_parcel(code: str, content: bytes, messages: Path) -> tuple[str | None, Any]:
        import socket

        worker = f"The Ray worker on {socket.gethostname()}"
        try:
            from aml_pipeline.engine.code import package_digest
            from aml_pipeline.engine.relay import unpack
        except ImportError as error:
            return f"{worker} cannot import this package ({error}). Install it there.", None
        if package_digest() != code:
            return f"{worker} has other code than this process. Install the same release.", None
        if not messages.exists():
            return f"{worker} cannot see {messages.parent}. Mount the state at that path.", None
        return None, unpack(content, messages)()

    if not uses_gpu:
        return ray.remote(run_parcel)

    # Ray keeps `max_calls` for each function, so the tasks that use a GPU need their own.
    def run_parcel_on_gpu(code: str, content: bytes, messages: Path) -> tuple[str | None, Any]:
        return run_parcel(code, content, messages)

    # A worker that lived on would keep its GPU memory, and stay bound to its first card.
    return ray.remote(max_calls=1)(run_parcel_on_gpu)


class RayWorker(Executor):
    """Within a task, further calls run in place."""

    def __init__(self) -> None:
        super().__init__("ray")

    def place(self) -> dict[str, str]:
        node, gpus = ray.get_runtime_context().get_node_id(), map(str, ray.get_gpu_ids())
        return super().place() | {"ray_node": node, "ray_gpus": ",".join(gpus)}


class RayExecutor(Executor):
    def __init__(self, settings: ComputeSettings, shared_folder: Path) -> None:
        super().__init__()
        self._settings, self._folder = settings, shared_folder
        self._cancelled = threading.Event()

    def each(self, function: Callable[[Item], Value], items: Iterable[Item]) -> list[Value]:
        if threading.current_thread().name.startswith(__name__):
            return super().each(function, items)  # already one of several
        pool = ThreadPoolExecutor(self._settings.ray.parallel, __name__)
        try:
            futures = [pool.submit(function, item) for item in items]
            waiting = set(futures)
            while waiting:
                # Under the signal handler that Polars installs, an endless wait hears no cancel.
                done, waiting = wait(waiting, _POLL_SECONDS, FIRST_EXCEPTION)
                for finished in done:
                    finished.result()
            return [future.result() for future in futures]
        finally:
            # Dagster interrupts only the main thread.
            self._cancelled.set()
            pool.shutdown(cancel_futures=True)
            self._cancelled.clear()

    def call(self, work: Work, function: Callable[[], Value], log: Callable[[str], None]) -> Value:
        ray_cluster.connect(str(self._settings.ray.address))
        attempts = self._settings.ray.retries + 1
        for attempt in range(1, attempts + 1):
            try:
                return self._attempt(work, function)
            except _LOST as error:
                cause = type(error).__name__
                log(f"Ray lost the worker of a {work} task ({cause}), on try {attempt}")
        raise OutageError(
            f"Ray lost the worker of a {work} task {attempts} times ({cause}). If memory ran out, "
            f"raise compute.requests.{work}.memory_gb. Finished work is kept."
        )

    def _attempt(self, work: Work, function: Callable[[], Value]) -> Value:
        wanted = ray_cluster.resources(self._settings.request(work))
        parcel = Parcel(function, self._folder / f"{uuid.uuid4().hex}.jsonl")
        parcel.messages.touch()
        asked = {"num_cpus": wanted["CPU"], "num_gpus": wanted["GPU"], "memory": wanted["memory"]}
        task = _task(wanted["GPU"] > 0).options(name=f"aml {work}", max_retries=0, **asked)
        pending = task.remote(package_digest(), parcel.content, parcel.messages)
        try:
            self._follow(pending, parcel, work, wanted)
            refusal, value = ray.get(pending)
        except exceptions.RayTaskError as error:
            raise error.cause if isinstance(error.cause, UserError) else error from None
        finally:
            # Cancelling a task that has just finished can crash Ray's driver.
            if not ray.wait([pending], timeout=0)[0]:
                ray.cancel(pending, force=True)
            parcel.messages.unlink()
        if refusal:
            raise PlacementError(refusal)
        return value

    def _follow(self, pending: Any, parcel: Parcel, work: Work, wanted: dict[str, float]) -> None:
        """Polls, since a blocking wait hears no cancel and would outlast a missing node."""
        patience, last_fit = microseconds(self._settings.ray.wait) / SECOND, time.monotonic()
        while not ray.wait([pending], timeout=_POLL_SECONDS)[0]:
            if self._cancelled.is_set():
                raise CancelledError
            parcel.replay()
            if ray_cluster.has_fitting_node(wanted):
                last_fit = time.monotonic()
            elif time.monotonic() - last_fit > patience:
                nodes = "; ".join(sorted(set(map(ray_cluster.describe, ray_cluster.offers()))))
                raise PlacementError(
                    f"No Ray node has the {ray_cluster.describe(wanted)} that "
                    f"compute.requests.{work} asks for, after {self._settings.ray.wait}. "
                    f"Its nodes have: {nodes}."
                )
        parcel.replay()
