"""Nightly scores of accounts and customers, on a window that ends with each night."""

import math
from dataclasses import dataclass, replace

from aml_pipeline.evaluation.alert_rule import AlertRule
from aml_pipeline.settings.clock import DAY, Clock
from aml_pipeline.settings.review_periods import CalendarPeriods, ReviewPeriods, TrailingWindows


@dataclass(frozen=True)
class Trailing:
    """A night is a period of `night_length`, and is named by its start."""

    reviews: ReviewPeriods
    night_length: int
    clock: Clock

    def window(self, night: int) -> TrailingWindows | None:
        """None where a review period ends in the night, which then has that period's cases."""
        stop = night + self.night_length
        if self.reviews.span(night)[1] < stop:
            return None
        return TrailingWindows(self._window_length(night), self.clock, origin=stop)

    def covers(self, night: int, earlier_night: int) -> bool:
        """Whether the cases of `night` hold all the payments of the earlier night."""
        start = (self.window(night) or self.reviews).span(night)[0]
        return start <= earlier_night < night

    def rule(self, review_rule: AlertRule, night: int) -> AlertRule:
        """The budget of a review period is spread over its nights, so the workload stays."""
        budget = review_rule.budget * self.night_length / self._window_length(night)
        return replace(review_rule, budget=math.ceil(budget) if review_rule.budget >= 1 else budget)

    def _window_length(self, night: int) -> int:
        """A window is as long as the last month was, so that it holds exactly one payday."""
        if not isinstance(self.reviews, CalendarPeriods):
            return self.reviews.longest
        first, last = self.reviews.span(self.reviews.span(night)[0] - 1)
        return round((last - first) / DAY) * DAY
