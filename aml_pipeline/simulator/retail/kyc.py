"""What the bank knows of its customers."""

import numpy as np
import polars as pl

from aml_pipeline.simulator.habits import FIRST_DAY
from aml_pipeline.simulator.retail.months import some_days
from aml_pipeline.simulator.retail.parties import RISK_RATINGS, Parties, draw_risks

_REVIEWS_A_MONTH = 0.025  # for each customer
_RERATED_SHARE = 0.3  # of the reviews
_LOWEST_TURNOVER = 500
_TURNOVER_ERROR = 0.35


def draw_kyc(
    parties: Parties, lawful: pl.DataFrame, months: int, rng: np.random.Generator
) -> pl.DataFrame:
    """A first row for each customer, and one more for each review.

    A customer declares roughly what it lawfully receives in a month.
    """
    income = lawful.filter(pl.col("receiver") >= 0, pl.col("receiver") != pl.col("sender"))
    received = np.bincount(income["receiver"], income["euros"], len(parties.is_customer)) / months
    customers = parties.customers
    reviewed = np.repeat(customers, rng.poisson(_REVIEWS_A_MONTH * months, len(customers)))
    is_rerated = rng.random(len(reviewed)) < _RERATED_SHARE
    reviewed_risk = np.where(is_rerated, draw_risks(rng, len(reviewed)), parties.risk[reviewed])

    party = np.concatenate([customers, reviewed])
    first_days = pl.repeat(FIRST_DAY, len(customers), eager=True)
    declared = (received[party] + _LOWEST_TURNOVER) * rng.lognormal(0, _TURNOVER_ERROR, len(party))
    rows = pl.DataFrame(
        {
            "customer": parties.customer_ids(party),
            "valid_from": first_days.append(some_days(rng, months, len(reviewed))),
            "segment": parties.segment[party],
            "risk_rating": np.take(RISK_RATINGS, np.append(parties.risk[customers], reviewed_risk)),
            "monthly_turnover": pl.Series(declared).round_sig_figs(2).round().cast(pl.Int64),
        }
    )
    return rows.unique(["customer", "valid_from"], keep="first").sort("customer", "valid_from")
