"""Tells the user how far a long step is, and keeps its curves."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from aml_pipeline.compute.relay import Relayed

_QUIET_SECONDS = 10

Curve = list[tuple[int, Mapping[str, float | None]]]


@dataclass
class Reporter(Relayed):
    """A progress callback. `publish` gets new points, and says whether it took them."""

    task: str
    log: Callable[[str], None]
    publish: Callable[[Curve], bool] = lambda points: True
    curve: Curve = field(default_factory=list)
    published: int = 0
    _started: float = field(default_factory=time.monotonic)
    _spoke: float = field(default_factory=time.monotonic)

    def __call__(self, done: int, total: int, figures: Mapping[str, float]) -> None:
        if figures:
            if self.curve and done <= self.curve[-1][0]:
                return  # a retried task repeats what it had done since its checkpoint
            self.curve.append((done, dict(figures)))
        now = time.monotonic()
        if now - self._spoke < _QUIET_SECONDS:
            return
        self._spoke = now
        left = round((now - self._started) * (total - done) / done)
        shown = "".join(f", {name.replace('_', ' ')} {v:.3g}" for name, v in figures.items())
        self.log(
            f"{self.task}: {done:,} of {total:,}{shown}; up to {left // 60}:{left % 60:02} left"
        )
        if points := self.curve[self.published :]:
            self.published += len(points) * self.publish(points)
