"""Forgetting and retention reach the stored accounts, owners and customers."""

import polars as pl
import pytest

from aml_pipeline_tests.parties.banks import IBAN_1, PAYMENTS, ROWS
from aml_pipeline_tests.sources.ledgers import write


def stored_text(bank):
    """Every value in every table of the ledger, and its descriptions."""
    folder = bank.ledger.folder.path
    tables = [*folder.glob("aside/*"), *folder.glob("payments/since=*/*")]
    rows = [str(pl.read_parquet(path).rows()) for path in tables]
    return " ".join([*rows, *(path.read_text() for path in folder.glob("versions/*"))])


@pytest.mark.parametrize("name", ["001", "de89 3704 0044 0532 0130 00"])
def test_a_forgotten_account_goes_under_all_its_names_and_a_joint_holder_stays(bank, name):
    bank.admit()
    assert bank.aml("forget", "--account", name, "--yes").returncode == 0
    bank.deliver("again.csv", PAYMENTS)
    assert bank.ids() == ["p3", "p4"]
    assert not any(word in stored_text(bank) for word in ("'001'", IBAN_1, "de89 "))
    assert {row[0] for row in bank.rows("customers")} == {"C1", "C2", "C3"}
    assert not bank.failed()


def test_a_forgotten_customer_stays_out_until_they_pay_again(bank):
    write(bank.folder / "sar.csv", "customer_id", "C2", "C3")
    bank.configure(labels={"path": "sar.csv", "id": "customer_id"}).admit()
    before = bank.ledger.parties()
    bank.aml("forget", "--account", "003", "--yes")
    for role, rows in ROWS.items():
        assert "C3" not in stored_text(bank)
        bank.rewrite(role, rows[::-1])
        bank.admit()
        assert not bank.failed()
    assert not any(word in stored_text(bank) for word in ("'003'", "C3"))
    assert bank.label_tables()["labels"]["id"].to_list() == ["C2"]
    bank.deliver("day2.csv", ["p5,2024-03-03 09:00,003,002,5"])
    assert all(table.equals(before[role]) for role, table in bank.ledger.parties().items())


def test_retention_drops_rows_that_ended_and_customers_who_left(bank):
    bank.configure(retention="30d")
    bank.rewrite("owners", [*ROWS["owners"], "003,C4,,2024-01-20", "003,C2,,2024-02-20"])
    bank.append("customers", "C4,2023-01-01,,gone,1", "C2,2023-01-01,,former,1")
    assert not any(word in stored_text(bank) for word in ("C4", "gone", "former"))
    assert len(bank.rows("owners")) == len(ROWS["owners"]) + 1
    assert not bank.failed()
