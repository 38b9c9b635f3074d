"""The calendar of the retail bank.

Payments are drawn in months of one pay period each, so that every month has one wage. Each is then
stretched over a month of the calendar.
"""

from datetime import date

import numpy as np
import polars as pl

from aml_pipeline.simulator.habits import FIRST_DAY, clock_times
from aml_pipeline.simulator.lawful import PAY_PERIOD_DAYS


def month_start(month: int) -> date:
    """The first day of a month, counted from 0."""
    return date(FIRST_DAY.year + month // 12, month % 12 + 1, 1)


def some_days(rng: np.random.Generator, months: int, count: int) -> pl.Series:
    """Dates within the months, from the second day on."""
    days = (month_start(months) - FIRST_DAY).days
    return pl.Series(np.datetime64(FIRST_DAY) + rng.integers(1, days, count))


def calendar_times(day: np.ndarray, months: int) -> pl.Series:
    """The time of each of the payments' days, which must be in rising order."""
    borders = np.searchsorted(day, np.arange(1, months) * PAY_PERIOD_DAYS)
    times = []
    for month, days in enumerate(np.split(day, borders)):
        length = (month_start(month + 1) - month_start(month)).days
        progress = days / PAY_PERIOD_DAYS - month
        times.append(clock_times(progress * length, month_start(month), length))
    return pl.concat(times)
