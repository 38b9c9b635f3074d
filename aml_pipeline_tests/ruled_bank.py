"""A small bank whose only labels are the outcomes of its rules' alerts."""

from datetime import date, timedelta
from functools import cache

import numpy as np
import polars as pl

from aml_pipeline_tests.graphs import write_home

ACCOUNTS, WEEKS, FIRST_TEST_WEEK = 80, 16, 11
FIRST_DAY = date(2025, 1, 2)  # a Thursday, as the start of every 7d period is
DATES = {"id": "account", "active_from": "from", "active_to": "to"}


def week_start(week):
    return FIRST_DAY + timedelta(weeks=week)


@cache
def truth():
    """A row for each account and week. Some laundering is `hidden` from any model."""
    rng, size = np.random.default_rng(0), ACCOUNTS * WEEKS
    weeks = np.repeat(np.arange(WEEKS), ACCOUNTS)
    illicit = rng.random(size) < 0.2
    cases = pl.DataFrame(
        {
            "account": [f"{number:04}" for number in np.tile(np.arange(ACCOUNTS), WEEKS)],
            "week": weeks,
            "from": [week_start(int(week)) for week in weeks],
            "illicit": illicit,
            "hidden": rng.random(size) < 0.25,
            "cash": rng.random(size) < np.where(illicit, 0.4, 0.2),
            "speed": rng.random(size) < 0.15,
            "closed": rng.random(size) < 0.85,
        }
    )
    return cases.with_columns(
        to=pl.col("from") + timedelta(days=6),
        case_id=pl.format("{}@{}", "account", "from"),
        ruled=pl.col("cash") | pl.col("speed"),
        outcome=pl.when("illicit").then(pl.lit("illicit")).otherwise(pl.lit("licit")),
    )


def rule_alerts():
    fired = truth().unpivot(
        ["cash", "speed"], index=["account", "from", "to"], variable_name="rule"
    )
    return fired.filter("value").drop("value")


def outcomes(cases):
    return cases.select("account", "from", "to", "outcome")


def ruled_home(folder, **settings):
    entry = {
        "format": "ledger",
        "path": "payments.csv",
        "columns": {"time": "day", "sender": "account", "receiver": "to", "amount": "amount"},
        "external_accounts": ["out"],
        "unit": "account",
        "review_period": "7d",
        "period": "7d",
        "labels": {"path": "labels", "label": "outcome"} | DATES,
        "rules": {"path": "rules.csv", "scenario": "rule"} | DATES,
        "split": {"test_from": str(week_start(FIRST_TEST_WEEK))},
        "detectors": ["gbdt"],
        "alerts": {"budget": 12},
    }
    home = write_home(folder, {"bank": entry | settings})
    cases, rng = truth(), np.random.default_rng(1)
    is_visible = (cases["illicit"] & ~cases["hidden"]).to_numpy()
    amounts = rng.lognormal(np.where(is_visible, 8.0, 5.0), 0.6, (2, len(cases))).round(2)
    paid = [
        cases.select("account", day=day, to=pl.lit("out"), amount=own)
        for day, own in zip(("from", "to"), amounts, strict=True)
    ]
    pl.concat(paid).write_csv(folder / "payments.csv")
    rule_alerts().write_csv(folder / "rules.csv")
    (folder / "labels").mkdir()
    outcomes(cases.filter("ruled", "closed")).write_csv(folder / "labels" / "outcomes.csv")
    return home
