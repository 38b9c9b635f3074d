"""Aggregates of an account's own payments: its local features."""

from collections.abc import Iterator

import numpy as np

from aml_pipeline.features.ledger.accounts.period import VALUE, Period
from aml_pipeline.features.ledger.columns import Column, ratio
from aml_pipeline.features.ledger.flows import spread_factor
from aml_pipeline.features.ledger.own_fields import (
    escaped,
    flags,
    numeric_attributes,
    trailing_zeros,
)

_ROUND_ZEROS = 2


def amounts(period: Period) -> Iterator[Column]:
    flows = period.flows
    worth, sizes = period.inside(flows.worth), period.inside(flows.log_size).astype(np.int64)
    totals = {}
    for verb, owners in period.sides.items():
        totals[verb] = period.total(owners, period.inside(flows.units)) * flows.plan.money.unit
        yield period.column(f"{verb}_sum", "volume", f"{verb} {{value}} in all", totals[verb])
        *extremes, repeats = period.aggregate(
            owners, worth, VALUE.min(), VALUE.median(), VALUE.max(), VALUE.len() - VALUE.n_unique()
        )
        for name, values in zip(("smallest", "median", "largest"), extremes, strict=True):
            phrase = f"the {name} amount {verb} is {{value}}"
            yield period.column(f"{verb}_{name}_amount", "amount", phrase, values)
        phrase = f"{{value}} payments {verb} repeat an amount"
        yield period.column(f"{verb}_repeated_amounts", "amount", phrase, repeats)
        sums = (period.total(owners, values) for values in (~np.isnan(worth), sizes, sizes**2))
        phrase = f"the amounts {verb} vary by a factor of {{value}}"
        yield period.column(f"{verb}_amount_spread", "volume", phrase, spread_factor(*sums))
    phrase = "sent {value} times what it received"
    share = ratio(totals["sent"], totals["received"])
    yield period.column("pass_through", "pass-through", phrase, share)


def kinds(period: Period) -> Iterator[Column]:
    ledger, plan = period.flows.target_ledger, period.flows.plan
    is_round = trailing_zeros(ledger) >= _ROUND_ZEROS
    phrase = "a share of {value} of its payments are round hundreds"
    yield period.column("share_round", "amount", phrase, _share(period, is_round))
    for flag, values in flags(ledger, plan):
        phrase = f"a share of {{value}} of its payments are {flag.phrase}"
        yield period.column(f"share_{flag.name}", flag.family, phrase, _share(period, values))
    for name, values in numeric_attributes(ledger, plan):
        for verb, owners in period.sides.items():
            phrase = f"the median {escaped(name)} of the payments {verb} is {{value}}"
            (median,) = period.aggregate(owners, values, VALUE.median())
            yield period.column(f"{verb}_median {name}", "attributes", phrase, median)


def _share(period: Period, flag: np.ndarray) -> np.ndarray:
    sides = period.sides_with_own_moves.values()
    holds = sum(period.count(owners[flag == 1]) for owners in sides)
    known = sum(period.count(owners[flag >= 0]) for owners in sides)
    return ratio(np.asarray(holds), np.asarray(known))
