"""The tables of accounts, owners and customers, as admission reads and stores them."""

import pickle
import sqlite3

import polars as pl
import pytest

from aml_pipeline.admission.start import start_run, trained_digest
from aml_pipeline.errors import UserError
from aml_pipeline.ledger.version import LedgerVersion
from aml_pipeline.model.card import describe_source
from aml_pipeline.orchestration.activity import file_states
from aml_pipeline.settings.clock import DAY
from aml_pipeline.sources.formats import read_source
from aml_pipeline.sources.party_files import PartyReader
from aml_pipeline_tests.parties.banks import HEADERS, IBAN_1, IBAN_2, OUTSIDER, ROWS, TABLES
from aml_pipeline_tests.runs import files_holding
from aml_pipeline_tests.sources.ledgers import moment, write

JANUARY, CHANGE, JULY = moment(2024, 1, 1), moment(2024, 3, 2), moment(2024, 7, 1)
EXPECTED = {
    "accounts": [("001", "001"), ("001", IBAN_1), ("002", "002"), ("002", IBAN_2), ("003", "003")],
    "owners": [
        ("001", "C1", None, None),
        ("002", "C1", None, None),
        ("002", "C2", JANUARY, None),
        ("003", "C3", None, None),
    ],
    "customers": [
        ("C1", JANUARY, CHANGE - 1, "student", 100.0),
        ("C1", CHANGE, None, "retail", 2500.5),
        ("C2", JANUARY, None, "sme", 9000.0),
        ("C3", JANUARY, JULY - 1, "retail", None),
    ],
}
SIDES = [("001", "002"), ("001", "003"), ("002", OUTSIDER), (OUTSIDER, "003")]


def rows_of(parties):
    return {role: parties[role].rows() for role in EXPECTED}


def test_the_ledger_and_a_loose_reading_give_the_tables_and_ids_for_aliases(bank):
    bank.admit()
    loose = read_source(bank.run.settings.source)
    assert rows_of(bank.ledger.parties()) == rows_of(loose) == EXPECTED
    assert bank.sides() == loose["payments"].select("sender", "receiver").rows() == SIDES
    assert not bank.failed()
    assert rows_of(pickle.loads(pickle.dumps(bank.ledger)).parties()) == EXPECTED


def test_row_order_and_repeated_rows_change_nothing(bank):
    for role, rows in ROWS.items():
        bank.rewrite(role, [*reversed(rows), rows[0]])
    bank.admit()
    assert rows_of(bank.ledger.parties()) == EXPECTED
    assert not bank.failed()


def test_without_accounts_those_of_owners_are_the_banks(bank):
    bank.configure(accounts=None).rewrite("owners", ["001,C1,,", f"{IBAN_2.lower()},C2,,"])
    bank.admit()
    assert bank.rows("accounts") == [("001", "001"), (IBAN_2.lower(), IBAN_2)]
    assert bank.sides()[0] == ("001", IBAN_2.lower())


def test_a_holder_who_is_listed_twice_holds_the_account_once(bank):
    spans = ["2024-01-01,2024-01-31", "2024-01-15,2024-01-20", "2024-02-01,2024-02-10"]
    bank.append("owners", *(f"003,C1,{span}" for span in [*spans, "2024-02-12,"]))
    assert [row[2:] for row in bank.rows("owners") if row[:2] == ("003", "C1")] == [
        (JANUARY, moment(2024, 2, 11) - 1),
        (moment(2024, 2, 12), None),
    ]


def test_a_row_may_end_on_the_day_when_the_next_begins(bank):
    bank.rewrite("customers", ["C1,2024-01-01,2024-03-02,student,100", *ROWS["customers"][1:]])
    bank.admit()
    assert bank.rows("customers") == EXPECTED["customers"]
    assert not bank.failed()


@pytest.mark.parametrize("end", ["9999-12-31 23:59:59", "31.12.9999", "99991231", "N/A"])
def test_the_end_of_time_is_an_open_end_in_any_zone(bank, end):
    bank.configure(time_zone="America/New_York").append("owners", f"003,C1,,{end}")
    assert ("003", "C1", None, None) in bank.rows("owners")
    assert not bank.failed()


def test_a_table_has_its_own_spelling_and_codes_can_be_declared_text(bank):
    customers = TABLES["customers"] | {"date_order": "day_first", "text_attributes": ["segment"]}
    header = HEADERS["customers"].replace(",", ";")
    write(bank.folder / "customers.csv", header, "C1;02.03.2024;;7;1.200,50 €")
    bank.configure(customers=customers).admit()
    assert bank.rows("customers") == [("C1", CHANGE, None, "7", 1200.5)]


def test_only_a_changed_table_is_parsed_and_the_ledger_stays_the_same_one(bank, monkeypatch):
    first = bank.admit().ledger
    parsed, read = [], PartyReader.read
    monkeypatch.setattr(PartyReader, "read", lambda *a: parsed.append(a[1].role) or read(*a))
    assert bank.admit().ledger.number == first.number
    bank.rewrite("owners", ROWS["owners"])
    assert bank.admit().ledger.digest == first.digest
    later = bank.append("customers", "C2,2024-04-01,,sme,1").ledger
    assert parsed == ["customers"]
    assert later.name == first.name
    assert later.digest != first.digest
    assert later.periods(DAY) == first.periods(DAY)
    assert rows_of(LedgerVersion.open(first.folder.path, first.number).parties()) == EXPECTED


def test_a_new_alias_applies_to_earlier_payments(bank):
    bank.admit()
    bank.append("accounts", f"003,{OUTSIDER}")
    assert bank.sides()[2:] == [("002", "003"), ("003", "003")]


def test_the_run_says_that_accounts_have_left_the_table(bank):
    bank.configure(unit="account", owners=None, customers=None).admit()
    bank.rewrite("accounts", ROWS["accounts"][:2])
    assert "no longer listed as the bank's: 1, such as '003'" in bank.aml("admit").stderr


@pytest.mark.parametrize("role", ROWS)
def test_the_automation_sees_a_changed_table(bank, role):
    digest = start_run(bank.home, "bank").source_digest
    states = file_states(bank.run.settings, labels=False)
    assert trained_digest(bank.home, "bank") == digest
    bank.rewrite(role, ROWS[role][1:])
    assert file_states(bank.run.settings, labels=False) != states
    assert trained_digest(bank.home, "bank") is None
    assert start_run(bank.home, "bank").source_digest != digest


def test_the_tables_may_be_folders_and_may_lie_among_the_payments(bank):
    (bank.folder / "accounts.csv").rename(bank.folder / "in/accounts.csv")
    for number, row in enumerate(ROWS["customers"]):
        write(bank.folder / f"in/kyc/{number}.csv", HEADERS["customers"], row)
    bank.configure(
        accounts=TABLES["accounts"] | {"path": "in/accounts.csv"},
        customers=TABLES["customers"] | {"path": "in/kyc"},
    ).admit()
    assert rows_of(bank.ledger.parties()) == EXPECTED
    assert not bank.failed()


def test_a_query_gives_the_same_table_and_leaves_no_copy(bank):
    frame = pl.read_csv(bank.folder / "customers.csv", infer_schema=False)
    database = sqlite3.connect(bank.folder / "bank.db")
    with database:
        database.execute(f"create table kyc ({HEADERS['customers']})")
        database.executemany("insert into kyc values (?, ?, ?, ?, ?)", frame.rows())
    database.close()
    query = {"url": "sqlite:///bank.db", "query": "select * from kyc"}
    number = bank.configure(customers=TABLES["customers"] | {"path": None, "sql": query}).admit()
    start_run(bank.home, "bank")
    assert bank.rows("customers") == EXPECTED["customers"]
    assert bank.ledger.number == number.ledger.number
    assert {path.parent.name for path in files_holding(bank.home.state, "student")} == {"aside"}


@pytest.mark.parametrize(
    ("role", "change", "message"),
    [
        ("customers", {"attributes": ["Customer ID"]}, "already the customer id"),
        ("customers", {"attributes": ["until"]}, "already the row's date"),
        ("customers", {"peers": "branch"}, "peers names 'branch'"),
        ("owners", {"illicit_values": ["x"]}, "illicit_values"),
        ("accounts", {"aliases": ["bic"]}, "accounts.csv.*'bic'"),
    ],
)
def test_a_mistake_in_the_settings_stops_the_run(bank, role, change, message):
    bank.admit()
    with pytest.raises(UserError, match=message):
        bank.configure(**{role: TABLES[role] | change}).admit()


@pytest.mark.parametrize("role", ROWS)
def test_no_command_writes_over_a_table(bank, role):
    bank.admit()
    done = bank.aml("held", "--out", bank.folder / f"{role}.csv")
    assert done.returncode == 2
    assert "an input of dataset bank" in done.stderr


def test_an_attribute_that_stray_words_made_text_can_be_mended(bank):
    bank.rewrite("customers", ["C1,,,sme,about 5", "C2,,,sme,7"])
    assert bank.admit().ledger.parties()["customers"]["attribute:turnover"].dtype == pl.String
    bank.append("customers")
    assert bank.rows("customers") == EXPECTED["customers"]


def test_a_models_card_names_no_place_of_the_tables(bank):
    query = {"path": None, "sql": {"url": "sqlite:///private.db", "query": "select private"}}
    source = bank.configure(
        accounts=TABLES["accounts"] | {"path": "private.csv"},
        owners=TABLES["owners"] | {"path": "s3://private/owners.csv"},
        customers=TABLES["customers"] | query,
        rules={"path": "private/rules.csv", "id": "customer_id", "active_from": "day"},
    ).run.settings.source
    assert "private" not in str(describe_source(source))
    assert type(source)(**describe_source(source)).customers.attributes == ["segment", "turnover"]
    assert [table.role for table in source.tables(labels=False)] == ["payments", *ROWS]
