"""Bad rows in the tables of parties are named with their place, and the night goes on."""

import pytest

from aml_pipeline.admission.step import held_news
from aml_pipeline.errors import UserError
from aml_pipeline.ledger.party_faults import party_checks
from aml_pipeline_tests.parties.banks import IBAN_1, ROWS, TABLES
from aml_pipeline_tests.sources.ledgers import write


@pytest.mark.parametrize(
    ("role", "row", "rule", "words"),
    [
        ("accounts", f"003,{IBAN_1.lower()}", "one_account_per_alias", "but '001' on line 2"),
        ("accounts", "003,001", "one_account_per_alias", "'001' names the account '003'"),
        ("accounts", ",DE1", "readable_parties", "the id is empty"),
        ("owners", "004,C1,,", "owners_hold_own_accounts", "'004' is no id or alias"),
        ("owners", "003,C1,2024-02-01,2024-01-01", "readable_parties", "lies before since"),
        ("customers", "C3,2024-02-01,,sme,1", "one_row_per_date", "before the one on line 5"),
        ("customers", "C1,2024-03-02,,sme,1", "one_row_per_date", "same time on line 3"),
        ("customers", "C1,2024-13-45,,sme,1", "readable_parties", "not a time"),
        ("customers", "C1,2024-04-01,,sme,lots", "readable_parties", "not a number"),
    ],
)
def test_a_bad_row_is_named_and_changes_nothing_until_it_is_mended(bank, role, row, rule, words):
    before = bank.admit().ledger.parties()
    bank.append(role, row)
    assert list(bank.failed()) == [rule]
    assert f"{role}.csv, line {len(ROWS[role]) + 2}: " in bank.failed()[rule]
    assert words in bank.failed()[rule]
    assert all(table.equals(before[name]) for name, table in bank.ledger.parties().items())
    bank.append(role)
    assert not bank.failed()


def test_the_sound_rows_of_a_faulty_version_go_on_and_training_stops(bank):
    bank.admit()
    bank.rewrite("customers", ["C1,never,,sme,1", "C2,2024-01-01,,private,5"])
    done = bank.aml("admit")
    assert done.returncode == 2
    assert "customers.csv, line 2" in done.stderr
    assert "customers.csv, line 2" in bank.aml("held").stdout
    assert [row[0::3] for row in bank.rows("customers")] == [
        ("C1", "student"),
        ("C1", "retail"),
        ("C2", "private"),
    ]
    assert "readable_parties 1" in held_news(bank.run)[1]
    with pytest.raises(UserError, match=r"readable_parties failed.*\n.*customers.csv, line 2"):
        bank.validated().output()
    assert bank.configure(max_bad_rows=1).aml("admit").returncode == 0


@pytest.mark.parametrize("content", [None, "", "account_no,customer_id,since,until", "a,b\n1,2"])
def test_a_table_that_cannot_be_read_stays_as_it_was(bank, content):
    bank.configure(max_bad_rows=100).admit()
    before, path = bank.rows("owners"), bank.folder / "owners.csv"
    path.unlink() if content is None else path.write_text(content)
    bank.deliver("day2.csv", ["p5,2024-03-03 09:00,001,002,5"])
    assert "owners.csv" in bank.failed()["readable_parties"]
    assert bank.rows("owners") == before
    assert "p5" in bank.ids()
    bank.append("owners")
    assert not bank.failed()


def test_a_payment_without_a_holder_is_named_on_the_night_that_brings_it(bank):
    bank.rewrite("owners", ["001,C1,,2024-03-02", *ROWS["owners"][1:]])
    bank.admit()
    assert not bank.failed()
    night = ["p5,2024-03-02 23:59,001,002,5", f"p6,2024-03-03 00:00,002,{IBAN_1},5"]
    bank.deliver("day2.csv", [*night, "p7,2024-03-03 09:00,001,002,5"])
    assert (
        "day2.csv, line 3: nobody holds '001' at 2024-03-03; its payments without a holder: 2"
        in bank.failed()["accounts_have_holders"]
    )
    bank.configure(unit="account").admit()
    assert not bank.failed()
    bank.configure(external_accounts=["001"]).admit()
    assert not bank.failed()


@pytest.mark.parametrize(
    ("rows", "words"),
    [(["1,", "2,"], "line 2: payments write '1' in another"), (["A,"], "no payment names 'A'")],
)
def test_accounts_that_the_payments_spell_otherwise_are_not_taken_for_outsiders(bank, rows, words):
    bank.configure(unit="account", owners=None, customers=None).rewrite("accounts", rows)
    bank.admit()
    assert words in bank.failed()["accounts_match_ledger"]


def test_a_holder_without_attributes_is_counted_and_a_misspelt_one_fails(bank):
    bank.append("owners", "003,C4,,")
    assert not bank.failed()
    assert "are missing: 1, such as the one on line 6" in party_checks(bank.ledger, 0)[-1].message
    bank.append("customers", "c4,2024-01-01,,sme,1")
    assert "line 6: 'C4' is spelt 'c4'" in bank.failed()["customers_match_owners"]


def test_times_of_another_kind_than_the_payments_are_refused(bank):
    bank.configure(time_unit="day", owners=TABLES["owners"] | {"valid_to": None}, customers=None)
    bank.rewrite("owners", ["001,C1,17,"])
    with pytest.raises(UserError, match="times in `owners` are numbers"):
        bank.admit()


def labelled(bank, column, *ids, **settings):
    write(bank.folder / "sar.csv", column, *ids)
    bank.configure(labels={"path": "sar.csv", "id": column}, **settings)
    tables = bank.validated().load(labels=lambda rows: rows)
    return tables.facts.labelled, tables["labels"]["id"].to_list()


def test_labels_name_customers_accounts_or_payments(bank):
    assert labelled(bank, "subject", "C2") == ("customer", ["C2"])
    assert labelled(bank, "iban", IBAN_1.lower(), "003") == ("account", ["001", "003"])
    assert labelled(bank, "payment_id", "p2") == ("payment", ["p2"])


def test_labels_of_another_kind_or_of_strangers_are_refused(bank):
    with pytest.raises(UserError, match=r"sar\.csv, line 3: 'C9' is in neither"):
        labelled(bank, "customer_id", "C1", "C9")
    with pytest.raises(UserError, match="look like those of accounts, not customers"):
        labelled(bank, "subject", "001")
    with pytest.raises(UserError, match="Set `unit: customer`"):
        labelled(bank, "subject", "C1", unit="account")
