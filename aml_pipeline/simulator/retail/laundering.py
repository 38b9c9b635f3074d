"""Laundering by single customers, beside the plain ledger's schemes among many parties."""

import numpy as np
import polars as pl

from aml_pipeline.simulator.laundering import laundering_payments
from aml_pipeline.simulator.lawful import PAY_PERIOD_DAYS
from aml_pipeline.simulator.retail.episodes import Episode, Side
from aml_pipeline.simulator.retail.parties import Parties

EPISODES = {
    "structuring": Episode(
        incoming=Side((3, 7), cash_share=1),
        median_euros=4500,
        outgoing=Side((1, 2), high_risk_share=0.2),
        passed_on=(0.4, 1),
        days=(3, 18),
        avoids_limit=True,
    ),
    "mule": Episode(
        incoming=Side((3, 9)),
        median_euros=750,
        outgoing=Side((1, 4), cash_share=0.6, high_risk_share=0.3),
        passed_on=(0.85, 0.97),
        days=(1, 8),
    ),
    "pass-through": Episode(
        incoming=Side((2, 4), high_risk_share=0.15),
        median_euros=9000,
        outgoing=Side((2, 4), high_risk_share=0.15),
        passed_on=(0.93, 0.99),
        days=(1, 6),
    ),
}
_SCHEME_SHARE = 0.2  # of the customers' months with laundering
_CASES_PER_SCHEME_PAYMENT = 0.65
_LONGEST_RUN = 3  # months
_WEIGHT_BY_RISK = np.array([1, 2, 4])


def customers_laundering(
    parties: Parties, share: float, months: int, rng: np.random.Generator
) -> pl.DataFrame:
    """Payments that make about `share` of the customers' months laundering, each with its kind."""
    cases = share * len(parties.customers) * months
    wanted = max(round(_SCHEME_SHARE * cases / _CASES_PER_SCHEME_PAYMENT), 1)
    kinds = [laundering_payments(parties.population, wanted, months * PAY_PERIOD_DAYS, rng)]
    for name, episode in EPISODES.items():
        weights = parties.is_customer * _WEIGHT_BY_RISK[parties.risk]
        if episode.avoids_limit:
            weights *= parties.account_count > 1
        party, month = _runs(weights, (1 - _SCHEME_SHARE) * cases / len(EPISODES), months, rng)
        kinds.append(episode.play(parties, party, month, rng).with_columns(typology=pl.lit(name)))
    return pl.concat(kinds)


def _runs(
    weights: np.ndarray, cases: float, months: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """About `cases` pairs of a party and a month. A party launders for some months in a row."""
    # Runs also begin before the first month, so that it has as much laundering as the others.
    starts = np.arange(1 - _LONGEST_RUN, months)
    mean_length = (1 + _LONGEST_RUN) / 2
    count = int(np.ceil(cases / months / mean_length * len(starts)))
    party = rng.choice(len(weights), count, p=weights / weights.sum())
    start = starts[np.arange(count) * len(starts) // count]
    length = rng.integers(1, _LONGEST_RUN, count, endpoint=True)
    run, step = np.nonzero(np.arange(_LONGEST_RUN) < length[:, None])
    month = start[run] + step
    is_within = (month >= 0) & (month < months)
    return party[run][is_within], month[is_within]
