import numpy as np
import polars as pl
import pytest

from aml_pipeline.cases.ledger import EXTERNAL
from aml_pipeline.cases.payments import payment_cases
from aml_pipeline.settings.cases import CaseSettings
from aml_pipeline.settings.clock import DAY
from aml_pipeline_tests.cases.examples import (
    OUTSIDE,
    SEEDS,
    ledger_of,
    named_edges,
    payments_of,
    random_payments,
    rows_of,
    shuffled,
    streams_of,
)

SETTINGS = CaseSettings(look_back="3d")


def edges_of(payments):
    return named_edges(payment_cases(ledger_of(payments), SETTINGS))


def test_a_ledger_is_in_canonical_order_with_one_code_for_each_account():
    payments = random_payments(0)
    ledger = ledger_of(shuffled(payments))
    codes = {
        pair
        for side in ("sender", "receiver")
        for pair in ledger.payments.select(side, f"{side}_code").rows()
    }
    assert ledger.payments.select("time", "tie", "id").rows() == sorted(
        payments.select("time", "tie", "id").rows()
    )
    assert {name for name, code in codes if code == EXTERNAL} == set(OUTSIDE)
    assert sorted(code for _, code in codes if code != EXTERNAL) == list(range(11))


@pytest.mark.parametrize("depth", [1, 3])
@pytest.mark.parametrize("seed", SEEDS)
def test_edges_equal_brute_force(seed, depth):
    ledger = ledger_of(random_payments(seed))
    cases = payment_cases(ledger, CaseSettings(recent_payments=depth, look_back="3d"))
    payments = ledger.payments.to_dicts()
    assert rows_of(cases.edges) == [
        sorted({other for stream in streams_of(payments, row, 3 * DAY) for other in stream[:depth]})
        for row in range(len(payments))
    ]


@pytest.mark.parametrize("seed", SEEDS)
def test_a_shuffled_slice_with_its_look_back_equals_the_whole(seed):
    payments = random_payments(seed)
    alone = edges_of(shuffled(payments.filter(pl.col("time").is_between(2 * DAY, 7 * DAY))))
    whole = edges_of(payments)
    for name in payments.filter(pl.col("time").is_between(5 * DAY, 7 * DAY))["id"]:
        assert alone[name] == whole[name]


@pytest.mark.parametrize("seed", SEEDS)
def test_identical_rows_have_identical_neighbours(seed):
    seen = {}
    for name, neighbours in edges_of(random_payments(seed)).items():
        contents = [neighbour.split("#")[0] for neighbour in neighbours]
        assert seen.setdefault(name.split("#")[0], contents) == contents


def test_external_accounts_link_nobody():
    payments = payments_of((0, "cash", "a", 1), (1, "cash", "b", 1), (2, "cash", "abroad", 1))
    assert not any(edges_of(payments).values())


def test_a_hub_paying_everyone_at_once_keeps_its_edges_bounded():
    rows = np.arange(200_000)
    payments = pl.DataFrame({"id": rows, "tie": rows, "receiver": rows}).select(
        "tie",
        pl.col("id", "receiver").cast(pl.String),
        time=pl.lit(0, pl.Int64),
        sender=pl.lit("h"),
    )
    assert set(payment_cases(ledger_of(payments), SETTINGS).edges.degrees) == {2}


def test_no_payments_give_no_cases():
    assert edges_of(payments_of()) == {}
