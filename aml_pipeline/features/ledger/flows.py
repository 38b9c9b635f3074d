"""A stretch of a ledger, with what several feature families need to know about each payment."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numba import njit

from aml_pipeline.cases.ledger import EXTERNAL, Ledger
from aml_pipeline.features.ledger.plan import FeaturePlan
from aml_pipeline.features.ledger.timeline import Timeline
from aml_pipeline.features.ledger.windows import Window

LOG_STEPS = 1024  # whole steps to a unit of log amount, which keeps its sums exact


@dataclass(frozen=True)
class Flows:
    """`targets` are the rows that features describe; the rest is context."""

    ledger: Ledger
    plan: FeaturePlan
    targets: range
    _first_after: dict[int, np.ndarray] = field(default_factory=dict)
    _runs: dict[Window, tuple[np.ndarray, np.ndarray]] = field(default_factory=dict)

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
            self._first_after[offset] = _first_after(self.moments, self._moment_bounds, offset)
        return self._first_after[offset]

    def first_within(self, window: Window) -> int:
        """The first row that any target's window holds."""
        if not self.targets:
            return 0
        time = self.ledger.time
        return int(np.searchsorted(time, time[self.targets.start] - window.length, "right"))

    @cached_property
    def target_ledger(self) -> Ledger:
        return Ledger(self.ledger.payments[self.targets.start : self.targets.stop])

    @cached_property
    def worth(self) -> np.ndarray:
        return self.plan.money.worth(self.ledger.payments)

    @cached_property
    def has_worth(self) -> np.ndarray:
        return ~np.isnan(self.worth)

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
        keys = Timeline.of(np.minimum(sender, receiver)[rows], rows).keys
        _number_pairs(keys, sender, receiver, self.ledger.account_count)
        keys.sort()
        return Timeline(keys)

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

    def runs(self, window: Window) -> tuple[np.ndarray, np.ndarray]:
        """Which payments begin a run of their pair, and which end one, by silences of `window`.

        No run begins before the long window, since accounts' streams reach back no further.
        """
        if window not in self._runs:
            (before, after), time = self.pair_gaps, self.ledger.time
            begins, first = before >= window.span, self.first_within(self.plan.windows[-1])
            begins[first:] |= before[first:] > time[first:] - time[first : first + 1]
            self._runs[window] = begins, after >= window.span
        return self._runs[window]

    @cached_property
    def new_link(self) -> np.ndarray:
        """True for one payment each time that a pair pays after no payment within memory."""
        return self.pair_gaps[0] > self.plan.memory


@njit(cache=True)
def _first_after(moments: np.ndarray, bounds: np.ndarray, offset: int) -> np.ndarray:
    rows, later = np.empty(len(moments), np.int32), 0
    for place, moment in enumerate(moments):
        while later < len(moments) and moments[later] <= moment + offset:
            later += 1
        rows[place] = bounds[later]
    return rows


@njit(cache=True)
def _number_pairs(
    keys: np.ndarray, sender: np.ndarray, receiver: np.ndarray, accounts: int
) -> None:
    """Turns keys that are owned by a payment's lesser account into keys owned by its pair."""
    numbers = np.full(accounts, -1, np.int32)  # of each account's latest pair with a lesser one
    owner, owners_first, count = -1, 0, 0
    for entry, key in enumerate(keys):
        row = np.uint32(key)
        if key >> 32 != owner:
            owner, owners_first = key >> 32, count
        other = max(sender[row], receiver[row])
        if numbers[other] < owners_first:
            numbers[other] = count
            count += 1
        keys[entry] = (2 * numbers[other] + (sender[row] > receiver[row])) << 32 | row


def rows_between(ledger: Ledger, first: int, last: int) -> range:
    """Both times are inclusive."""
    return range(np.searchsorted(ledger.time, first), np.searchsorted(ledger.time, last, "right"))


def spread_factor(count: np.ndarray, total: np.ndarray, squares: np.ndarray) -> np.ndarray:
    """The geometric standard deviation, from sums of `log_size`; NaN for fewer than two."""
    count = np.where(count > 1, count, np.nan)
    return np.exp(np.sqrt(np.maximum(squares / count - (total / count) ** 2, 0)) / LOG_STEPS)
