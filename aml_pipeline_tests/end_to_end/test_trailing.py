"""Customers who are scored every night, on a trailing window."""

from dataclasses import replace
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

import polars as pl
import pytest

import aml_pipeline
from aml_pipeline.evaluation.alert_rule import AlertRule
from aml_pipeline.scoring.trailing import Trailing
from aml_pipeline.settings.clock import DAY
from aml_pipeline.settings.review_periods import CalendarPeriods
from aml_pipeline_tests.kinds.banks import kind
from aml_pipeline_tests.retail_banks import retail_home, small_bank
from aml_pipeline_tests.runs import aml, score_new, train

pytestmark = pytest.mark.usefixtures("blank_charts")
SETTINGS = {
    "scoring": {"trailing": True, "start": "2024-08-28"},
    "alerts": {"budget": 60, "threshold": "none"},
}


def until(day):
    bank = small_bank()
    return replace(bank, bookings=bank.bookings.filter(pl.col("booked_at") < day))


def table(home, name):
    return aml_pipeline.load("bank", name, home.settings_file).collect()


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """Five nights are scored in one catch-up, and then two more."""
    folder = tmp_path_factory.mktemp("trailing")
    train(retail_home(folder, until(datetime(2024, 9, 2)), **SETTINGS))
    for day in (2, 4):
        home = retail_home(folder, until(datetime(2024, 9, day)), **SETTINGS)
        score_new(home)
    return home


def test_each_night_scores_its_window_and_the_last_of_a_month_scores_the_month(home):
    names = table(home, "scores").select("period", pl.col("case_id").str.extract("@(.*)")).unique()
    assert sorted(names.rows()) == [
        ("2024-08-28", "2024-07-29+31d"),
        ("2024-08-29", "2024-07-30+31d"),
        ("2024-08-30", "2024-07-31+31d"),
        ("2024-08-31", "2024-08-01"),
        ("2024-09-01", "2024-08-02+31d"),
        ("2024-09-02", "2024-08-03+31d"),
        ("2024-09-03", "2024-08-04+31d"),
    ]


def test_each_night_alerts_its_highest_customers_who_have_no_alert_yet(home):
    scores, alerts, seen = table(home, "scores"), table(home, "alerts"), []
    for (night,), cases in scores.sort("period", "rank").group_by("period", maintain_order=True):
        customers = cases["case_id"].str.extract("(.*)@")
        expected = [name for name in customers if name not in seen][:2]  # 60 in 31 nights
        assert alerts.filter(period=night).sort("rank")["account"].to_list() == expected
        seen += expected
    assert len(seen) == 14


def test_a_second_run_issues_nothing(home):
    before = table(home, "alerts")
    score_new(home)
    assert table(home, "alerts").equals(before)


def test_a_window_gets_a_verdict_for_each_month(home, tmp_path):
    aml(home, "alerts", "bank", "--verdicts", "--out", tmp_path / "sheet.csv", check=True)
    spans = pl.read_csv(tmp_path / "sheet.csv").select("period_from", "period_to").unique()
    assert {("2024-08-04", "2024-08-31"), ("2024-09-01", "2024-09-03")} < set(spans.rows())
    assert all(first[:7] == last[:7] for first, last in spans.rows())


@pytest.mark.parametrize("zone", ["UTC", "Europe/Berlin", "America/New_York"])
def test_a_window_holds_whole_days_with_one_payday(zone):
    trailing, last_days = Trailing(CalendarPeriods("month", zone), DAY), []
    for night in range(20_089 * DAY, 20_454 * DAY, DAY):  # 2025
        start, end = trailing.span(night)
        first, following = (
            datetime.fromtimestamp(t / 1e6, ZoneInfo(zone)) for t in (start, end + 1)
        )
        assert night <= end < night + DAY
        assert first.hour == following.hour == 0
        days = [first + timedelta(day) for day in range((following - first).days)]
        assert [day.day for day in days].count(25) == 1
        name = (trailing.window(night) or trailing.reviews).name(start)
        assert trailing.reviews.span_named(name) == (start, end)
        assert trailing.rule(AlertRule(0.31, None), night).budget == 0.31 / len(days)
        last_days.append(days[-1].date())
    assert len(set(last_days)) == 365


@pytest.mark.parametrize("zone", ["UTC", "Europe/Berlin", "America/New_York"])
def test_the_last_day_of_a_month_names_the_night_that_scores_it(zone):
    recipe = kind().recipe.model_copy(update={"time_zone": zone})
    end = recipe.periods.span_named("2025-08-01")[1]
    assert recipe.read_night(date(2025, 8, 31), "--as-of") == end // DAY * DAY
