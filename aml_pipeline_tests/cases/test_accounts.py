from collections import defaultdict

import polars as pl
import pytest

from aml_pipeline.cases.accounts import account_cases
from aml_pipeline.settings.cases import CaseSettings
from aml_pipeline.settings.clock import DAY, Clock
from aml_pipeline.settings.review_periods import EvenPeriods
from aml_pipeline_tests.cases.examples import (
    CLOCK,
    OUTSIDE,
    SEEDS,
    ledger_of,
    named_edges,
    payments_of,
    random_payments,
    shuffled,
)


def cases_of(payments, period, cap=3, clock=CLOCK):
    return account_cases(
        ledger_of(payments), CaseSettings(max_neighbours=cap), period and EvenPeriods(period, clock)
    )


@pytest.mark.parametrize("period", [None, 5 * DAY])
@pytest.mark.parametrize("cap", [3, 500])
@pytest.mark.parametrize("seed", SEEDS)
def test_cases_and_edges_equal_brute_force(seed, cap, period):
    payments = random_payments(seed)
    latest_first = ledger_of(payments).payments.reverse().select("time", "sender", "receiver")
    expected = defaultdict(list)
    for time, sender, receiver in latest_first.rows():
        suffix = f"@{time // period * 5}" if period else ""
        for own, other in [(sender, receiver), (receiver, sender)]:
            if own not in OUTSIDE:
                known = expected[own + suffix]
                if other not in (own, *OUTSIDE) and other + suffix not in known:
                    known.append(other + suffix)

    cases = cases_of(payments, period, cap)
    assert cases.table["time"].is_sorted()
    assert {name: sorted(others) for name, others in named_edges(cases).items()} == {
        name: sorted(others[:cap]) for name, others in expected.items()
    }


@pytest.mark.parametrize("seed", SEEDS)
def test_a_shuffled_period_alone_equals_the_whole(seed):
    payments = random_payments(seed)
    whole = cases_of(payments, 5 * DAY)
    alone = cases_of(shuffled(payments.filter(pl.col("time") // (5 * DAY) == 1)), 5 * DAY)
    expected = whole.table.filter(start=5 * DAY)
    assert alone.table.drop("account_code").equals(expected.drop("account_code"))
    assert named_edges(alone).items() <= named_edges(whole).items()


def test_a_case_spans_its_period_or_else_the_file():
    payments = payments_of((31, "a", "cash", 1), (33, "cash", "a", 1))
    monthly = cases_of(payments, 30 * DAY, clock=Clock(dated=True)).table
    assert monthly.select("case_id", "start", "time").rows() == [
        ("a@1970-01-31", 30 * DAY, 60 * DAY - 1)
    ]
    whole = cases_of(payments, None).table
    assert whole.select("case_id", "start", "time").rows() == [("a", 31 * DAY, 33 * DAY)]


@pytest.mark.parametrize("period", [None, DAY])
@pytest.mark.parametrize("rows", [[], [(0, "cash", "abroad", 1)]])
def test_no_internal_accounts_give_no_cases(rows, period):
    assert named_edges(cases_of(payments_of(*rows), period)) == {}
