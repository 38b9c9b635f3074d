"""Drift and volume where customers are scored by the month, from July to September."""

from dataclasses import replace
from datetime import date

import polars as pl
import pytest

from aml_pipeline.admission.start import start_run
from aml_pipeline.scoring.scores import Scores
from aml_pipeline_tests.graphs import TINY
from aml_pipeline_tests.retail_banks import small_bank
from benchmarks.homes import DATASET
from benchmarks.monitoring.retail import MONTHLY_CHANGES, MonthlyWatch, monthly_alarms

pytestmark = pytest.mark.usefixtures("blank_charts")

DAY = pl.col("booked_at").dt.date()


@pytest.fixture(scope="module")
def watch(tmp_path_factory, blank_charts):
    return MonthlyWatch.train(tmp_path_factory.mktemp("monthly"), small_bank(), **TINY)


@pytest.fixture(scope="module")
def faulty(watch):
    """August loses a risk rating, a day and most of another. September is in cents as well."""
    bank = MONTHLY_CHANGES["risk_rating"](small_bank(), date(2024, 8, 1))
    bank = MONTHLY_CHANGES["amount"](bank, date(2024, 9, 1))
    is_thinned = (date(2024, 8, 21) == DAY) & (pl.col("channel") != "cash")
    lost = bank.bookings.filter((date(2024, 8, 13) == DAY) | is_thinned)
    bookings = bank.bookings.join(lost, on="reference", how="anti")
    return watch.scored_home(replace(bank, bookings=bookings))


def test_a_steady_bank_is_quiet(watch):
    assert monthly_alarms(watch.scored_home(small_bank())) == [[], [], []]


def test_a_change_is_named_in_its_own_month(faulty):
    july, august, september = monthly_alarms(faulty)
    assert july == []
    assert "risk_rating=medium" in str(august)
    assert "amount has PSI" not in str(august)
    assert "amount has PSI" in str(september)


def test_a_months_last_night_names_its_missing_and_thin_days(faulty):
    run = start_run(faulty, DATASET, labels=False)
    outcome = Scores(run, ["2024-08-31"], only_pending=False).materialise()
    messages = {check.rule: check.message for check in outcome.checks}
    assert "2024-08-13 has no rows" in messages["no_missing_periods"]
    assert "2024-08-21 has" in messages["usual_volume"]
    assert "2024-07" not in str(messages)
