"""Small random ledgers with everything awkward in them."""

import numpy as np
import polars as pl

from aml_pipeline.cases.ledger import Ledger
from aml_pipeline.features.ledger.build import account_features, fit_plan, payment_features
from aml_pipeline.settings.clock import DAY
from aml_pipeline.settings.features import FeatureSettings

OUTSIDE = "outside"
RATES = {"EUR": 1.0, "SEK": 0.125}
WINDOWS = {"1d": DAY, "3d": 3 * DAY, "6d": 6 * DAY}
MEMORY = 12 * DAY
DAYS = 40


def random_payments(seed, count=260, accounts=14):
    """Ties, repeats, self-payments, refunds, zeros, a hub and a currency without a rate."""
    rng = np.random.default_rng(seed)
    names = [OUTSIDE, *(f"a{number}" for number in range(accounts))]
    odds = np.array([2, 4] + [1] * (accounts - 1)) / (accounts + 5)
    days = rng.integers(DAYS, size=count)
    odd_amounts = rng.choice([0, -40.5, 200, 9_500, 10_000], count)
    frame = pl.DataFrame(
        {
            "time": days * DAY,
            "sender": rng.choice(names, count, p=odds),
            "receiver": rng.choice(names, count, p=odds),
            "amount": np.where(
                rng.random(count) < 0.3, odd_amounts, rng.lognormal(5, 1, count).round(2)
            ),
            "currency": np.where(
                (days > 30) & (rng.random(count) < 0.2), "NOK", rng.choice(list(RATES), count)
            ),
            "attribute:channel": rng.choice(["app", "branch", "card"], count, p=[0.6, 0.3, 0.1]),
            "attribute:fee": rng.random(count),
        }
    )
    return pl.concat([frame, frame.head(count // 12)]).with_row_index("key")


def ledger_of(frame, tie_seed=0):
    """Ties fall in a random order, which no feature may notice."""
    absent = {"amount_received": pl.Float64, "currency": pl.String, "currency_received": pl.String}
    payments = frame.with_columns(
        *(pl.lit(None, kind).alias(name) for name, kind in absent.items() if name not in frame),
        id=pl.int_range(pl.len()).cast(pl.String),
        tie=np.random.default_rng(tie_seed).permutation(len(frame)).astype(np.uint64),
    )
    return Ledger.from_payments(payments, [OUTSIDE])


def written(*payments):
    """A ledger of (day, sender, receiver) payments of 100."""
    frame = pl.DataFrame(payments, ["time", "sender", "receiver"], orient="row")
    return ledger_of(frame.with_columns(pl.col("time") * DAY, amount=100.0))


def plan_for(ledger, hindsight=0, max_links=4, until=20 * DAY):
    rates = RATES if ledger.payments["currency"].is_not_null().any() else {}
    settings = FeatureSettings(
        windows=list(WINDOWS), exchange_rates=rates, max_categories=2, max_links=max_links
    )
    return fit_plan(ledger, until, settings, hindsight)


def all_payments(ledger, plan, local_only=False):
    return payment_features(ledger, plan, range(len(ledger)), local_only)


def account_cases(ledger, *periods):
    """Every account in each (start, time) period, in the order of their names."""
    sides = [
        ledger.payments.select(account=side, account_code=f"{side}_code")
        for side in ("sender", "receiver")
    ]
    accounts = pl.concat(sides).unique().filter(pl.col("account") != OUTSIDE).sort("account")
    return pl.concat(
        accounts.with_columns(start=pl.lit(start, pl.Int64), time=pl.lit(time, pl.Int64))
        for start, time in periods
    )


def all_accounts(ledger, plan, *periods, local_only=False):
    return account_features(ledger, plan, account_cases(ledger, *periods), local_only)
