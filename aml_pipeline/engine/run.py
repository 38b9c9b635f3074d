"""One run of one dataset: its pinned settings and source files, and what it has found so far."""

import json
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from aml_pipeline.engine.devices import resolve_device
from aml_pipeline.engine.executors import Executor, Item, open_executor
from aml_pipeline.engine.fingerprints import value_digest
from aml_pipeline.engine.outputs import Output, Store
from aml_pipeline.engine.relay import Callback
from aml_pipeline.settings.compute import Work
from aml_pipeline.settings.home import Home
from aml_pipeline.settings.pipeline import Settings
from aml_pipeline.settings.sources import SOURCE_TYPES

Value = TypeVar("Value")


class LedgerPin(NamedTuple):
    """The version of a ledger that a run reads."""

    name: str
    version: int
    digest: str


@dataclass(eq=False)
class Run:
    home: Home
    dataset: str
    preset: str
    settings: Settings
    sources: dict[str, str]  # the digest of each file that the data came from
    ledger: LedgerPin | None = None
    log: Callable[[str], None] = lambda message: None
    tags: Mapping[str, str] = field(default_factory=dict)  # for every MLflow run
    usage_log: Path | None = None  # lists the outputs that it uses, for `aml prune`
    outputs: dict[Hashable, Output] = field(default_factory=dict)
    _remembered: dict[Hashable, Any] = field(default_factory=dict)

    def pin(self, path: Path) -> None:
        """Lets steps in other processes see the same settings and files."""
        settings = self.settings.model_dump(mode="json", exclude_unset=True)
        pinned = {"dataset": self.dataset, "preset": self.preset, "sources": self.sources}
        path.write_text(json.dumps(pinned | {"ledger": self.ledger, "settings": settings}))

    @classmethod
    def pinned(cls, home: Home, path: Path) -> "Run":
        pinned = json.loads(path.read_text())
        source = pinned["settings"].pop("source")
        settings = Settings(source=SOURCE_TYPES[source["format"]](**source), **pinned["settings"])
        ledger = LedgerPin(*pinned["ledger"]) if pinned["ledger"] else None
        return cls(home, pinned["dataset"], pinned["preset"], settings, pinned["sources"], ledger)

    def use(self, step: Hashable, output: Output) -> Output:
        self.outputs[step] = output
        if self.usage_log:
            with self.usage_log.open("a") as log:
                log.write(f"{output.folder.relative_to(self.store.root).as_posix()}\n")
        return output

    def remember(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        """Shares work between this run's steps where they share a process."""
        if key not in self._remembered:
            self._remembered[key] = compute()
        return self._remembered[key]

    @cached_property
    def executor(self) -> Executor:
        return open_executor(self.settings.compute, partial(self.home.state_folder, "tasks"))

    def dispatch(
        self, work: Work, function: Callable[..., Value], *arguments: Any, **named: Any
    ) -> Value:
        """Calls `function` where `compute` says. Runs, steps and reporters can be passed."""
        return self.executor.call(work, partial(function, *arguments, **named), self.log)

    def side_by_side(self, function: Callable[[Item], Value], items: Iterable[Item]) -> list[Value]:
        """`function` runs here, but on a cluster what it dispatches for each item overlaps."""
        return self.executor.each(function, items)

    def device(self, work: Work) -> str:
        """Of the machine that calls this."""
        return resolve_device(self.settings.compute.device_for(work))

    def __reduce__(self) -> tuple[Callable[..., "Run"], tuple[Any, ...]]:
        pinned = (self.home, self.dataset, self.preset, self.settings, self.sources, self.ledger)
        return _on_worker, (*pinned, Callback(self.log))

    @property
    def source_digest(self) -> str:
        return value_digest(
            [*self.sources.values(), *([self.ledger.digest] if self.ledger else [])]
        )

    @cached_property
    def store(self) -> Store:
        return Store(self.home.state_folder("outputs") / self.dataset)


def _on_worker(*pinned: Any) -> Run:
    from aml_pipeline.engine.ray_tasks import RayWorker

    run = Run(*pinned)
    run.executor = RayWorker()
    return run
