"""A stretch of a ledger, with what several feature families need to know about each payment."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from aml_pipeline.cases.ledger import EXTERNAL, Ledger
from aml_pipeline.features.ledger.plan import FeaturePlan
from aml_pipeline.features.ledger.timeline import Timeline

LOG_STEPS = 1024  # whole steps to a unit of log amount, which keeps its sums exact


@dataclass(frozen=True)
class Flows:
    """`targets` are the rows that features describe; the rest is context."""

    ledger: Ledger
    plan: FeaturePlan
    targets: range
    _first_after: dict[int, np.ndarray] = field(default_factory=dict)

    @classmethod
    def around(cls, ledger: Ledger, plan: FeaturePlan, rows: range, hindsight: int) -> "Flows":
        """Only as much of the ledger as `rows` may see."""
        if not rows:
            return cls(Ledger(ledger.payments.clear()), plan, range(0))
        first, last = ledger.time[rows.start], ledger.time[rows.stop - 1]
        seen = rows_between(ledger, first - plan.look_back, last + hindsight)
        targets = range(rows.start - seen.start, rows.stop - seen.start)
        return cls(Ledger(ledger.payments[seen.start : seen.stop]), plan, targets)

    @cached_property
    def moments(self) -> np.ndarray:
        """The distinct times, which are usually so few that looking one up stays in cache."""
        return self.ledger.time[self._moment_bounds[:-1]]

    @cached_property
    def moment(self) -> np.ndarray:
        """Each row's place in `moments`."""
        return np.arange(len(self.moments), dtype=np.int32).repeat(np.diff(self._moment_bounds))

    @cached_property
    def _moment_bounds(self) -> np.ndarray:
        time = self.ledger.time
        changes = np.diff(time, prepend=time[:1] - 1, append=time[-1:] + 1)
        return np.flatnonzero(changes).astype(np.int32)

    def first_after(self, offset: int) -> np.ndarray:
        """For each moment, the first row that is later than it plus `offset`."""
        if offset not in self._first_after:
            later = np.searchsorted(self.moments, self.moments + offset, "right")
            self._first_after[offset] = self._moment_bounds[later]
        return self._first_after[offset]

    @cached_property
    def target_ledger(self) -> Ledger:
        return Ledger(self.ledger.payments[self.targets.start : self.targets.stop])

    @cached_property
    def worth(self) -> np.ndarray:
        return self.plan.money.worth(self.ledger.payments)

    @cached_property
    def units(self) -> np.ndarray:
        return self.plan.money.to_units(self.worth)

    @cached_property
    def log_size(self) -> np.ndarray:
        """The log of each amount's size, in LOG_STEPS; 0 where its worth is unknown."""
        return np.rint(np.log1p(np.abs(self.units)) * LOG_STEPS).astype(np.int32)

    @cached_property
    def linking(self) -> np.ndarray:
        """Whether a payment joins two accounts, and so gives each a counterparty."""
        sender, receiver = self.ledger.sender, self.ledger.receiver
        return (sender != EXTERNAL) & (receiver != EXTERNAL) & (sender != receiver)

    @cached_property
    def pairs(self) -> Timeline:
        """Payments between known accounts, by pair. Owners 2n and 2n + 1 are opposite ways."""
        sender, receiver = self.ledger.sender, self.ledger.receiver
        rows = np.flatnonzero((sender != EXTERNAL) & (receiver != EXTERNAL))
        sender, receiver = sender[rows], receiver[rows]
        couples = (np.minimum(sender, receiver).astype(np.int64) << 32) | np.maximum(
            sender, receiver
        )
        numbers = np.unique(couples, return_inverse=True)[1]
        return Timeline.of(2 * numbers + (sender > receiver), rows)

    @cached_property
    def pair_gaps(self) -> tuple[np.ndarray, np.ndarray]:
        """Each payment's time since its pair's previous payment, and until its next.

        Of a pair's payments at one time, one has the gap and the rest have 0, as have payments
        that link nobody. Which one has it is arbitrary, so use them only over whole timestamps.
        """
        gaps = self.pairs.gaps(self.ledger.time)
        before, after = np.zeros((2, len(self.ledger)), np.int64)
        before[self.pairs.rows], after[self.pairs.rows] = gaps[:-1], gaps[1:]
        before[~self.linking] = after[~self.linking] = 0
        return before, after

    @cached_property
    def new_link(self) -> np.ndarray:
        """True for one payment each time that a pair pays after no payment within memory."""
        return self.pair_gaps[0] > self.plan.memory


def rows_between(ledger: Ledger, first: int, last: int) -> range:
    """Both times are inclusive."""
    return range(np.searchsorted(ledger.time, first), np.searchsorted(ledger.time, last, "right"))


def spread_factor(count: np.ndarray, total: np.ndarray, squares: np.ndarray) -> np.ndarray:
    """The geometric standard deviation, from sums of `log_size`; NaN for fewer than two."""
    count = np.where(count > 1, count, np.nan)
    return np.exp(np.sqrt(np.maximum(squares / count - (total / count) ** 2, 0)) / LOG_STEPS)
