"""Marks the processes that are using a home's outputs, so that none is pruned under them."""

import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from filelock import BaseFileLock, FileLock

from aml_pipeline.engine.liveness import alive, is_alive
from aml_pipeline.settings.home import Home


def markers_lock(home: Home) -> BaseFileLock:
    """Hold it to judge the markers, since one that is being made or removed looks dead."""
    return FileLock(home.state_folder("runs") / "start.lock")


@contextmanager
def at_work(home: Home, run_id: str = "command") -> Iterator[None]:
    """`run_id` is Dagster's, where the work is one of its runs."""
    marker, held = home.state_folder("runs") / f"{run_id}.{uuid.uuid4().hex}.alive", ExitStack()
    with markers_lock(home):
        held.enter_context(alive(marker))
    try:
        yield
    finally:
        with markers_lock(home):
            held.close()


def is_in_use(home: Home) -> bool:
    return any(is_alive(marker) for marker in home.state_folder("runs").glob("*.alive"))
