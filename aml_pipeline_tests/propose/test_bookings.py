"""What `aml add` proposes for bookings, and for the tables that a bank keeps beside them."""

import pytest

from aml_pipeline_tests.propose.proposals import blanks, proposed, read_entry
from aml_pipeline_tests.retail_banks import small_bank
from aml_pipeline_tests.sources.ledgers import write


@pytest.mark.parametrize(
    ("header", "debit", "credit"),
    [
        ("amount,type", "5,Debit", "5,Credit"),
        ("amount,CdtDbtInd", "5,DBIT", "5,CRDT"),
        ("amount", "-5", "5"),
        ("Money Out,Money In", "5,", ",5"),
    ],
)
def test_each_way_to_write_the_direction_is_recognised(tmp_path, header, debit, credit):
    rows = [f"t1,2024-03-01,A,B,{debit}", f"t1,2024-03-02,B,A,{credit}"]
    path = write(tmp_path / "a.csv", f"transaction_id,date,account,counterparty,{header}", *rows)
    entry = proposed(path)
    assert (entry["format"], entry["columns"]["payment"]) == ("bookings", "transaction_id")
    payments = read_entry(entry, tmp_path)["payments"]
    assert payments.select("sender", "receiver", "amount").rows() == [("A", "B", 5)]


def test_flags_of_unknown_meaning_are_left_to_the_user(tmp_path):
    rows = ["2024-03-01,A,X,1,5", "2024-03-01,A,Y,2,5"]
    entry = proposed(write(tmp_path / "a.csv", "date,account,counterparty,direction,amount", *rows))
    assert blanks(entry) == {"debit_values", "credit_values"}


def test_a_banks_folder_gives_all_of_its_tables(tmp_path):
    small_bank().write(tmp_path / "bank")
    entry, expected = proposed(tmp_path / "bank"), small_bank().entry("bank")
    for setting in ("format", "unit", "review_period", "columns", "accounts", "owners"):
        assert entry[setting] == expected[setting]
    assert (entry["customers"], entry["rules"]) == (expected["customers"], expected["rules"])
    assert entry["labels"]["known_at"] == expected["labels"]["known_at"]
    assert "unknown_values" in blanks(entry)
