"""Judges whether new periods are unlike every period that a model was trained on.

Weekends, paydays and a look-back that is still filling all move features, and none is drift.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from aml_pipeline.model.card import Card
from aml_pipeline.model.reference import MOST_ROWS, Profile
from aml_pipeline.monitoring.share_drift import moved_shares
from aml_pipeline.settings.clock import FOREVER, WEEK
from aml_pipeline.settings.operations import DriftSettings

FEWEST_CASES = 50  # smaller periods are pooled with those before them
_LASTING = 3  # periods; a payday or a holiday is over by then
_READ_FIELDS = ("amount", "attributes")
_KYC_FIELDS = ("customer",)
_OWN_FIELDS = (*_READ_FIELDS, "route")
_REMEMBERING = ("novelty", "pair", "patterns")  # these ask whether a counterparty is new
_SETTLED = 2 * WEEK  # of training with a full look-back, before history can be compared


@dataclass(frozen=True)
class Drifted:
    """For each check, what is past its limit."""

    feature_drift: list[str] = field(default_factory=list)
    score_drift: list[str] = field(default_factory=list)
    missingness: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class DriftJudge:
    card: Card

    def measure(self, periods: Sequence[Profile]) -> dict[str, Any]:
        """The distance of these periods together from training, by family, as JSON values."""
        if not any(period.cases for period in periods):
            return {"cases": 0, "score_psi": None, "families": {}}
        psi, missing = _distance(np.sum([p.counts for p in periods], axis=0), self._usual)
        families = {}
        for family, columns in self._families.items():
            worst = columns[int(psi[columns].argmax())]
            emptiest = columns[int(np.abs(missing[columns]).argmax())]
            # One column of a file can be wrong alone. Features that are derived move together.
            is_fields = family in (_READ_FIELDS if self.card.kind.is_payment else _KYC_FIELDS)
            families[family] = {
                "psi": float(psi[worst] if is_fields else psi[columns].mean()),
                "worst_psi": float(psi[worst]),
                "worst_feature": self.card.features[worst].name,
                "missing_change": float(missing[emptiest]),
                "missing_feature": self.card.features[emptiest].name,
            }
        cases = sum(period.cases for period in periods)
        return {"cases": cases, "score_psi": float(psi[-1]), "families": families}

    def judge(self, recent: Sequence[Profile], length: int, limits: DriftSettings) -> Drifted:
        """About the last of `recent`, which are periods of `length`, oldest first."""
        reviews = self.card.cases.periods
        lasting = _LASTING if (reviews.longest if reviews else length) < WEEK else 1
        training, drifted = self.card.reference.periods, Drifted()
        measured = [self.measure(pool) for pool in list(_pools(recent))[:lasting]]
        # A period that is busier than any in training may be the first payday since then.
        is_ordinary = any(recent[-1].cases <= 1.25 * period.cases for period in training)

        def is_past(limit: float, values: list[float], at_once: bool) -> bool:
            past = [abs(value) > limit for value in values]
            return bool(past) and ((at_once and past[0]) or past == [True] * lasting)

        for family in self._families.keys() - self.unsettled:
            found = [figures["families"][family] for figures in measured]
            at_once = is_ordinary and not self._history(family)
            if is_past(limits.max_psi, [f["psi"] for f in found], at_once):
                text = "{} has PSI {psi:.2f}, most of all in {worst_feature}"
                drifted.feature_drift.append(text.format(family, **found[0]))
            if is_past(limits.max_missing_change, [f["missing_change"] for f in found], at_once):
                text = "the missing share of {missing_feature} has moved by {missing_change:+.0%}"
                drifted.missingness.append(text.format(**found[0]))
        drifted.feature_drift.sort()
        drifted.missingness.sort()
        drifted.feature_drift.extend(moved_shares(training, recent, lasting, limits))
        # The score follows every feature, so it waits for history unless a feature has drifted.
        scores, explained = [f["score_psi"] for f in measured], bool(drifted.feature_drift)
        if (explained or not self.unsettled) and is_past(limits.max_psi, scores, explained):
            drifted.score_drift.append(f"the score has PSI {scores[0]:.2f}")
        return drifted

    @property
    def remark(self) -> str:
        """What the checks leave out, and why."""
        if not self.card.reference.periods:
            return "This model holds no training periods. A newly trained one is judged in full."
        if not self.unsettled:
            return ""
        families = ", ".join(sorted(self.unsettled))
        return f"Not judged, as their look-back was still filling in training: {families}."

    @cached_property
    def unsettled(self) -> set[str]:
        """The families whose look-back was still filling in training, so that they must move."""
        periods, start = self.card.reference.periods, self.card.ledger_start
        age = periods[-1].start - start if periods and start is not None else 0
        return {
            family
            for family in self._families
            if self._history(family) and self._history(family) + _SETTLED > age
        }

    def _history(self, family: str) -> int:
        """How far before its period the features of a family look."""
        plan, recipe = self.card.plan, self.card.cases
        if recipe.spans_whole_file:
            return FOREVER
        if plan is None or family in _OWN_FIELDS:
            return 0
        if plan.customers and family == "own past":
            return plan.customers.past
        if self.card.kind.is_party:
            return plan.memory if family == "novelty" else 0
        return plan.look_back if family in _REMEMBERING else plan.window_lengths[-1]

    @cached_property
    def _families(self) -> dict[str, list[int]]:
        families = defaultdict(list)
        for column, feature in enumerate(self.card.features):
            families[feature.family].append(column)
        return dict(families)

    @cached_property
    def _usual(self) -> np.ndarray:
        """Counts [stretches, columns, bins]: the end of training, and each of its periods."""
        reference = self.card.reference
        shares = [column.padded_shares for column in (*reference.features, reference.score)]
        pools = (np.sum([p.counts for p in pool], axis=0) for pool in _pools(reference.periods))
        return np.stack([np.array(shares) * MOST_ROWS, *pools])


def _pools(periods: Sequence[Profile]) -> Iterator[list[Profile]]:
    """From the latest backwards, as few periods at a time as hold FEWEST_CASES."""
    pool: list[Profile] = []
    for period in reversed(periods):
        pool.append(period)
        if sum(member.cases for member in pool) >= FEWEST_CASES:
            yield pool
            pool = []


def _distance(now: np.ndarray, usual: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's PSI and change in missing share, against the stretch that is nearest in it."""
    ours, theirs = now[0].sum(), usual[:, :1].sum(axis=2, keepdims=True)
    after, before, floor = now / ours, usual / theirs, 0.5 / np.minimum(ours, theirs)
    psi = np.sum((after - before) * np.log(after.clip(floor) / before.clip(floor)), axis=2)
    # Chance alone gives about this much, which would make every small period drift.
    chance = (np.count_nonzero(before, axis=2) - 1) * (1 / ours + 1 / theirs[:, :, 0])
    missing = after[:, -1] - before[:, :, -1]
    nearest = np.abs(missing).argmin(axis=0)
    return (psi - chance).min(axis=0).clip(min=0), missing[nearest, np.arange(len(now))]
