"""Which bookings become one payment, and what is said of those that do not."""

import polars as pl
import pytest

from aml_pipeline.ledger.side_checks import faulty_sides, side_checks
from aml_pipeline.sources.formats import read_source
from aml_pipeline_tests.bookings.banks import iban, row
from aml_pipeline_tests.runs import files_holding
from aml_pipeline_tests.sources.ledgers import write

NOBODY = "(none)"


def faults(bank):
    return faulty_sides(bank.ledger).select("rule", "line").rows()


def received(payments):
    return payments.select("amount", "currency", "amount_received", "currency_received").rows()


def test_a_conversion_has_both_amounts_but_features_never_read_a_later_one(bank):
    rows = [
        row("d1", 0, "001", "004", "D", 100),
        row("c1", 0, "004", "001", "C", 125, currency="USD"),
        row("d2", 1, "001", "004", "D", 200),
        row("c2", 2, "004", "001", "C", 250, currency="USD"),
    ]
    bank.deliver("a.csv", rows)
    assert received(bank.loaded()) == [(100, "EUR", 125, "USD"), (200, "EUR", 250, "USD")]
    assert received(bank.payments()) == [(100, "EUR", 125, "USD"), (200, "EUR", 200, "EUR")]


def test_a_credit_of_the_same_time_in_the_next_file_corrects_nothing(bank):
    bank.deliver("a.csv", [row("d", 0, "001", "002", "D", 100)])
    before = bank.payments()
    bank.deliver("b.csv", [row("c", 0, "002", "001", "C", 100)])
    assert bank.payments().equals(before)


@pytest.mark.parametrize(
    ("others", "settings"),
    [(("", ""), {}), (("002", ""), {}), (("002", "001"), {"accounts": None})],
)
def test_a_reference_joins_sides_that_do_not_name_each_other(bank, others, settings):
    rows = [
        row("d", 0, "001", others[0], "D", 100, "r"),
        row("c", 0, "002", others[1], "C", 100, "r"),
    ]
    bank.configure(**settings).deliver("a.csv", rows)
    assert bank.summary() == [("d", "001", "002", 100)]
    assert faults(bank) == []


def test_without_accounts_sides_meet_by_the_ids_that_they_name(bank):
    rows = ["d,,2024-03-01,001,002,D,5,EUR", "c,,2024-03-02,002,001,C,5,EUR"]
    bank.configure(accounts=None).deliver("a.csv", rows)
    assert bank.summary() == [("d", "001", "002", 5)]


def test_a_later_side_is_not_lost_to_a_first_side_that_names_nobody(bank):
    bank.deliver(
        "a.csv", [row("d", 0, "001", "", "D", 100, "r"), row("c", 1, "002", "001", "C", 100, "r")]
    )
    assert bank.summary() == [("c", NOBODY, "002", 100), ("d", "001", NOBODY, 100)]
    assert faults(bank) == [("sides_join", 3)]


def test_a_shared_reference_merges_no_payments_of_other_parties(bank):
    rows = [
        row("out", 0, "001", "X1", "D", 100, "twice"),
        row("in", 0, "002", "X2", "C", 100, "twice"),
        *(row(f"cash{n}", 1, f"00{n}", "", "DDC"[n - 1], 50, "batch") for n in (1, 2, 3)),
        row("sepa1", 2, "001", "", "D", 70, "NOTPROVIDED"),
        row("sepa2", 2, "002", "", "C", 70, "NOTPROVIDED"),
    ]
    bank.deliver("a.csv", rows)
    assert len(bank.ids()) == len(rows)


def test_a_side_without_a_partner_is_a_payment_and_is_named(bank):
    bank.write("a.csv", [row("x", 0, "001", "", "D", 1), row("d", 0, "001", "002", "D", 100)])
    assert "still wait for the other side: 1, such as a.csv, line 3" in bank.aml("admit").stderr
    assert all(check.passed for check in side_checks(bank.ledger))
    bank.write("b.csv", [row("late", 8, "002", "001", "C", 100)])
    done = bank.aml("admit")
    assert done.returncode == 0
    assert "a.csv, line 3: a debit of 100.0 EUR on '001' with the counterparty '002'" in done.stderr
    assert bank.ids() == ["d", "late", "x"]
    assert "sides_meet failed" in bank.aml("held", "--out", bank.folder / "held.csv").stdout
    assert pl.read_csv(bank.folder / "held.csv")["id"].to_list() == ["d", "late"]
    bank.configure(pairing_window="10d").admit()
    assert (bank.ids(), faults(bank)) == (["d", "x"], [])


@pytest.mark.parametrize(
    ("credit", "ids", "lines"),
    [
        (row("c", 0, "002", "001", "C", 98.5, "r"), ["d"], [3]),
        (row("c", 0, "002", "001", "C", 10, "r"), ["c", "d"], [2, 3]),
        (row("c", 0, "003", "001", "C", 100, "r"), ["c", "d"], [2, 3]),
        (row("c", 0, "002", "001", "D", 100, "r"), ["c", "d"], [2, 3]),
    ],
)
def test_sides_that_disagree_are_named(bank, credit, ids, lines):
    bank.deliver("a.csv", [row("d", 0, "001", "002", "D", 100, "r"), credit])
    assert bank.ids() == ids
    assert faults(bank) == [("sides_agree", line) for line in lines]


@pytest.mark.usefixtures("small_pages")
def test_a_booking_on_a_new_account_waits_for_its_row(bank):
    rows = [row("d", 0, "001", "006", "D", 100), row("c", 1, "006", "001", "C", 100)]
    rows += [row(f"x{n}", n // 4, "002", "", "D", n) for n in range(80)]
    bank.write("a.csv", rows)
    done = bank.aml("admit")
    assert done.returncode
    assert "a.csv, line 3: the account '006' is not in `accounts`" in done.stderr
    assert bank.summary()[0] == ("d", "001", iban("006"), 100)
    assert read_source(bank.run.settings.source)["rejected"]["line"].to_list() == [3]
    bank.list_accounts("001", "002", "006")
    assert bank.aml("admit").returncode == 0
    assert bank.summary()[0] == ("d", "001", "006", 100)
    assert len(bank.ids()) == 81


def test_without_accounts_a_booking_on_an_account_that_owners_lacks_is_held(bank):
    write(bank.folder / "owners.csv", "account,customer", "001,C1")
    owners = {"path": "owners.csv", "account": "account", "customer": "customer"}
    bank.configure(accounts=None, owners=owners, unit="customer")
    bank.deliver("a.csv", [row("x", 0, "001", "", "C", 1), row("y", 0, "002", "", "C", 9500)])
    assert bank.held() == [("known_accounts", "a.csv", 3)]
    assert read_source(bank.run.settings.source)["rejected"]["line"].to_list() == [3]
    write(bank.folder / "owners.csv", "account,customer", "001,C1", "002,C2")
    bank.admit()
    assert (bank.ids(), bank.held()) == (["x", "y"], [])


def test_a_run_says_when_nothing_tells_the_banks_accounts_from_others(bank):
    bank.write("a.csv", [row("x", 0, "001", "X1", "C", 1)])
    assert "other banks' accounts" not in bank.aml("admit").stderr
    assert "other banks' accounts" in bank.configure(accounts=None).aml("admit").stderr


def test_an_account_that_leaves_the_table_keeps_its_payments(bank):
    rows = [row("d", 0, "001", "002", "D", 100), row("c", 1, "002", "001", "C", 100)]
    bank.deliver("a.csv", rows)
    bank.list_accounts("001", "003")
    bank.admit()
    bank.deliver("a.csv", [*rows, row("x", 2, "003", "", "D", 1)])
    assert bank.summary() == [("d", "001", "002", 100), ("x", "003", NOBODY, 1)]
    bank.aml("forget", "--account", "002", "--yes")
    assert bank.ids() == ["x"]
    assert not files_holding(bank.ledger.folder.path, iban("002"))


def test_forgetting_takes_both_sides_or_lets_the_other_stand(bank):
    bank.deliver("a.csv", [row("d1", 0, "001", "002", "D", 1), row("d2", 0, "003", "002", "D", 2)])
    bank.deliver("b.csv", [row("c1", 1, "002", "001", "C", 1), row("c2", 1, "002", "003", "C", 2)])
    assert "Forgot 1 payments" in bank.aml("forget", "--account", "001", "--yes").stdout
    assert bank.ids() == ["d2"]
    bank.aml("forget", "--file", "a.csv", "--yes")
    assert bank.summary() == [("c2", "003", "002", 2)]


def test_a_second_side_expires_with_its_first(bank):
    bank.configure(retention="10d")
    rows = [row("d", 0, "001", "002", "D", 1), row("c", 3, "002", "001", "C", 1)]
    bank.deliver("a.csv", rows)
    bank.deliver("b.csv", [row("x", 12, "001", "", "D", 1)])
    assert bank.ids() == ["x"]


@pytest.mark.parametrize("named", ["d", "c", "r"])
def test_a_label_file_names_a_payment_by_either_side_or_its_reference(bank, named):
    write(bank.folder / "labels.csv", "payment,label", f"{named},1")
    bank.configure(labels={"path": "labels.csv", "id": "payment", "label": "label"})
    bank.deliver(
        "a.csv", [row("d", 0, "001", "002", "D", 1, "r"), row("c", 1, "002", "001", "C", 1, "r")]
    )
    for tables in (bank.label_tables(), read_source(bank.run.settings.source)):
        assert tables["labels"].select("id", "label").rows() == [("d", 1)]


def test_a_payment_has_the_graver_label_of_its_sides(bank):
    rows = []
    for number, (debit, credit) in enumerate([(0, 1), (1, 0), ("", 0), (1, 1), ("", "")]):
        rows.append(row(f"d{number}", 0, "001", "002", "D", number) + f",{debit}")
        rows.append(row(f"c{number}", 1, "002", "001", "C", number) + f",{credit}")
    bank.configure({"label": "label"}).deliver("a.csv", rows, ",label")
    for tables in (bank.label_tables(), read_source(bank.run.settings.source)):
        labels = sorted(tables["labels"].select("id", "label").rows())
        assert labels == [("d0", 1), ("d1", 1), ("d2", 0), ("d3", 1)]
