"""Tells the user how far a long step is, and keeps its curves."""

import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from aml_pipeline.engine.relay import Relayed

_QUIET_SECONDS = 10

Curve = list[tuple[int, Mapping[str, float | None]]]


@dataclass
class Reporter(Relayed):
    """A progress callback. `publish` gets new points, and says whether it took them.

    It is called in the background, so that a slow or absent server never holds up the work.
    """

    task: str
    log: Callable[[str], None]
    publish: Callable[[Curve], bool] | None = None
    curve: Curve = field(default_factory=list)
    _published: int = 0
    _publishing: threading.Thread | None = None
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
        if self.publish and len(self.curve) > self._published and not self._is_publishing():
            self._publishing = threading.Thread(target=self._publish_new_points, daemon=True)
            self._publishing.start()

    def count_published(self) -> int:
        """How many of the curve's first points were taken, once any under way have an answer."""
        while self._is_publishing():
            time.sleep(0.05)  # under Polars' signal handler, an endless wait hears no cancel
        return self._published

    def _is_publishing(self) -> bool:
        return self._publishing is not None and self._publishing.is_alive()

    def _publish_new_points(self) -> None:
        points = self.curve[self._published :]
        if self.publish and self.publish(points):
            self._published += len(points)
