"""The precision and recall of a whole population, from the answers of an audit.

Cases are put in cells by their side of the line and by their chance of an answer. The size of each
cell is known, whichever model drew the line. Only its illicit share is estimated.

An interval comes from simulating the cases that nobody reviewed. Its low end assumes a little more
bad news than was seen, and its high end a little more good news, as Clopper and Pearson's interval
does for one share. So a cell without a find still widens it.

Other verdicts are no random sample, so they never count as answers. They only limit how many
illicit cases each side can have. The truth is within those limits, so they cost no coverage.
"""

from dataclasses import dataclass
from typing import TypedDict

import numpy as np
import polars as pl

# With so much of a find added, an audit that finds nothing among n answers allows a share of 3/n,
# which is the usual 95% bound.
_DOUBT = 0.7
_SIMULATIONS = 4000
_TAILS = 0.025, 0.975

Estimate = list[float]  # the estimate, and the low and the high end of its 95% interval


class Population(TypedDict):
    """A figure is None where the answers do not define it."""

    recall: Estimate | None
    precision: Estimate | None


@dataclass(frozen=True)
class _Cells:
    """The cells on one side of the line. Each array has a value for each."""

    cases: np.ndarray
    answers: np.ndarray
    finds: np.ndarray  # the answers that say illicit
    share: np.ndarray  # of illicit cases among the answers, weighted; 0 without an answer
    evidence: np.ndarray  # how many answers of equal weight would say as much

    @classmethod
    def of(cls, table: pl.DataFrame) -> "_Cells":
        return cls(*(table[name].to_numpy() for name in cls.__annotations__))

    @property
    def unseen(self) -> np.ndarray:
        return np.maximum(self.cases - self.answers, 0)

    @property
    def illicit(self) -> float | None:
        """A cell without an answer is taken to be like the others on its side."""
        answered = self.cases[self.answers > 0].sum()
        if not answered:
            return None if self.cases.sum() else 0.0
        return float(self.cases @ self.share * self.cases.sum() / answered)

    def simulate_most(self, rng: np.random.Generator) -> np.ndarray:
        """Numbers of illicit cases, if the audit was unlucky to find so few."""
        return self.finds.sum() + self._simulate_unseen(self.share, rng)

    def simulate_fewest(self, rng: np.random.Generator) -> np.ndarray:
        """Numbers of illicit cases, if the audit was lucky to find so many."""
        return self.finds.sum() + self.unseen.sum() - self._simulate_unseen(1 - self.share, rng)

    def _simulate_unseen(self, share: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """How many unseen cases are of the class that has `share` of the answers."""
        unseen = self.unseen
        # The doubt goes where it can hide most: to large cells with few answers.
        room = unseen**2 / np.maximum(self.evidence, 1) * (self.answers > 0)
        doubt = _DOUBT * room / max(room.sum(), 1)
        found, others = share * self.evidence + doubt, (1 - share) * self.evidence
        shape = _SIMULATIONS, len(unseen)
        rates = rng.beta(np.maximum(found, 1e-9), np.maximum(others, 1e-9), shape)
        rates[:, others == 0] = 1  # nothing speaks against it, as in a cell without an answer
        return rng.binomial(unseen, rates).sum(axis=1)


@dataclass(frozen=True)
class _Limits:
    """The fewest and the most illicit cases that the verdicts allow on each side of the line."""

    caught: tuple[int, int]
    missed: tuple[int, int]

    @classmethod
    def of(cls, cases: pl.DataFrame, above: _Cells, below: _Cells) -> "_Limits":
        known = pl.col("known") if "known" in cases.columns else pl.lit(None)
        verdicts = cases.select("flagged", verdict=pl.coalesce("label", known))

        def of_side(cells: _Cells, flagged: bool) -> tuple[int, int]:
            own = verdicts.filter(flagged=flagged)["verdict"]
            return int((own == 1).sum()), int(cells.cases.sum() - (own == 0).sum())

        return cls(of_side(above, True), of_side(below, False))


def estimate(cases: pl.DataFrame) -> Population:
    """`cases` is the population, with `flagged` and the columns that `pool` describes.

    It also has `stands_for`, which is 1 unless a case must stand for others that were left out.
    It may have `known`, the label that a case has from any verdict. An answer comes before that.

    A blank row is either a case that awaits review or one that cannot be decided. The estimate
    takes it to be like the answered ones. The interval also allows that such cases do not count.
    """
    cells = _cell_table(cases)
    decidable = (pl.col("cases") * pl.col("answers") / pl.col("asked")).round().cast(pl.Int64)
    has_answer = pl.col("answers") > 0
    without_blanks = cells.with_columns(
        cases=pl.when(has_answer).then(decidable).otherwise("cases")
    )
    above, below = _sides(cells)
    limits = _Limits.of(cases, above, below)
    ends = np.array([_intervals(*_sides(table), limits) for table in (cells, without_blanks)])
    recall_ends, precision_ends = zip(
        ends[..., 0].min(axis=0), ends[..., 1].max(axis=0), strict=True
    )
    caught, missed = _within(above.illicit, limits.caught), _within(below.illicit, limits.missed)
    population: Population = {"recall": None, "precision": None}
    if caught is not None and (flagged := above.cases.sum()):
        possible = np.clip(precision_ends, *np.divide(limits.caught, flagged))
        population["precision"] = _around(caught / flagged, *possible)
    if caught is not None and missed is not None and caught + missed:
        population["recall"] = _around(caught / (caught + missed), *recall_ends)
    return population


def _within(count: float | None, limits: tuple[int, int]) -> float | None:
    return None if count is None else float(np.clip(count, *limits))


def _cell_table(cases: pl.DataFrame) -> pl.DataFrame:
    """Within a cell, no case has more than twice the chance of another."""
    weight = pl.col("label").is_not_null() / pl.col("chance")
    return (
        cases.group_by("flagged", level=pl.col("chance").log(2).floor())
        .agg(
            cases=pl.sum("stands_for").round().cast(pl.Int64),
            asked=pl.sum("asked"),
            answers=pl.col("label").count().cast(pl.Int64),
            finds=pl.col("label").cast(pl.Int64).sum(),
            share=((weight * pl.col("label")).sum() / weight.sum()).fill_nan(0).clip(0, 1),
            evidence=(weight.sum() ** 2 / (weight**2).sum()).fill_nan(0),
        )
        .sort("flagged", "level")
    )


def _sides(cells: pl.DataFrame) -> tuple[_Cells, _Cells]:
    return _Cells.of(cells.filter(flagged=True)), _Cells.of(cells.filter(flagged=False))


def _intervals(above: _Cells, below: _Cells, limits: _Limits) -> list[tuple[float, float]]:
    """The low and the high end of recall, and those of precision."""
    rng = np.random.default_rng(0)  # the same answers always give the same interval
    fewest, most = np.clip([above.simulate_fewest(rng), above.simulate_most(rng)], *limits.caught)
    missed = np.clip([below.simulate_most(rng), below.simulate_fewest(rng)], *limits.missed)
    worst = _shares(fewest, fewest + missed[0], undefined=0)
    best = _shares(most, most + missed[1], undefined=1)
    flagged = max(above.cases.sum(), 1)
    return [
        (np.quantile(lows, _TAILS[0]), np.quantile(highs, _TAILS[1]))
        for lows, highs in ((worst, best), (fewest / flagged, most / flagged))
    ]


def _shares(parts: np.ndarray, wholes: np.ndarray, undefined: float) -> np.ndarray:
    return np.divide(parts, wholes, out=np.full(len(parts), float(undefined)), where=wholes > 0)


def _around(value: float, low: float, high: float) -> Estimate:
    return np.clip([value, min(low, value), max(high, value)], 0, 1).tolist()
