import polars as pl
import pytest

from aml_pipeline.errors import UserError
from aml_pipeline.sources.formats import read_source
from aml_pipeline_tests.sources.ledgers import HEADER, ledger, read, write


def export(folder, column, debit, credit):
    """100 rows, in which every other one is a credit. Each of the two is an amount and a cell."""
    rows = (f"1,own,other,{(credit if n % 2 else debit).format(n + 1)}" for n in range(100))
    return write(folder / "a.csv", f"{HEADER},{column}", *rows)


BOOKINGS = [
    ("dc", "{},D", "{},C", "'dc' is a debit or credit flag, with the values 'c' and 'd'"),
    ("Ind", "{},DBIT", "{},CRDT", "'Ind' is a debit or credit flag"),
    ("way", "{},Out", "{},In", "'way' is a debit or credit flag"),
    ("is_credit", "{},0", "{},1", "'is_credit' is a debit or credit flag"),
    ("paid in", "{}.50,0.00", "0.00,{}.50", "'amount' is empty or 0 where column 'paid in' has"),
    ("paid in", "${}.50,", ",${}.50", "'amount' is empty or 0 where column 'paid in' has"),
    ("memo", "-{},x", "{},x", "50% of column 'amount' is negative"),
]


@pytest.mark.parametrize(("column", "debit", "credit", "cause"), BOOKINGS)
def test_bookings_are_refused_with_the_cause(tmp_path, column, debit, credit, cause):
    path = export(tmp_path, column, debit, credit)
    pl.read_csv(path).write_parquet(tmp_path / "a.parquet")
    for file in (path, tmp_path / "a.parquet"):
        with pytest.raises(UserError, match=rf"{file.name}: .*{cause}.*`sender_always_pays: true`"):
            read(file, max_bad_rows=0.9)


def test_the_other_amount_may_be_declared_as_the_one_received(tmp_path):
    with pytest.raises(UserError, match="money that comes in"):
        read(export(tmp_path, "in", "{},0", "0,{}"), {"amount_received": "in"})


def test_a_flag_is_found_where_the_credits_come_last(tmp_path, monkeypatch):
    monkeypatch.setattr("aml_pipeline.sources.csv_rows.BLOCK_LENGTH", 50)
    path = write(tmp_path / "a.csv", f"{HEADER},dc", *["1,a,b,5,D"] * 30, "1,a,b,5,C")
    with pytest.raises(UserError, match="debit or credit flag"):
        read(path)


def test_the_user_may_vouch_for_the_sender_and_a_model_goes_on_scoring(tmp_path):
    path = export(tmp_path, "dc", "{},D", "{},C")
    assert len(read(path, sender_always_pays=True)["payments"]) == 100
    assert len(read_source(ledger(path), [path], labels=False)["payments"]) == 100


@pytest.mark.parametrize(
    ("column", "even", "odd"),
    [
        ("card type", "{},debit", "{},credit"),
        ("kind", "{},DEBIT", "{},TRANSFER"),
        ("dc", "{},D", "{},D"),
        ("failed", "{},0", "0,1"),
        ("fee", "{0},{0}", "0,{}"),
        ("*", "{},x", "{},y"),
    ],
)
def test_ledgers_that_only_resemble_bookings_are_read(tmp_path, column, even, odd):
    assert len(read(export(tmp_path, column, even, odd))["payments"]) == 100


def test_refunds_are_ordinary(tmp_path):
    path = write(tmp_path / "a.csv", HEADER, *["1,a,b,5"] * 90, *["1,a,b,-5"] * 10)
    assert read(path)["payments"]["amount"].sum() == 400
