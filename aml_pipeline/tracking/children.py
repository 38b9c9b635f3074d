"""Many cells as children of one MLflow run, side by side where the executor allows."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from itertools import count
from typing import TYPE_CHECKING, Any

from aml_pipeline.engine.executors import Item, Value
from aml_pipeline.engine.progress import Reporter
from aml_pipeline.engine.run import Run

if TYPE_CHECKING:
    from aml_pipeline.tracking.tracker import TrackedRun


@contextmanager
def parent_run(run: Run, name: str, key: str, tags: Mapping[str, Any]) -> Iterator["TrackedRun"]:
    """The finished run with this key, or a new one."""
    from aml_pipeline.tracking.tracker import Tracker

    tracker = Tracker.of(run)
    found = tracker.find(key)
    with nullcontext(found) if found else tracker.start(name, key, {}, tags) as tracked:
        yield tracked


def track_all(
    run: Run, task: str, items: Sequence[Item], track: Callable[[Item], Value]
) -> list[Value]:
    reporter, done = Reporter(task, run.log), count(1)

    def track_and_count(item: Item) -> Value:
        value = track(item)
        reporter(next(done), len(items), {})
        return value

    return run.side_by_side(track_and_count, items)
