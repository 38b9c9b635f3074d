"""Labelled rows, and how to draw fewer of them without biasing the scores."""

import math
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Labelled:
    rows: np.ndarray
    labels: np.ndarray  # 1 illicit, 0 licit

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: np.ndarray) -> "Labelled":
        return Labelled(self.rows[index], self.labels[index])

    @property
    def illicit(self) -> int:
        return int(self.labels.sum())

    @property
    def licit(self) -> int:
        return len(self) - self.illicit

    @property
    def log_odds(self) -> float:
        return math.log(self.illicit / self.licit)

    def draw(self, licit: int, illicit: int, rng: np.random.Generator) -> "Labelled":
        """At most so many of each class, in their order.

        A model that is fitted on them is calibrated again by adding the difference in `log_odds`.
        """
        drawn = []
        for label, most in enumerate((licit, illicit)):
            members = np.flatnonzero(self.labels == label)
            drawn.append(rng.choice(members, min(most, len(members)), replace=False))
        return self[np.sort(np.concatenate(drawn))]

    def hardness(self, suspicion: np.ndarray, hard_share: float) -> np.ndarray:
        """How many times as often as by chance to draw each licit case; its mean over them is 1.

        `suspicion` is a rough model's probability. Its root favours the licit cases that look
        illicit, from which a model learns most, without staking all on the rough model.
        """
        root = np.sqrt(suspicion.astype(float) + 1e-12)
        return 1 - hard_share + hard_share * root / root[self.labels == 0].mean()

    def thin(self, licit: int, hardness: np.ndarray, rng: np.random.Generator) -> "Weighted":
        """Every illicit case, and about so many licit ones at most."""
        chance = np.minimum(hardness * licit / self.licit, 1)
        chance[(self.labels == 1) | (self.licit <= licit)] = 1
        kept = rng.random(len(self)) < chance
        return Weighted(self[kept], 1 / chance[kept])


@dataclass(frozen=True)
class Weighted:
    cases: Labelled
    weights: np.ndarray  # how many cases each stands for

    def __getitem__(self, index: np.ndarray) -> "Weighted":
        return Weighted(self.cases[index], self.weights[index])
