"""How well scores rank the illicit cases first. Early stopping and evaluation share this."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Ranking:
    """What is flagged at each distinct score, from the highest down."""

    scores: np.ndarray
    caught: np.ndarray
    false_alarms: np.ndarray

    @classmethod
    def of(
        cls, labels: np.ndarray, scores: np.ndarray, licit_weight: float | np.ndarray = 1.0
    ) -> "Ranking":
        """`licit_weight` is how many licit cases each stands for, where they were sampled."""
        order = np.argsort(scores)[::-1]
        ordered = scores[order]
        last_of_tie = np.flatnonzero(np.diff(ordered, append=-np.inf))
        caught = np.cumsum(labels[order], dtype=np.int64)[last_of_tie]
        false_alarms = np.cumsum(((labels == 0) * licit_weight)[order])[last_of_tie]
        return cls(ordered[last_of_tie], caught, false_alarms)

    @property
    def precision(self) -> np.ndarray:
        return self.caught / (self.caught + self.false_alarms)

    @property
    def recall(self) -> np.ndarray:
        return self.caught / self.caught[-1]

    @property
    def f1(self) -> np.ndarray:
        return 2 * self.caught / (self.caught + self.false_alarms + self.caught[-1])

    @property
    def average_precision(self) -> float:
        return float(np.diff(self.recall, prepend=0) @ self.precision)

    @property
    def roc_auc(self) -> float:
        false_rate = self.false_alarms / self.false_alarms[-1]
        return float(np.trapezoid(np.r_[0, self.recall], np.r_[0, false_rate]))
