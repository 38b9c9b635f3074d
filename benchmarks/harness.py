"""Times ours against a peer. A row is a file in `rows/` that defines `BENCHMARK = Row(...)`.

`prepare`, each side and `check` get a process each, so they are module-level functions. They
import what only they need themselves, or it would count towards the other side's memory.
"""

import time
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median
from tempfile import mkdtemp
from typing import Any, Literal, Protocol

from benchmarks.processes import apart, cpu_seconds, peak_gigabytes

Facts = dict[str, Any]  # must suit JSON


class MismatchError(Exception):
    """The two sides did not do the same work, so their ratio means nothing."""


def require(condition: object, complaint: str) -> None:
    if not condition:
        raise MismatchError(complaint)


@dataclass
class Session:
    """One invocation: what was asked for, and the work that its benchmarks share."""

    scratch: Path
    size: int | None = None
    repeats: int | None = None
    _done: dict[Hashable, Any] = field(default_factory=dict)

    def once(self, function: Callable[..., Any], *arguments: Hashable) -> Any:
        """The result of a call, made in a process of its own the first time that it is asked."""
        if (function, arguments) not in self._done:
            self._done[function, arguments] = apart(function, *arguments)
        return self._done[function, arguments]

    def prepared(self, prepare: Callable[[Path, int], object], size: int) -> Path:
        return self.once(_prepare, prepare, self.scratch, size)

    def trial(self, side: "Side", folder: Path, size: int, repeat: int = 0) -> "Trial":
        return self.once(_try, side, folder, size, repeat)


class Benchmark(Protocol):
    def run(self, session: Session) -> Facts:
        """The figures, among them `ratio`."""

    def describe(self, figures: Facts) -> str: ...


@dataclass
class Trial:
    """One run of one side. Only what happens within `timed()` counts, except for memory."""

    folder: Path  # holds the input, and may take outputs for `check`
    size: int
    repeat: int
    seconds: float = 0
    cpu_seconds: float = 0
    gigabytes: float = 0
    facts: Facts = field(default_factory=dict)

    @contextmanager
    def timed(self) -> Iterator[None]:
        wall, cpu = time.perf_counter(), cpu_seconds()
        yield
        self.seconds += time.perf_counter() - wall
        self.cpu_seconds += cpu_seconds() - cpu


Side = Callable[[Trial], Facts]


@dataclass(frozen=True)
class Row:
    """In each repeat the peer runs first. Rows that name the same function share its run."""

    work: str
    peer_name: str
    target: float
    size: int
    prepare: Callable[[Path, int], object]  # writes the input of that size into the folder
    ours: Side
    peer: Side
    check: Callable[[Path, Facts, Facts], Facts]  # folder, ours, peer; calls `require`
    repeats: int = 3
    peer_repeats: int | None = None  # by default as `repeats`; 1 for a peer that takes minutes
    clock: Literal["seconds", "cpu_seconds"] = "seconds"

    def run(self, session: Session) -> Facts:
        size, repeats = session.size or self.size, session.repeats or self.repeats
        peer_repeats = session.repeats or self.peer_repeats or repeats
        folder = session.prepared(self.prepare, size)
        ours, peer = [], []
        for repeat in range(repeats):
            if repeat < peer_repeats:
                peer.append(session.trial(self.peer, folder, size, repeat))
            ours.append(session.trial(self.ours, folder, size, repeat))
        checked = apart(self.check, folder, ours[-1].facts, peer[-1].facts)
        our_times, peer_times = ([getattr(t, self.clock) for t in side] for side in (ours, peer))
        return {
            "ratio": median(peer_times) / median(our_times),
            "spread": [min(peer_times) / max(our_times), max(peer_times) / min(our_times)],
            "target": self.target,
            "size": size,
            "ours": _summary(ours),
            "peer": _summary(peer),
            "checked": checked,
        }

    def describe(self, figures: Facts) -> str:
        (least, most), unit = figures["spread"], "s" if self.clock == "seconds" else "CPU s"
        lines = [
            f"{self.work}, size {figures['size']:,}",
            f"ratio {figures['ratio']:.2f} ({least:.2f} to {most:.2f}); target {self.target:g}",
        ]
        for name, side in (("ours", figures["ours"]), (self.peer_name, figures["peer"])):
            times = ", ".join(f"{value:.2f}" for value in side[self.clock])
            lines.append(f"{name}: {times} {unit}; peak {side['gigabytes']:.2f} GB")
        checked = (
            f"{name} {value:.4g}" if isinstance(value, float) else f"{name} {value}"
            for name, value in figures["checked"].items()
        )
        return "\n".join([*lines, f"checked: {', '.join(checked)}"])


def _prepare(prepare: Callable[[Path, int], object], scratch: Path, size: int) -> Path:
    folder = Path(mkdtemp(dir=scratch))
    prepare(folder, size)
    return folder


def _try(side: Side, folder: Path, size: int, repeat: int) -> Trial:
    trial = Trial(folder, size, repeat)
    trial.facts = side(trial)
    trial.gigabytes = peak_gigabytes()
    require(trial.seconds, f"{side.__name__} timed nothing")
    return trial


def _summary(trials: list[Trial]) -> Facts:
    return trials[-1].facts | {
        "seconds": [trial.seconds for trial in trials],
        "cpu_seconds": [trial.cpu_seconds for trial in trials],
        "gigabytes": max(trial.gigabytes for trial in trials),
    }
