"""Bookings give the payments of their equivalent ledger, and later ones change no earlier one."""

import random
from datetime import datetime, timedelta

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from aml_pipeline.settings.clock import DAY
from aml_pipeline.sources.formats import read_source
from aml_pipeline_tests.bookings.banks import Bank, draw_bank, plain

IS_DEBIT = pl.col("dc") == "D"
SIGNED = pl.when(IS_DEBIT).then(-pl.col("amount")).otherwise("amount")
# For each way to write the direction: the columns' roles, and their values.
SPELLINGS = {
    "flag": ({}, {"dc": pl.col("dc").replace({"D": "DBIT", "C": "CRDT"})}),
    "flag and sign": ({}, {"amount": SIGNED}),
    "sign": ({"direction": None}, {"amount": SIGNED}),
    "two columns": (
        {"direction": None, "amount": None, "debit": "out", "credit": "in"},
        {"out": pl.when(IS_DEBIT).then("amount"), "in": pl.col("amount") * ~IS_DEBIT},
    ),
}


@pytest.mark.parametrize("references", ["unique", "reused", None])
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_bookings_give_the_payments_of_their_ledger(bank, spelling, references):
    roles, values = SPELLINGS[spelling]
    bank.configure(roles | ({} if references else {"payment": None, "id": None}))
    for seed in range(2):
        payments, bookings = draw_bank(f"{spelling}{seed}", references)
        bank.export(
            "all.csv", bookings.with_columns(**values).sample(fraction=1, shuffle=True, seed=seed)
        )
        assert plain(read_source(bank.run.settings.source)["payments"]) == payments


@pytest.mark.usefixtures("small_pages")
@pytest.mark.parametrize("references", ["unique", None])
def test_any_batching_in_any_order_gives_the_same_ledger(tmp_path, references):
    payments, bookings = draw_bank(1, references, count=80)
    whole, parts = Bank(tmp_path / "whole"), Bank(tmp_path / "parts")
    whole.export("all.csv", bookings)
    whole.admit()
    shuffled = bookings.sample(fraction=1, shuffle=True, seed=1)
    weeks = shuffled.with_columns(week=pl.col("time").dt.week()).partition_by("week")
    for number, some in enumerate([*weeks[:2], *pl.concat(weeks[2:]).iter_slices(40)]):
        parts.export(f"{number}.csv", some)
        parts.admit()
    assert len(parts.ledger.contents.pages) > 2
    assert plain(parts.payments()) == payments
    assert_frame_equal(*(one.payments().drop("file", "line") for one in (whole, parts)))
    assert parts.ledger.periods(DAY) == whole.ledger.periods(DAY)
    assert plain(parts.delta_table()) == payments
    assert plain(parts.loaded().with_columns(pl.col("time").dt.epoch())) == payments


@pytest.mark.usefixtures("small_pages")
@pytest.mark.parametrize("references", ["unique", "reused"])
def test_later_bookings_change_no_earlier_payment(bank, references):
    """It holds also where sides are missing, name nobody or differ by a fee."""
    rng, (_, bookings) = random.Random(2), draw_bank(2, references, count=120)
    chance = pl.Series([rng.random() for _ in range(len(bookings))])
    bookings = bookings.with_columns(
        other=pl.when(chance < 0.8).then("other"),
        amount=pl.col("amount") - (chance < 0.1),
        ref=pl.when((chance - 0.5).abs() > 0.1).then("ref"),
    ).filter((chance - 0.25).abs() > 0.05)
    so_far, days, start = None, {}, datetime(2024, 3, 1)
    for number in range(5):
        end = start + timedelta(days=7)
        bank.export(f"{number}.csv", bookings.filter(pl.col("time").is_between(start, end, "left")))
        bank.admit()
        now = bank.payments()
        if so_far is not None:
            assert_frame_equal(now.filter(pl.col("time").cast(pl.Datetime("us")) < start), so_far)
        assert days.items() <= bank.ledger.periods(DAY).items()
        so_far, days, start = now, bank.ledger.periods(DAY), end
    at_once = read_source(bank.run.settings.source)["payments"]
    assert_frame_equal(at_once, so_far, check_row_order=False)
