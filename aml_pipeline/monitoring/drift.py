"""How far new cases are from those that a model was trained on."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import BaseModel

from aml_pipeline.features.table import Feature
from aml_pipeline.settings.operations import DriftSettings

_DECILES = np.linspace(0.1, 0.9, 9)
_MOST_ROWS = 50_000
FEWEST_CASES = 100


class Histogram(BaseModel):
    """One column in training. The last share is that of missing values."""

    edges: list[float]
    shares: list[float]
    median: float | None

    @classmethod
    def fit(cls, values: np.ndarray) -> "Histogram":
        known = values[~np.isnan(values)].astype(np.float64)
        edges = (
            np.unique(np.quantile(known, _DECILES, method="lower")) if len(known) else np.zeros(0)
        )
        median = float(np.median(known)) if len(known) else None
        return cls(edges=edges.tolist(), shares=_shares(values, edges).tolist(), median=median)

    def compare(self, values: np.ndarray) -> tuple[float, float]:
        """The population stability index, and the change in the share of missing values."""
        then, now = np.array(self.shares), _shares(values, np.array(self.edges))
        floor = 0.5 / len(values)
        index = float(np.sum((now - then) * np.log(now.clip(floor) / then.clip(floor))))
        # Chance alone gives about this much, which would make every small period drift.
        chance = (np.count_nonzero(then) - 1) / len(values)
        return max(index - chance, 0), float(now[-1] - then[-1])


def _shares(values: np.ndarray, edges: np.ndarray) -> np.ndarray:
    bins = np.where(np.isnan(values), len(edges) + 1, np.searchsorted(edges, values))
    return np.bincount(bins, minlength=len(edges) + 2) / len(values)


def _sample(rows: np.ndarray) -> np.ndarray:
    return rows[:: -(-len(rows) // _MOST_ROWS)]


class Reference(BaseModel):
    features: list[Histogram]
    score: Histogram

    @classmethod
    def fit(cls, features: np.ndarray, scores: np.ndarray, rows: np.ndarray) -> "Reference":
        columns = [Histogram.fit(column) for column in features[_sample(rows)].T]
        return cls(features=columns, score=Histogram.fit(scores[_sample(rows)]))

    def measure(
        self, columns: list[Feature], features: np.ndarray, rows: np.ndarray, scores: np.ndarray
    ) -> dict[str, Any]:
        """Drift by family, as JSON values. `scores` are those of `rows`."""
        if not len(rows):
            return {"cases": 0, "score_psi": None, "families": {}}
        families = defaultdict(list)
        sample = features[_sample(rows)].T
        for column, histogram, values in zip(columns, self.features, sample, strict=True):
            families[column.family].append((*histogram.compare(values), column.name))
        return {
            "cases": len(rows),
            "score_psi": self.score.compare(_sample(scores))[0],
            "families": {name: _summarise(found) for name, found in families.items()},
        }


def _summarise(found: list[tuple[float, float, str]]) -> dict[str, Any]:
    most_missing = max(found, key=lambda entry: abs(entry[1]))
    return {
        "psi": float(np.mean([index for index, _, _ in found])),
        "worst_psi": max(found)[0],
        "worst_feature": max(found)[2],
        "missing_change": most_missing[1],
        "missing_feature": most_missing[2],
    }


@dataclass(frozen=True)
class Drifted:
    """For each check, what is past its limit."""

    feature_drift: list[str]
    score_drift: list[str]
    missingness: list[str]

    @classmethod
    def of(cls, measured: dict[str, Any], limits: DriftSettings) -> "Drifted":
        if measured["cases"] < FEWEST_CASES:
            return cls([], [], [])
        families, score = measured["families"].items(), measured["score_psi"]
        return cls(
            [
                f"{name} has PSI {family['psi']:.2f}, most of all in {family['worst_feature']}"
                for name, family in families
                if family["psi"] > limits.max_psi
            ],
            [f"the score has PSI {score:.2f}"] if score > limits.max_psi else [],
            [
                f"the missing share of {family['missing_feature']} has moved by "
                f"{family['missing_change']:+.0%}"
                for _, family in families
                if abs(family["missing_change"]) > limits.max_missing_change
            ],
        )
