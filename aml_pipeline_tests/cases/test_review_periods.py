"""Review periods, against dates that were worked out by hand."""

from datetime import date, datetime

import numpy as np
import pytest

from aml_pipeline.cases.build import CaseRecipe
from aml_pipeline.evaluation.windows import choose_windows
from aml_pipeline.settings.clock import DAY, Clock
from aml_pipeline.settings.pipeline import Settings
from aml_pipeline.settings.review_periods import CalendarPeriods, EvenPeriods, checked_review_period
from aml_pipeline.settings.sources import Source


def at(text):
    return round(datetime.fromisoformat(text + "Z").timestamp()) * 1_000_000


@pytest.mark.parametrize(
    ("unit", "zone", "moment", "first", "following", "name"),
    [
        ("month", "UTC", "2024-02-29T23:59", "2024-02-01T00:00", "2024-03-01T00:00", "2024-02-01"),
        ("month", "UTC", "2025-12-31T12:00", "2025-12-01T00:00", "2026-01-01T00:00", "2025-12-01"),
        (
            "month",
            "Europe/Berlin",
            "2025-09-30T22:00",
            "2025-09-30T22:00",
            "2025-10-31T23:00",
            "2025-10-01",
        ),
        (
            "month",
            "America/New_York",
            "2025-10-01T03:59",
            "2025-09-01T04:00",
            "2025-10-01T04:00",
            "2025-09-01",
        ),
        ("week", "UTC", "2025-01-05T23:00", "2024-12-30T00:00", "2025-01-06T00:00", "2024-12-30"),
        (
            "week",
            "Europe/Berlin",
            "2025-10-26T12:00",
            "2025-10-19T22:00",
            "2025-10-26T23:00",
            "2025-10-20",
        ),
    ],
)
def test_a_period_follows_the_calendar_of_its_zone(unit, zone, moment, first, following, name):
    periods, span = CalendarPeriods(unit, zone), (at(first), at(following) - 1)
    assert periods.span(at(moment)) == span == periods.span_named(name)
    assert periods.name(span[0]) == name
    assert span[1] - span[0] < periods.longest


def test_even_periods_are_found_by_their_names():
    periods = EvenPeriods(7 * DAY, Clock(dated=False))
    assert periods.span(-1) == (-7 * DAY, -1)
    assert periods.span_named(periods.name(14 * DAY)) == (14 * DAY, 21 * DAY - 1)


@pytest.mark.parametrize("text", ["0d", "0", "monthly", "1 month"])
def test_other_review_periods_are_refused(text):
    with pytest.raises(ValueError, match="month, week"):
        checked_review_period(text)


@pytest.mark.parametrize("written", [date(2025, 10, 1), "2025-10-01", "2025-10-01 00:00"])
@pytest.mark.parametrize("zone", ["America/New_York", "Europe/Berlin"])
def test_a_test_from_the_first_of_october_starts_with_october(zone, written):
    months = CalendarPeriods("month", zone)
    ends = np.array([months.span_named(f"2025-{month:02}-01")[1] for month in range(1, 13)])
    recipe = CaseRecipe(
        unit="account",
        labelled="account",
        clock=Clock(True),
        links={},
        review_period="month",
        time_zone=zone,
    )
    settings = Settings(source=Source(format="ledger"), split={"test_from": written})
    assert months.name(choose_windows(ends, 0, recipe, settings).test_from) == "2025-10-01"
