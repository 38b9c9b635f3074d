"""What a model's training periods looked like, in the form in which new periods are compared."""

import numpy as np
from pydantic import BaseModel

from aml_pipeline.model.shares import Shares

BINS = 11  # up to ten for values, and the last for missing ones
_DECILES = np.linspace(0.1, 0.9, 9)
MOST_ROWS, _MOST_ROWS_OF_A_PERIOD = 50_000, 5_000


class Histogram(BaseModel):
    """One column in training. The last share is that of missing values."""

    edges: list[float]
    shares: list[float]
    median: float | None

    @classmethod
    def fit(cls, values: np.ndarray) -> "Histogram":
        known = values[~np.isnan(values)].astype(np.float64)
        edges = np.unique(np.quantile(known, _DECILES, method="lower")) if len(known) else known
        if len(edges) == 1:  # lower values must not share the bin of so common a value
            edges = np.append(np.nextafter(edges, -np.inf), edges)
        shares = _count(values, edges.tolist()) / len(values)
        median = float(np.median(known)) if len(known) else None
        return cls(edges=edges.tolist(), shares=shares.tolist(), median=median)

    @property
    def padded_shares(self) -> list[float]:
        """One for each of the BINS. Release 0.1.0 stored only the bins that its edges make."""
        return self.shares[:-1] + [0] * (BINS - len(self.shares)) + self.shares[-1:]


class Profile(BaseModel):
    """One period in brief."""

    start: int
    cases: int
    counts: list[list[int]]  # of a sample of the cases: the BINS of each feature, then the score's
    shares: Shares  # of its payments; a graph has none


class Reference(BaseModel):
    features: list[Histogram]
    score: Histogram
    periods: list[Profile] = []  # the latest ones in training, oldest first
    silence: int | None = None  # an account is new after so long without a payment

    @classmethod
    def fit(cls, features: np.ndarray, scores: np.ndarray, rows: np.ndarray) -> "Reference":
        rows = _sample(rows, MOST_ROWS)
        columns = [Histogram.fit(column) for column in features[rows].T]
        return cls(features=columns, score=Histogram.fit(scores[rows]))

    def profile(
        self, start: int, features: np.ndarray, rows: np.ndarray, scores: np.ndarray, shares: Shares
    ) -> Profile:
        """`rows` are the period's cases in `features`, and `scores` are theirs."""
        sample = _sample(np.arange(len(rows)), _MOST_ROWS_OF_A_PERIOD)
        columns = [*features[rows[sample]].T, scores[sample]]
        counts = [
            _count(values, histogram.edges).tolist()
            for values, histogram in zip(columns, [*self.features, self.score], strict=True)
        ]
        return Profile(start=start, cases=len(rows), counts=counts, shares=shares)


def _count(values: np.ndarray, edges: list[float]) -> np.ndarray:
    bins = np.where(np.isnan(values), BINS - 1, np.searchsorted(edges, values))
    return np.bincount(bins, minlength=BINS)


def _sample(rows: np.ndarray, most: int) -> np.ndarray:
    return rows[:: max(-(-len(rows) // most), 1)]
