"""Find attributes that give the label away.

Each payment's label is guessed from one attribute and the labels of all other payments. Leaving
one out needs no folds and no seed, and the result cannot depend on row order.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.stats import hypergeom

# A guess is "illicit" when this share of comparable payments is.
GUESS_FROM = 0.75
# No honest single field finds half of the laundering with hardly a false alarm.
MIN_RECALL = 0.5
MIN_PRECISION = 0.9
MAX_FALSE_ALARM_RATE = 0.02
# A few payments of one scheme can share a value by accident, and so can a small label set.
MIN_FOUND = 8
MAX_CHANCE = 1e-6


@dataclass(frozen=True)
class Guesses:
    """How well one reading of an attribute tells the labels."""

    reading: str
    found: int
    false_alarms: int
    illicit: int
    licit: int

    @property
    def give_label_away(self) -> bool:
        flagged = self.found + self.false_alarms
        return (
            self.found >= max(MIN_FOUND, MIN_RECALL * self.illicit, MIN_PRECISION * flagged)
            and self.false_alarms <= MAX_FALSE_ALARM_RATE * self.licit
            and hypergeom.sf(self.found - 1, self.illicit + self.licit, self.illicit, flagged)
            <= MAX_CHANCE
        )


def find_leak(attribute: pl.Series, labels: np.ndarray) -> Guesses | None:
    """The first reading of the attribute that gives the labels (1 illicit, 0 licit) away."""
    illicit, licit = _count_by_value(attribute, labels)
    if len(illicit) < 2:
        return None
    # The readings differ on a value that no other payment has.
    for reading, stand_ins in (("categories", _other_lone_values), ("ranges", _adjacent_values)):
        guesses = _guess(reading, illicit, licit, stand_ins(illicit, licit))
        if guesses.give_label_away:
            return guesses
    return None


def _count_by_value(attribute: pl.Series, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Illicit and licit payments for each value, in order of value. Missing is a value too."""
    numbers = attribute.cast(pl.Float64, strict=False)
    values = numbers if numbers.null_count() == attribute.null_count() else attribute
    counts = (
        pl.DataFrame({"value": values, "label": labels})
        .group_by("value")
        .agg(illicit=(pl.col("label") == 1).sum(), licit=(pl.col("label") == 0).sum())
        .filter(pl.col("illicit") + pl.col("licit") > 0)
        .sort("value")
    )
    return counts["illicit"].cast(pl.Int64).to_numpy(), counts["licit"].cast(pl.Int64).to_numpy()


def _other_lone_values(illicit: np.ndarray, licit: np.ndarray) -> np.ndarray:
    lone = illicit + licit == 1
    return (illicit[lone].sum() - illicit) / max(lone.sum() - 1, 1)


def _adjacent_values(illicit: np.ndarray, licit: np.ndarray) -> np.ndarray:
    share = np.pad(illicit / (illicit + licit), 1, mode="reflect")
    return (share[:-2] + share[2:]) / 2


def _guess(reading: str, illicit: np.ndarray, licit: np.ndarray, if_lone: np.ndarray) -> Guesses:
    others = illicit + licit - 1

    def flagged(own_label: int) -> np.ndarray:
        share = np.where(others > 0, (illicit - own_label) / np.maximum(others, 1), if_lone)
        return share >= GUESS_FROM

    found, false_alarms = illicit[flagged(1)].sum(), licit[flagged(0)].sum()
    return Guesses(reading, int(found), int(false_alarms), int(illicit.sum()), int(licit.sum()))
