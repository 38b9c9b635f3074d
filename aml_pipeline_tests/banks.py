"""A small simulated bank whose days arrive as files."""

import tempfile
from functools import cache
from pathlib import Path

import polars as pl

from aml_pipeline.simulator.bank import simulate_bank
from aml_pipeline_tests.graphs import write_home

DAYS = 40
# Short enough that scoring a day really leaves older rows unread.
SHORT_MEMORY = {"features": {"windows": ["1d", "2d", "4d"]}, "cases": {"look_back": "2d"}}


@cache
def _bank():
    with tempfile.TemporaryDirectory() as folder:
        entry = simulate_bank(Path(folder), 8000, seed=1, days=DAYS)
        payments = pl.read_csv(Path(folder) / "payments.csv", infer_schema=False)
    return entry, list(
        payments.sort("time").with_columns(day=pl.col("time").str.head(10)).partition_by("day")
    )


def day(number):
    return _bank()[1][number].drop("day")


def date_of(number):
    return _bank()[1][number]["day"][0]


def deliver(home, numbers, change=lambda rows: rows, name="day"):
    folder = home.settings_file.parent / "days"
    folder.mkdir(exist_ok=True)
    for number in numbers:
        change(day(number)).write_csv(folder / f"{name}{number}.csv")


def bank_home(folder, days, top_level=None, **settings):
    entry = _bank()[0] | {"path": "days", "detectors": ["gbdt"], "alerts": {"budget": 8}}
    home = write_home(folder, {"bank": entry | SHORT_MEMORY | settings}, **top_level or {})
    deliver(home, range(days))
    return home
