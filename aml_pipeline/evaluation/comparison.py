"""Results across seeds, and the choice among them."""

from collections import defaultdict
from dataclasses import dataclass
from statistics import fmean, stdev
from typing import Any

Result = dict[str, Any]


@dataclass(frozen=True)
class Row:
    """One detector on one feature set at one label ratio, with a result for each seed."""

    detector: str
    features: str
    label_ratio: float
    results: list[Result]

    @property
    def name(self) -> str:
        return f"{self.detector} ({self.features.upper()})"

    @property
    def selected(self) -> bool:
        return any(result["selected"] for result in self.results)

    def spread(self, metric: str, part: str = "test") -> tuple[float, float] | None:
        """The mean and the sample standard deviation over seeds."""
        values = [value for result in self.results if (value := result[part][metric]) is not None]
        if not values:
            return None
        return fmean(values), stdev(values) if len(values) > 1 else 0.0


def compare(results: list[Result]) -> list[Row]:
    groups: dict[tuple[str, str, float], list[Result]] = defaultdict(list)
    for result in results:
        groups[result["detector"], result["features"], result["label_ratio"]].append(result)
    return sorted((Row(*key, group) for key, group in groups.items()), key=lambda r: r.label_ratio)


def select(results: list[Result]) -> Result:
    """The first seed of the best row on validation at the largest ratio. Ties go to the first."""
    rows = compare(results)
    largest = [row for row in rows if row.label_ratio == rows[-1].label_ratio]
    best = max(largest, key=lambda row: (row.spread("average_precision", "validation") or [0])[0])
    return best.results[0]
