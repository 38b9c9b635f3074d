"""Windows of history: which suit a ledger, and what to call them."""

from dataclasses import dataclass

import numpy as np

from aml_pipeline.settings.clock import DAY, HOUR, MINUTE, SECOND, WEEK

_UNITS = {"day": DAY, "hour": HOUR, "minute": MINUTE, "second": SECOND, "microsecond": 1}
_GRAINS = (4 * WEEK, WEEK, DAY, HOUR, MINUTE, SECOND)
# Longest first. Whole days and weeks hold the same share of nights and weekends wherever they end.
_CHOICES = (
    (DAY, WEEK, 4 * WEEK),
    (DAY, 3 * DAY, 2 * WEEK),
    (DAY, 3 * DAY, WEEK),
    (HOUR, DAY, 3 * DAY),
    (HOUR, 6 * HOUR, DAY),
    (10 * MINUTE, HOUR, 6 * HOUR),
    (MINUTE, 10 * MINUTE, HOUR),
)
_STEPS_ON_A_COARSE_CLOCK = (1, 3, 7)


@dataclass(frozen=True)
class Window:
    """Around a case at time t: later than t - `length`, and up to t + `hindsight` inclusive."""

    length: int
    hindsight: int

    @property
    def span(self) -> int:
        return self.length + self.hindsight

    @property
    def name(self) -> str:
        count, unit = _in_whole_units(self.length)
        return f"{count}{'us' if unit == 'microsecond' else unit[0]}"

    @property
    def words(self) -> str:
        if not self.hindsight:
            return f"in {duration_words(self.length)}"
        before, after = duration_words(self.length), duration_words(self.hindsight)
        return f"from {before} before to {after} after"


def duration_words(length: int) -> str:
    count, unit = _in_whole_units(length)
    return f"{count} {unit}{'' if count == 1 else 's'}"


def _in_whole_units(length: int) -> tuple[int, str]:
    return next((length // size, unit) for unit, size in _UNITS.items() if length % size == 0)


def time_grain(times: np.ndarray) -> int:
    """The step of the clock, from ascending times.

    It follows the median step, as summer time and stray rows would spoil a common divisor.
    """
    steps = np.diff(times)
    if not steps.any():
        return DAY
    usual_step = np.median(steps[steps > 0])
    if usual_step >= WEEK and steps[steps > 0].min() < 6 * DAY:
        return DAY  # a sparse ledger, not a coarse clock
    return next((grain for grain in _GRAINS if grain <= usual_step), SECOND)


def choose_windows(grain: int, span: int) -> tuple[int, int, int]:
    """The longest windows that fit into `span`, so that training sees them full."""
    resolved = [windows for windows in _CHOICES if windows[0] >= grain]
    if not resolved:
        short, medium, long = (steps * grain for steps in _STEPS_ON_A_COARSE_CLOCK)
        return short, medium, long
    return next((windows for windows in resolved if windows[-1] <= span), resolved[-1])
