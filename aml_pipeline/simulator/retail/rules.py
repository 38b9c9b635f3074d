"""The bank's rules engine, and the outcomes of its alerts."""

import numpy as np
import polars as pl

from aml_pipeline.simulator.retail.bookings import CREDIT
from aml_pipeline.simulator.retail.months import month_start
from aml_pipeline.simulator.retail.parties import HIGH_RISK_COUNTRIES

CASE = ["customer", "period_from", "period_to"]
REPORTED, CLEARED = "reported", "cleared"
_MEDIAN_DAYS_TO_CLOSE = 20

_euros, _is_credit = pl.col("euros"), pl.col("direction") == CREDIT
_in, _out = _euros.filter(_is_credit).sum(), _euros.filter(~_is_credit).sum()

# Each scenario judges one account's bookings in one month. None sees a customer whole.
SCENARIOS = {
    "large_cash": _euros.filter(_is_credit & (pl.col("channel") == "cash")).sum() >= 12_000,
    "rapid_movement": (_in >= 4_000) & (_out / _in).is_between(0.85, 1.05),
    "high_risk_country": _euros.filter(pl.col("country").is_in(HIGH_RISK_COUNTRIES)).sum() >= 2_000,
    "above_turnover": (_in >= 8_000) & (_in > 5 * pl.col("monthly_turnover").first()),
}


def raise_alerts(held: pl.DataFrame, kyc: pl.DataFrame) -> pl.DataFrame:
    """A row for each scenario that fires on a customer's month. `held` is from `by_holder`."""
    declared = held.sort("period_from", maintain_order=True).join_asof(
        kyc.sort("valid_from"),
        left_on="period_from",
        right_on="valid_from",
        by="customer",
        check_sortedness=False,
    )
    fired = declared.group_by(*CASE, "account").agg(**SCENARIOS)
    return (
        fired.unpivot(list(SCENARIOS), index=CASE, variable_name="scenario", value_name="fires")
        .filter("fires")
        .select(*CASE, "scenario")
        .unique()
        .sort("period_from", "customer", "scenario")
    )


def true_outcomes(held: pl.DataFrame) -> pl.DataFrame:
    """Every customer's month with a booking. It is laundering if any of its bookings is."""
    cases = held.group_by(CASE).agg(pl.col("typology").min()).sort("period_from", "customer")
    is_lawful = pl.col("typology").is_null()
    outcome = pl.when(is_lawful).then(pl.lit(CLEARED)).otherwise(pl.lit(REPORTED))
    return cases.select(*CASE, outcome.alias("outcome"), "typology")


def investigate(
    alerts: pl.DataFrame, truth: pl.DataFrame, months: int, rng: np.random.Generator
) -> pl.DataFrame:
    """The outcomes of the alerted cases that are closed by the last day. They are never wrong."""
    cases = truth.join(alerts, on=CASE, how="semi", maintain_order="left")
    days = np.ceil(rng.lognormal(np.log(_MEDIAN_DAYS_TO_CLOSE), 0.5, len(cases))).astype(int)
    closed_on = pl.col("period_to") + pl.duration(days=pl.lit(pl.Series(days)))
    closed = cases.select(*CASE, "outcome", closed_on=closed_on)
    return closed.filter(pl.col("closed_on") < month_start(months))
