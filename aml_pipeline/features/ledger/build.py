"""Features of a ledger's payments and accounts.

A family is a function that yields columns. To add one, write it and list it here.
"""

from collections.abc import Iterator

import numpy as np
import polars as pl

from aml_pipeline.cases.ledger import Ledger
from aml_pipeline.errors import UserError
from aml_pipeline.features.ledger.accounts import network, own_payments, rhythm
from aml_pipeline.features.ledger.accounts.period import Period
from aml_pipeline.features.ledger.columns import Column, write_columns
from aml_pipeline.features.ledger.customers.comparisons import attributes, own_past, peers, turnover
from aml_pipeline.features.ledger.customers.money import own_accounts, routes, structuring
from aml_pipeline.features.ledger.customers.review import Review
from aml_pipeline.features.ledger.flows import Flows, rows_between
from aml_pipeline.features.ledger.own_fields import fit_categories, fit_numbers, own_fields
from aml_pipeline.features.ledger.payments.activity import activity
from aml_pipeline.features.ledger.payments.counterparties import counterparties
from aml_pipeline.features.ledger.payments.history import parties
from aml_pipeline.features.ledger.payments.pairs import pairs
from aml_pipeline.features.ledger.payments.pass_through import pass_through
from aml_pipeline.features.ledger.payments.patterns import patterns
from aml_pipeline.features.ledger.plan import FeaturePlan
from aml_pipeline.features.ledger.rates import fit_money
from aml_pipeline.features.ledger.windows import choose_windows, time_grain
from aml_pipeline.features.table import FeatureTable
from aml_pipeline.settings.clock import microseconds
from aml_pipeline.settings.features import FeatureSettings

PARTY_FAMILIES = (activity, counterparties, pass_through)  # for the sender, then the receiver
PAYMENT_FAMILIES = (pairs, patterns)
LOCAL_ACCOUNT_FAMILIES = (own_payments.amounts, own_payments.kinds, rhythm.rhythm, rhythm.fans)
CUSTOMER_FAMILIES = (routes, own_accounts, structuring, own_past, attributes, turnover, peers)
WIDER_ACCOUNT_FAMILIES = (network.neighbours, network.patterns)


def fit_plan(
    ledger: Ledger, visible_until: int, settings: FeatureSettings, hindsight: int
) -> FeaturePlan:
    """Fitted only on payments before `visible_until` (exclusive)."""
    times = ledger.time[: np.searchsorted(ledger.time, visible_until)]
    if not len(times):
        raise UserError(
            "No payment is early enough to fit the features on. "
            "Start the validation and test windows later, under `split`."
        )
    visible = ledger.payments.head(len(times))
    grain = time_grain(times)
    short, medium, long = (
        map(microseconds, settings.windows)
        if settings.windows
        else choose_windows(grain, span=int(times[-1] - times[0]) + grain)
    )
    return FeaturePlan(
        grain=grain,
        window_lengths=(short, medium, long),
        hindsight=hindsight,
        money=fit_money(visible, settings.exchange_rates),
        reporting_limits=tuple(settings.reporting_limits),
        numbers=fit_numbers(visible),
        categories=fit_categories(visible, settings.max_categories),
        max_links=settings.max_links,
    )


def payment_features(
    ledger: Ledger, plan: FeaturePlan, rows: range, local_only: bool
) -> FeatureTable:
    """For the consecutive ledger rows `rows`. The other rows are context."""
    if rows and (rows.step != 1 or rows.start < 0 or rows.stop > len(ledger)):
        raise ValueError(f"{rows} is not a stretch of a ledger of {len(ledger)} payments")

    def columns(rows: range) -> Iterator[Column]:
        return _payment_columns(Flows.around(ledger, plan, rows, plan.hindsight), local_only)

    table = _blank_table(len(rows), columns(range(0)))
    write_columns(columns(rows), table.values)
    return table


def account_features(
    ledger: Ledger, plan: FeaturePlan, cases: pl.DataFrame, local_only: bool
) -> FeatureTable:
    """For cases with `account_code`, and a period from `start` to `time`, both inclusive."""

    def columns(rows: range, cases: pl.DataFrame) -> Iterator[Column]:
        flows = Flows.around(ledger, plan, rows, hindsight=0)
        period = Period(flows, cases["account_code"].to_numpy())
        for family in LOCAL_ACCOUNT_FAMILIES:
            yield from family(period)
        if plan.customers:
            review = Review(period, cases, ledger, plan.customers)
            for customer_family in CUSTOMER_FAMILIES:
                yield from customer_family(review)
        for family in () if local_only else WIDER_ACCOUNT_FAMILIES:
            yield from family(period)

    table = _blank_table(len(cases), columns(range(0), cases.clear()))
    for (start, end), group in cases.with_row_index("row").group_by("start", "time"):
        rows, places = rows_between(ledger, start, end + plan.hindsight), group["row"].to_numpy()
        found = columns(rows, group)
        write_columns((Column(c.feature, c.values, places) for c in found), table.values)
    return table


def _payment_columns(flows: Flows, local_only: bool) -> Iterator[Column]:
    yield from own_fields(flows.target_ledger, flows.plan)
    if local_only:
        return
    yield from _party_columns(flows)
    for family in PAYMENT_FAMILIES:
        yield from family(flows)


def _party_columns(flows: Flows) -> Iterator[Column]:
    for party in parties(flows):
        for family in PARTY_FAMILIES:
            yield from family(party)


def _blank_table(case_count: int, columns_of_no_case: Iterator[Column]) -> FeatureTable:
    """Families name their columns as they compute them, so a run on nothing gives the width."""
    features = [column.feature for column in columns_of_no_case]
    return FeatureTable(np.full((case_count, len(features)), np.nan, np.float32), features)
