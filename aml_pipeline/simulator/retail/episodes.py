"""The pattern that most laundering shares with its lawful look-alikes: money comes in and goes on.

One function plays them all, so that only the parameters tell them apart.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from aml_pipeline.simulator.lawful import PAY_PERIOD_DAYS, draw_euros
from aml_pipeline.simulator.population import CASH, flows, transfer_channels
from aml_pipeline.simulator.retail.parties import Parties

_REPORTING_LIMIT = 10_000


@dataclass(frozen=True)
class Side:
    """The payments on one side of an episode."""

    count: tuple[int, int]  # the fewest and the most
    cash_share: float = 0
    high_risk_share: float = 0


@dataclass(frozen=True)
class Episode:
    """What happens to one customer within one month."""

    incoming: Side
    median_euros: float  # of an incoming payment
    outgoing: Side
    passed_on: tuple[float, float]  # the lowest and the highest share of the money
    days: tuple[float, float]  # the shortest and the longest duration
    avoids_limit: bool = False

    def play(
        self, parties: Parties, party: np.ndarray, month: np.ndarray, rng: np.random.Generator
    ) -> pl.DataFrame:
        """The payments of one episode for each party and month, row for row."""
        count = len(party)
        duration = rng.uniform(*self.days, count)
        start = month * PAY_PERIOD_DAYS + rng.uniform(0, PAY_PERIOD_DAYS - duration)

        into, payers, channels_in = _draw_side(self.incoming, parties, count, rng)
        usual = draw_euros(rng, self.median_euros, 0.5, count)
        euros_in = usual[into] * rng.lognormal(0, 0.3, len(into))
        if self.avoids_limit:
            euros_in = np.minimum(euros_in, _REPORTING_LIMIT * rng.uniform(0.8, 0.99, len(into)))
        day_in = start[into] + duration[into] * rng.uniform(0, 0.7, len(into))

        out_of, payees, channels_out = _draw_side(self.outgoing, parties, count, rng)
        passed_on = np.bincount(into, euros_in, count) * rng.uniform(*self.passed_on, count)
        weights = rng.uniform(0.5, 1.5, len(out_of))
        euros_out = passed_on[out_of] * weights / np.bincount(out_of, weights, count)[out_of]
        day_out = start[out_of] + duration[out_of] * rng.uniform(0.7, 1, len(out_of))
        return pl.concat(
            [
                flows(day_in, payers, party[into], euros_in, channels_in),
                flows(day_out, party[out_of], payees, euros_out, channels_out),
            ]
        )


def _draw_side(
    side: Side, parties: Parties, episodes: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, pl.Series]:
    """Each payment's episode, other party and channel."""
    episode = np.repeat(np.arange(episodes), rng.integers(*side.count, episodes, endpoint=True))
    is_cash = rng.random(len(episode)) < side.cash_share
    others = parties.some_outsiders(rng, len(episode), side.high_risk_share)
    channels = transfer_channels(rng, len(episode)).set(pl.Series(is_cash), "cash")
    return episode, np.where(is_cash, CASH, others), channels
