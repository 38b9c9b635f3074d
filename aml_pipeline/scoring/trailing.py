"""Nightly scores of accounts and customers, on a window that ends with each night."""

import math
from dataclasses import dataclass, replace

from aml_pipeline.evaluation.alert_rule import AlertRule
from aml_pipeline.settings.review_periods import ReviewPeriods, TrailingWindows


@dataclass(frozen=True)
class Trailing:
    """A night is a period of `night_length`, and is named by its start."""

    reviews: ReviewPeriods
    night_length: int

    def window(self, night: int) -> TrailingWindows | None:
        """None where a review period ends in the night, which then has that period's cases."""
        stop = night + self.night_length
        return None if self.reviews.span(night)[1] < stop else self.reviews.window_before(stop)

    def span(self, night: int) -> tuple[int, int]:
        """The time that the night's cases cover."""
        return (self.window(night) or self.reviews).span(night)

    def covers(self, night: int, earlier_night: int) -> bool:
        """Whether the cases of `night` reach back into those of the earlier night."""
        return earlier_night < night and self.span(night)[0] <= self.span(earlier_night)[1]

    def rule(self, review_rule: AlertRule, night: int) -> AlertRule:
        """The budget of a review period is spread over its nights, so the workload stays."""
        first, last = self.span(night)
        budget = review_rule.budget / round((last - first) / self.night_length)
        return replace(review_rule, budget=math.ceil(budget) if review_rule.budget >= 1 else budget)
