"""Which ways a customer's money took, and how it was spread over their accounts."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from aml_pipeline.cases.ledger import EXTERNAL, OWN_MOVE
from aml_pipeline.features.ledger.accounts.period import VALUE, Period
from aml_pipeline.features.ledger.columns import Column, ratio
from aml_pipeline.features.ledger.customers.review import Review
from aml_pipeline.features.ledger.own_fields import flags, under_a_limit

_SIZEABLE = 0.5  # as a share of a reporting limit
# A payment from another bank is never one that the customer sent, and likewise for the others.
_NEVER = {
    "sent": ("from_outside", "from_other_bank", "own_move"),
    "received": ("to_outside", "to_other_bank", "own_move"),
}


def routes(review: Review) -> Iterator[Column]:
    """The money of each kind in each direction, since cash in and cash out mean other things."""
    period = review.period
    for flag, values in flags(period.flows.target_ledger, period.flows.plan):
        for verb, owners in period.sides.items():
            if flag.name in _NEVER[verb]:
                continue
            money = review.money(owners, values == 1)
            phrase = f"{verb} {{value}} in payments that are {flag.phrase}"
            yield period.column(f"{verb}_sum_{flag.name}", "money by kind", phrase, money)
            phrase = (
                f"a share of {{value}} of the money {verb} is in payments that are {flag.phrase}"
            )
            share = ratio(money, review.turnover[verb])
            yield period.column(f"{verb}_share_{flag.name}", "money by kind", phrase, share)


def own_accounts(review: Review) -> Iterator[Column]:
    period, payments = review.period, review.period.flows.target_ledger.payments
    if OWN_MOVE not in payments.columns:
        return
    sent, received = period.sides_with_own_moves.values()
    accounts = np.concatenate([_accounts(period, "sender"), _accounts(period, "receiver")])
    (used,) = period.aggregate(np.concatenate([sent, received]), accounts, VALUE.n_unique())
    yield period.column("accounts_used", "own accounts", "used {value} of their accounts", used)
    moved = review.money(sent, payments[OWN_MOVE].to_numpy())
    phrase = "moved {value} between their own accounts"
    yield period.column("own_moves_sum", "own accounts", phrase, moved)


def structuring(review: Review) -> Iterator[Column]:
    """Receipts that each stay under a reporting limit, over all of a customer's accounts."""
    period = review.period
    ledger, plan = period.flows.target_ledger, period.flows.plan
    is_under = under_a_limit(ledger, plan, _SIZEABLE)
    owners = np.where(is_under & (ledger.sender == EXTERNAL), period.sides["received"], EXTERNAL)
    words = "deposits from half of a reporting limit to just under it"
    phrase = f"made {{value}} {words}"
    yield period.column("under_limit_deposits", "structuring", phrase, period.count(owners))
    if OWN_MOVE in ledger.payments.columns:
        (used,) = period.aggregate(owners, _accounts(period, "receiver"), VALUE.n_unique())
        phrase = f"spread {words} over {{value}} of their accounts"
        yield period.column("under_limit_accounts", "structuring", phrase, np.nan_to_num(used))
    deposits = pl.DataFrame(
        {"owner": owners, "time": ledger.time, "units": period.inside(period.flows.units)}
    ).filter(pl.col("owner") != EXTERNAL)
    for window in plan.windows[:2]:
        within = pl.col("units").rolling_sum_by("time", f"{window.length}i").over("owner")
        sums = deposits.select(within).to_series().to_numpy() * plan.money.unit
        (peak,) = period.aggregate(deposits["owner"].to_numpy(), sums, VALUE.max())
        phrase = f"paid in up to {{value}} {window.words}, as {words}"
        name = f"under_limit_sum_{window.name}"
        yield period.column(name, "structuring", phrase, np.nan_to_num(peak))


def _accounts(period: Period, side: str) -> np.ndarray:
    """A number for the account on that side of each payment."""
    accounts = period.flows.target_ledger.payments[f"{side}_account"]
    return accounts.cast(pl.Categorical).to_physical().to_numpy()
