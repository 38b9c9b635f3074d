"""What must never change a feature, bit for bit, for payments and accounts alike."""

import numpy as np
import polars as pl
import pytest

from aml_pipeline.features.ledger.build import account_features, payment_features
from aml_pipeline.settings.clock import DAY, HOUR
from aml_pipeline_tests.features.ledger.ledgers import (
    OUTSIDE,
    account_cases,
    all_accounts,
    all_payments,
    ledger_of,
    plan_for,
    random_payments,
)

START, END = 25 * DAY, 32 * DAY


@pytest.fixture(params=[(0, 0), (1, 0), (2, 2 * DAY), (3, 36 * HOUR)], ids=str)
def world(request):
    seed, hindsight = request.param
    frame = random_payments(seed, count=600, accounts=20)
    if seed % 2:
        hours = np.random.default_rng(seed).integers(3, size=len(frame)) * 8 * HOUR
        frame = frame.with_columns(pl.col("time") + hours)
    return frame, plan_for(ledger_of(frame), hindsight)


def features(frame, plan, tie_seed=0, shift=0, order=str):
    """Of the payments from START to END by key, and of that period's accounts by name."""
    ledger = ledger_of(frame, tie_seed)
    start, end = START + shift, END + shift
    rows = range(np.sum(ledger.time < start), np.sum(ledger.time <= end))
    keys = ledger.payments["key"][rows.start : rows.stop].to_numpy()
    cases = account_cases(ledger, (start, end))
    by_name = np.argsort([order(name) for name in cases["account"]])
    return (
        payment_features(ledger, plan, rows, local_only=False).values[np.argsort(keys)],
        account_features(ledger, plan, cases, local_only=False).values[by_name],
    )


def test_row_order_and_tie_order_change_nothing(world):
    frame, plan = world
    shuffled = frame.sample(fraction=1, shuffle=True, seed=1)
    assert plan_for(ledger_of(shuffled, 1), plan.hindsight) == plan
    np.testing.assert_equal(features(shuffled, plan, tie_seed=1), features(frame, plan))


def test_renaming_accounts_changes_nothing(world):
    frame, plan = world
    old = sorted({*frame["sender"], *frame["receiver"]} - {OUTSIDE})
    new = [f"x{number}" for number in np.random.default_rng(0).permutation(len(old))]
    renamed = frame.with_columns(pl.col("sender", "receiver").replace(old, new))
    old_name = dict(zip(new, old, strict=True)).get
    np.testing.assert_equal(features(renamed, plan, 1, order=old_name), features(frame, plan))


def test_absolute_time_changes_nothing(world):
    frame, plan = world
    shift = 19_000 * DAY + 5 * HOUR + 1
    moved = frame.with_columns(pl.col("time") + shift)
    assert plan_for(ledger_of(moved), plan.hindsight, until=20 * DAY + shift) == plan
    np.testing.assert_equal(features(moved, plan, shift=shift), features(frame, plan))


def test_later_payments_change_nothing(world):
    frame, plan = world
    ledger = ledger_of(frame)
    whole = all_payments(ledger, plan).values
    for now in (3 * DAY, 17 * DAY, END):
        known = type(ledger)(ledger.payments.filter(pl.col("time") <= now + plan.hindsight))
        count = np.sum(ledger.time <= now)
        np.testing.assert_equal(all_payments(known, plan).values[:count], whole[:count])
    known = frame.filter(pl.col("time") <= END + plan.hindsight)
    np.testing.assert_equal(features(known, plan), features(frame, plan))
    assert plan_for(ledger_of(frame.filter(pl.col("time") < 20 * DAY)), plan.hindsight) == plan


def test_a_slice_with_its_look_back_equals_the_whole(world):
    frame, plan = world
    ledger = ledger_of(frame)
    whole = all_payments(ledger, plan).values
    # These bounds cut through timestamps.
    for first in range(0, len(ledger), 53):
        rows = range(first, min(first + 53, len(ledger)))
        part = payment_features(ledger, plan, rows, local_only=False).values
        np.testing.assert_equal(part, whole[rows.start : rows.stop])
    alone = frame.filter(pl.col("time").is_between(START - plan.look_back, END + plan.hindsight))
    assert alone["time"].min() > frame["time"].min()
    np.testing.assert_equal(features(alone, plan), features(frame, plan))


def test_an_account_scored_alone_equals_the_whole(world):
    frame, plan = world
    ledger = ledger_of(frame)
    cases = account_cases(ledger, (0, START - 1), (START, END))
    whole = account_features(ledger, plan, cases, local_only=False).values
    picked = [len(cases) - 1, 3, len(cases) - 5]
    np.testing.assert_equal(
        account_features(ledger, plan, cases[picked], False).values, whole[picked]
    )


@pytest.mark.parametrize("unit", ["payment", "account"])
def test_local_features_lead_and_every_column_explains_itself(world, unit):
    frame, plan = world
    ledger = ledger_of(frame)
    local, wide = (
        all_payments(ledger, plan, local_only)
        if unit == "payment"
        else all_accounts(ledger, plan, (START, END), local_only=local_only)
        for local_only in (True, False)
    )
    assert wide.columns[: len(local.columns)] == local.columns
    np.testing.assert_equal(wide.values[:, : len(local.columns)], local.values)
    assert wide.values.dtype == np.float32
    assert wide.values.flags.c_contiguous
    assert len(set(wide.names)) == len(wide.names) == wide.values.shape[1]
    for column in wide.columns:
        assert "123.4" in column.phrase.format(value=123.4)
        assert column.usual is None or column.usual in wide.names
