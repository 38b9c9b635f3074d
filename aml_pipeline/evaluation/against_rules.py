"""The model against the bank's rules, on cases that it was not fitted on.

A case's `outcome` is `confirmed`, `cleared` or `open`. An open one has no verdict, and counts as
neither of the others.
"""

from dataclasses import dataclass
from functools import cached_property
from math import floor
from typing import Any

import numpy as np
import polars as pl

from aml_pipeline.evaluation.shares import Share, measure_share

OUTCOMES = ("confirmed", "cleared", "open")
VOLUMES = (1.0, 0.5, 0.25, 0.1, 0.05)  # as shares of the cases that the rules alerted
_IS_RULED = pl.col("scenarios").is_not_null()


def choose_cut(confirmed_scores: np.ndarray, miss_rate: float) -> float | None:
    """The score that a further confirmed case falls below with a chance of at most `miss_rate`.

    It falls below the k-th lowest of n scores with a chance of k / (n + 1). Where n is too small
    for any k, the cut is the lowest score.
    """
    if not len(confirmed_scores):
        return None
    place = max(1, floor(miss_rate * (len(confirmed_scores) + 1) + 1e-9))
    return float(np.sort(confirmed_scores)[place - 1])


@dataclass(frozen=True)
class AgainstRules:
    """`cases` has case_id, party, score, rank, alerted, outcome, scenarios and for_us.

    It needs only the cases that the rules alerted, which have `scenarios`, and those that the
    model alerted or ranks within the rules' volume. `rank` counts from 1 among all cases.
    `for_us` marks the cases that may have been reviewed because of the model's scores.
    """

    cases: pl.DataFrame
    held_out_scores: np.ndarray  # of the rules' confirmed cases from before `cases`
    miss_rate: float
    fewest: int  # the cases that a claimed share needs

    @cached_property
    def _cut(self) -> float | None:
        return choose_cut(self.held_out_scores, self.miss_rate)

    @cached_property
    def listed(self) -> pl.DataFrame:
        """The cases with their `finding`: a rule's alert to `keep` or `drop`, or a `new` case."""
        is_low = pl.lit(False) if self._cut is None else pl.col("score") < self._cut
        of_rules = pl.when(is_low).then(pl.lit("drop")).otherwise(pl.lit("keep"))
        finding = pl.when(_IS_RULED).then(of_rules).otherwise(pl.lit("new"))
        return self.cases.with_columns(finding=finding).sort("rank")

    @cached_property
    def _hurried(self) -> int:
        """The confirmed alerts that our scores may have taken ahead of those that are still open.

        The model finds such cases by their choice, so they flatter it until the others are closed.
        """
        ruled = self.cases.filter(_IS_RULED)
        has_open = (ruled["outcome"] == "open").any()
        return len(ruled.filter("for_us", outcome="confirmed")) if has_open else 0

    def figures(self) -> dict[str, Any]:
        ruled, rank = self.listed.filter(_IS_RULED), pl.col("rank")
        counts = _count_outcomes(ruled)
        return {
            "checked": counts["confirmed"] >= self.fewest,
            "rules": counts | {"hurried": self._hurried},
            "at_volume": [
                {"volume": volume} | self._catch(rank <= max(1, floor(volume * len(ruled))))
                for volume in VOLUMES
            ],
            "at_own_alerts": self._catch(pl.col("alerted")),
            "droppable": self._droppable(ruled),
            "new": self._new(),
        }

    def _share(self, cases: pl.DataFrame, is_hit: pl.Expr) -> Share:
        hits = cases.select(is_hit).to_series().to_numpy()
        return measure_share(hits, cases["party"].to_numpy(), self.fewest)

    def _catch(self, is_raised: pl.Expr) -> dict[str, Any]:
        raised = self.cases.filter(is_raised)
        return {
            "alerts": len(raised),
            "found": self._share(self.cases.filter(_IS_RULED, outcome="confirmed"), is_raised),
            "new": _count_outcomes(raised.filter(~_IS_RULED)),
        }

    def _droppable(self, ruled: pl.DataFrame) -> dict[str, Any]:
        """One cut serves every scenario, since few have the reports to choose one of their own."""
        fired = ruled.with_columns(scenario="scenarios").explode("scenario", empty_as_null=False)
        scenarios = fired.sort("scenario").partition_by("scenario")
        overall = self._dropping(ruled)
        is_within = overall["missed"]["interval"][1] <= self.miss_rate
        return {
            "miss_rate": self.miss_rate,
            "cut": self._cut,
            "cut_chosen_on": len(self.held_out_scores),
            "miss_rate_shown": is_within and not self._hurried,
            **overall,
            "scenarios": [{"scenario": s["scenario"][0]} | self._dropping(s) for s in scenarios],
        }

    def _dropping(self, ruled: pl.DataFrame) -> dict[str, Any]:
        is_dropped = pl.col("finding") == "drop"
        return {
            "dropped": self._share(ruled, is_dropped),
            "missed": self._share(ruled.filter(outcome="confirmed"), is_dropped),
            "dropped_open": len(ruled.filter(is_dropped, outcome="open")),
        }

    def _new(self) -> dict[str, Any]:
        new = self.cases.filter("alerted", ~_IS_RULED)
        reviewed = new.filter(pl.col("outcome") != "open")
        return {
            "cases": len(new),
            "unverified": len(new) - len(reviewed),
            "reviewed": len(reviewed),
            "confirmed": self._share(reviewed, pl.col("outcome") == "confirmed"),
        }


def _count_outcomes(cases: pl.DataFrame) -> dict[str, int]:
    counts = {outcome: int((cases["outcome"] == outcome).sum()) for outcome in OUTCOMES}
    return {"cases": len(cases)} | counts
