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
