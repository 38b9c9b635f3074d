import numpy as np
import polars as pl
import pytest
from pydantic import ValidationError

from aml_pipeline.errors import UserError
from aml_pipeline.features.ledger.build import fit_plan
from aml_pipeline.features.ledger.plan import FeaturePlan
from aml_pipeline.settings.clock import DAY, HOUR, MINUTE, SECOND, WEEK
from aml_pipeline.settings.features import FeatureSettings
from aml_pipeline_tests.features.ledger.ledgers import (
    all_payments,
    ledger_of,
    plan_for,
    random_payments,
)


def fitted(until=10**18, settings=None, **columns):
    ledger = ledger_of(pl.DataFrame({"sender": "a", "receiver": "b", "amount": 1.0} | columns))
    return ledger, fit_plan(ledger, until, settings or FeatureSettings(), hindsight=0)


def test_a_plan_survives_json():
    plan = plan_for(ledger_of(random_payments(0)), hindsight=DAY)
    assert FeaturePlan.model_validate_json(plan.model_dump_json()) == plan


@pytest.mark.parametrize(
    ("times", "windows"),
    [
        (np.arange(60) * DAY, ["1d", "7d", "28d"]),
        (np.arange(60) * DAY + (np.arange(60) > 30) * HOUR, ["1d", "7d", "28d"]),
        (np.arange(4) * DAY, ["1d", "3d", "7d"]),
        (np.zeros(3, int), ["1d", "3d", "7d"]),
        (np.arange(0, 6 * DAY, MINUTE), ["1h", "1d", "3d"]),
        (np.arange(0, 900 * DAY, 1001 * SECOND), ["1d", "7d", "28d"]),
        (np.arange(50) * WEEK, ["7d", "21d", "49d"]),
    ],
    ids=["days", "summer time", "few days", "one moment", "minutes", "years", "weeks"],
)
def test_windows_suit_the_clock_and_the_span(times, windows):
    assert [window.name for window in fitted(time=times)[1].windows] == windows


def test_amounts_that_are_all_zero_still_give_features():
    ledger, plan = fitted(time=[0, 1], amount=0.0, currency=["EUR", "SEK"])
    assert list(all_payments(ledger, plan)["sender_sent_count_1m"]) == [1, 2]


def test_a_plan_needs_a_visible_payment():
    with pytest.raises(UserError, match="No payment is early enough"):
        fitted(until=5, time=[5, 6])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (pl.exclude("attribute:fee"), "'fee', which these rows lack"),
        ([pl.exclude("attribute:fee"), pl.lit("x").alias("attribute:fee")], "'fee' held numbers"),
    ],
)
def test_a_missing_or_changed_attribute_is_named(change, message):
    frame = random_payments(0)
    with pytest.raises(UserError, match=message):
        all_payments(ledger_of(frame.select(change)), plan_for(ledger_of(frame)))


@pytest.mark.parametrize("windows", [["1d", "7d"], ["7d", "1d", "28d"], ["0", "1d", "2d"]])
def test_windows_must_be_three_and_grow(windows):
    with pytest.raises(ValidationError, match="three durations"):
        FeatureSettings(windows=windows)
