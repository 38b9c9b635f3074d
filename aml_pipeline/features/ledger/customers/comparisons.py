"""A customer's behaviour against their own past, their declared turnover and their peers."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from aml_pipeline.cases.ledger import EXTERNAL, Ledger
from aml_pipeline.features.ledger.accounts.period import Period
from aml_pipeline.features.ledger.columns import Column, ratio
from aml_pipeline.features.ledger.customers.review import Review
from aml_pipeline.features.ledger.flows import Flows, rows_between
from aml_pipeline.features.ledger.own_fields import declared, escaped, one_hot
from aml_pipeline.features.table import Feature
from aml_pipeline.sources.tables import ATTRIBUTE

_FEWEST_PEERS = 5
# The words of each measure complete "three times the usual ...".
_MEASURES = {
    "received_money": "money received",
    "sent_money": "money sent",
    "received_payments": "number of payments received",
    "sent_payments": "number of payments sent",
    "deposits": "money received from outside, such as cash",
    "senders": "number of different senders",
    "receivers": "number of different receivers",
}


def attributes(review: Review) -> Iterator[Column]:
    for column in review.plan.numbers:
        name = column.removeprefix(ATTRIBUTE)
        phrase = f"the customer's {escaped(name)} is {{value}}"
        values = declared(review.cases, column, numeric=True).to_numpy()
        yield Column(Feature(f"customer's {name} (number)", "customer", phrase), values)
    for column, categories in review.plan.categories.items():
        for flag, values in one_hot(declared(review.cases, column, numeric=False), categories):
            phrase = f"the customer is {flag.phrase} (1 yes, 0 no): {{value}}"
            yield Column(Feature(f"customer's {flag.name}", "customer", phrase), values)


def turnover(review: Review) -> Iterator[Column]:
    if not review.plan.turnover:
        return
    expected = declared(review.cases, review.plan.turnover, numeric=True).to_numpy()
    for verb, money in review.turnover.items():
        phrase = f"{verb} {{value}} times the declared turnover"
        feature = Feature(f"{verb}_against_declared", "declared turnover", phrase)
        yield Column(feature, ratio(money[review.period.accounts], expected))


def own_past(review: Review) -> Iterator[Column]:
    """The usual value is the mean of the earlier periods since the customer first had a payment."""
    now = _measure(review.period)
    earlier = np.array([_measure(period) for period in _earlier_periods(review)])
    earlier = earlier.reshape(len(earlier), *now.shape)
    has_begun = np.logical_or.accumulate(earlier.any(axis=1))
    for place, (name, words) in enumerate(_MEASURES.items()):
        usual = ratio(earlier[:, place].sum(axis=0), has_begun.sum(axis=0))
        phrase = f"{{value}} times the customer's usual {words}"
        feature = Feature(f"{name}_against_own_past", "own past", phrase)
        yield Column(feature, _against(now[place], usual))


def peers(review: Review) -> Iterator[Column]:
    """Peers are compared within the period, so a season that moves all of them moves no feature."""
    column = review.plan.peers
    group = declared(review.cases, column, column in review.plan.numbers) if column else None
    among = f"of the same {escaped(column.removeprefix(ATTRIBUTE))}" if column else "in general"
    for (name, words), values in zip(_MEASURES.items(), _measure(review.period), strict=True):
        cases = pl.DataFrame({"value": values}).with_columns(group=group)
        median = pl.when(pl.len() >= _FEWEST_PEERS).then(pl.median("value")).over("group")
        typical = cases.select(median).to_series().to_numpy()
        phrase = f"{{value}} times the {words} that is typical of customers {among}"
        yield Column(Feature(f"{name}_against_peers", "peers", phrase), _against(values, typical))


def _against(values: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """A usual value under 1 counts as 1, so that something out of nothing is a large factor."""
    return values / np.maximum(usual, 1)


def _measure(period: Period) -> np.ndarray:
    """[measures, cases], in the order of _MEASURES."""
    flows, sent, received = period.flows, period.sides["sent"], period.sides["received"]
    units, unit = period.inside(flows.units), flows.plan.money.unit
    is_deposit = flows.target_ledger.sender == EXTERNAL
    by_party = [
        period.total(received, units) * unit,
        period.total(sent, units) * unit,
        period.count(received),
        period.count(sent),
        period.total(received[is_deposit], units[is_deposit]) * unit,
        period.count(period.ends["received"][period.pair_rows]),
        period.count(period.ends["sent"][period.pair_rows]),
    ]
    return np.array([values[period.accounts] for values in by_party], float)


def _earlier_periods(review: Review) -> Iterator[Period]:
    """Stretches as long as the cases' own period that lead up to it, oldest first."""
    if review.cases.is_empty():
        return
    start, end = review.cases.select("start", "time").row(0)
    length = end - start + 1
    for first in range(start - review.plan.past // length * length, start, length):
        rows = rows_between(review.ledger, first, first + length - 1)
        stretch = Ledger(review.ledger.payments[rows.start : rows.stop])
        flows = Flows(stretch, review.period.flows.plan, range(len(stretch)))
        yield Period(flows, review.period.accounts)
