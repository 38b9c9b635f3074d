"""The temporal protocol's windows. They follow from times, never from what labels say."""

from dataclasses import dataclass

import numpy as np

from aml_pipeline.cases.build import CaseRecipe
from aml_pipeline.errors import UserError
from aml_pipeline.settings.clock import DAY, microseconds
from aml_pipeline.settings.pipeline import Settings

_ELLIPTIC_STEPS, _ELLIPTIC_VALIDATION, _ELLIPTIC_TEST = 49, 28, 35


@dataclass(frozen=True)
class Windows:
    """Each window includes its start and excludes its end."""

    validation_from: int
    test_from: int
    hindsight: int

    @property
    def visible_until(self) -> int:
        """Cases before this may shape a model: not even their hindsight reaches the test."""
        return self.test_from - self.hindsight

    def parts(self, time: np.ndarray) -> np.ndarray:
        """0 for train, 1 for validation and 2 for test."""
        return np.searchsorted([self.validation_from, self.test_from], time, "right").astype(
            np.int8
        )

    def clear_of_next_window(self, time: np.ndarray) -> np.ndarray:
        return self.parts(time) == self.parts(time + self.hindsight)


def choose_windows(
    mature_times: np.ndarray, delay: int, recipe: CaseRecipe, settings: Settings
) -> Windows:
    """`mature_times` are those of the cases that are older than `delay`, ascending."""
    if not len(mature_times):
        raise UserError(
            f"No case is older than label_delay ({settings.label_delay}), so none has a mature "
            "label. Add older data, or set split.as_of to when the labels were exported."
        )
    if mature_times[0] == mature_times[-1]:
        raise UserError(
            "The temporal protocol needs cases at several times, and these all share one. "
            "Set split.protocol to random, or give the data its times (for accounts, map "
            "labels.active_from and labels.active_to)."
        )
    clock = recipe.clock
    split, period = settings.split, microseconds(settings.period)
    hindsight = microseconds(settings.hindsight)
    gap = max(hindsight, delay)
    published = settings.source.format == "elliptic" and mature_times[-1] == _ELLIPTIC_STEPS * DAY
    if split.test_from is not None:
        test_from = recipe.read_time(split.test_from, "split.test_from")
    else:
        test_from = _ELLIPTIC_TEST * DAY if published else _cut(mature_times, 0.8, period)
    if split.validation_from is not None:
        validation_from = recipe.read_time(split.validation_from, "split.validation_from")
    elif published and split.test_from is None:
        validation_from = _ELLIPTIC_VALIDATION * DAY
    else:
        past = mature_times[mature_times < test_from - gap]
        validation_from = (
            _cut(past, 0.75, period) if len(past) and past[0] < past[-1] else test_from
        )
    if periods := recipe.periods:
        # An account's time is its period's end, but its payments lie all through the period.
        validation_from, test_from = periods.span(validation_from)[0], periods.span(test_from)[0]
    if not mature_times[0] < validation_from <= test_from <= mature_times[-1]:
        first, last = clock.write(int(mature_times[0])), clock.write(int(mature_times[-1]))
        raise UserError(
            f"Cases with mature labels run from {first} to {last}. Put split.validation_from "
            f"({clock.write(validation_from)}) and then split.test_from ({clock.write(test_from)}) "
            "after the first and no later than the last."
        )
    return Windows(validation_from, test_from, hindsight)


def _cut(times: np.ndarray, share: float, period: int) -> int:
    """The time that `share` of the cases precede: a period's start, given enough periods."""
    second_time = times[np.searchsorted(times, times[0], "right")]
    cut = int(max(times[int(share * len(times))], second_time))
    start = cut // period * period
    return start if times[-1] - times[0] >= 5 * period and start > times[0] else cut
