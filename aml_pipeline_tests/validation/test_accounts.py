import numpy as np
import pytest
from pydantic import ValidationError

from aml_pipeline.errors import UserError
from aml_pipeline.model.archive import Archive
from aml_pipeline.settings.home import Home
from aml_pipeline.settings.sources import LedgerSource
from aml_pipeline.simulator.bank import simulate_bank
from aml_pipeline.sources.formats import read_source
from aml_pipeline.validation.accounts import inspect_accounts
from aml_pipeline.validation.refusal import refuse_invalid
from aml_pipeline.validation.tables import validate_tables
from aml_pipeline_tests.released import released_home
from aml_pipeline_tests.sources.ledgers import HEADER, ledger, write


def failures(source):
    """By rule, the message of each failure."""
    findings = inspect_accounts(read_source(source)["payments"], source)
    return {rule: f.check(rule, False).message for rule, f in findings.items() if f.count}


def accounts(source):
    payments = read_source(source, labels=False)["payments"]
    return {*payments["sender"], *payments["receiver"]}


def between(folder, senders, receivers, names=("from", "to"), **settings):
    """A ledger of 4,000 payments between ids that are drawn at random."""
    rng = np.random.default_rng(0)
    pairs = zip(rng.choice(senders, 4000), rng.choice(receivers, 4000), strict=True)
    rows = (f"1,{sender},{receiver},5" for sender, receiver in pairs)
    path = write(folder / "a.csv", f"time,{','.join(names)},amount", *rows)
    return ledger(path, dict(zip(("sender", "receiver"), names, strict=True)), **settings)


@pytest.fixture
def two_cases(tmp_path):
    write(tmp_path / "pay/1.csv", HEADER, "1,0xab,0xcd,5", "2,0xab,CASH,5")
    write(tmp_path / "pay/2.csv", HEADER, "2,0xAb,Cash,5", "3,0xef,0xCD,5")
    return tmp_path / "pay"


def test_ids_in_two_cases_fail_validation_with_their_lines(two_cases, tmp_path):
    source = ledger(two_cases)
    (failed,) = (c for c in validate_tables(read_source(source), source, tmp_path) if not c.passed)
    assert (failed.rule, failed.count) == ("one_id_per_account", 3)
    assert "2.csv, line 3: '0xCD' is '0xcd' in other rows" in failed.message
    assert "`account_case: lower`" in failed.message


@pytest.mark.parametrize(
    ("case", "expected", "payments"),
    [
        ("lower", {"0xab", "0xcd", "0xef", "CASH"}, 3),
        ("upper", {"0XAB", "0XCD", "0XEF", "CASH"}, 3),
        ("keep", {"0xab", "0xAb", "0xcd", "0xCD", "0xef", "CASH", "Cash"}, 4),
    ],
)
def test_account_case_settles_them(two_cases, case, expected, payments):
    source = ledger(two_cases, account_case=case, external_accounts=["CASH"])
    assert (failures(source), accounts(source)) == ({}, expected)
    assert len(read_source(source)["payments"]) == payments


def test_account_labels_are_read_in_the_same_case(tmp_path):
    path = write(tmp_path / "pay.csv", HEADER, "1,0xab,0xcd,5", "1,0xef,0xcd,5")
    listed = {"path": write(tmp_path / "sar.csv", "account", "0xAb", "0xef"), "id": "account"}
    with pytest.raises(UserError, match=r"differ only in case.*`account_case: lower`"):
        refuse_invalid(read_source(ledger(path, unit="account", labels=listed)))
    source = ledger(path, unit="account", labels=listed, account_case="lower")
    assert refuse_invalid(read_source(source))["labels"]["id"].to_list() == ["0xab", "0xef"]


@pytest.mark.parametrize(
    ("senders", "receivers", "names"),
    [
        (range(300), range(150), ("from", "to")),
        (range(1, 151), range(1, 301), ("from", "to")),
        (range(225), range(225), ("CUSTOMER_ID", "TERMINAL_ID")),
    ],
)
def test_two_kinds_of_party_that_are_numbered_alike(tmp_path, senders, receivers, names):
    def source(**settings):
        return between(tmp_path, senders, receivers, names, **settings)

    assert "`parties: separate`" in failures(source())["one_account_per_id"]
    separate, same = source(parties="separate"), source(parties="same")
    assert failures(separate) == failures(same) == {}
    assert (len(accounts(separate)), len(accounts(same))) == (450, len({*senders, *receivers}))
    ids = [read_source(each)["payments"]["id"].to_list() for each in (separate, source())]
    assert ids[0] == ids[1]


@pytest.mark.parametrize(
    ("senders", "receivers", "names"),
    [
        (range(300), range(300), ("from", "to")),
        (range(3000), range(3000), ("from", "to")),
        (range(300), range(0, 300, 10), ("from", "to")),
        (range(300), range(5), ("from", "to")),
        (range(300), [*range(0, 300, 3), *range(1, 300, 3), *range(300, 400)], ("from", "to")),
        (range(300), range(300), ("customer_account", "merchant_account")),
        (range(300), range(1000, 1150), ("customer", "terminal")),
    ],
)
def test_one_list_of_accounts_passes(tmp_path, senders, receivers, names):
    assert failures(between(tmp_path, senders, receivers, names)) == {}


@pytest.mark.parametrize("case", [None, "upper"])
def test_labels_name_separate_receivers_by_their_prefix(tmp_path, case):
    path = write(tmp_path / "pay.csv", HEADER, "1,7,7,5", "1,7,0,5")
    listed = {"path": write(tmp_path / "sar.csv", "account", "receiver:7"), "id": "account"}
    settings = {"parties": "separate", "external_accounts": ["0"], "account_case": case}
    source = ledger(path, unit="account", labels=listed, **settings)
    assert accounts(source) == {"7", "0", read_source(source)["labels"]["id"].item()}
    assert len(accounts(source)) == 3


def test_the_sides_may_have_unequal_columns_unless_one_lacks_a_part(tmp_path):
    path = write(tmp_path / "a.csv", f"{HEADER},bank,shop", "1,a,b,5,1,x", "1,b,a,5,2,y")
    cards = ledger(path, {"sender": ["bank", "from"], "receiver": "shop"})
    assert (failures(cards), accounts(cards)) == ({}, {"1/a", "2/b", "x", "y"})
    lacking = {"sender": ["bank", "from"]}
    assert "unequal numbers of columns" in failures(ledger(path, lacking))["one_account_per_id"]
    with pytest.raises(ValidationError, match="equally many columns"):
        ledger(path, lacking, parties="same")


@pytest.mark.parametrize(
    ("declared", "cause"),
    [
        ("DE*", "'DE*' looks like a pattern"),
        ("cash", "'cash' is no sender or receiver, but '000/CASH' is"),
        ("ATM", "'ATM' is no sender or receiver; their ids look like 'DE2'"),
    ],
)
def test_an_external_account_must_occur_but_not_every_night(tmp_path, declared, cause):
    path = write(tmp_path / "a.csv", HEADER, "1,DE1,DE2,5", "1,DE1,000/CASH,5")
    source = ledger(path, external_accounts=["000/CASH", "", "N/A", declared])
    message = failures(source)["external_accounts_occur"]
    assert cause in message
    assert "no payment names: 1." in message
    assert len(refuse_invalid(read_source(source, [path], labels=False))["payments"]) == 2


def test_a_champion_reads_accounts_as_it_was_trained(tmp_path):
    home = released_home(tmp_path)
    card, today = Archive(home, "bank").card(1), home.settings("bank").source
    changed = {"account_case": "lower", "parties": "separate"}
    edited = home.settings("bank", overrides=changed).source
    assert accounts(card.reading(edited)) == accounts(today) != accounts(edited)
    successor = card.model_copy(update={"source": card.source | changed})
    assert accounts(successor.reading(today)) == accounts(edited)


def test_the_simulated_bank_passes(tmp_path):
    entry = simulate_bank(tmp_path, 3000, seed=0)
    settings = {name: value for name, value in entry.items() if name in LedgerSource.model_fields}
    assert failures(LedgerSource.model_validate(settings, context={"folder": tmp_path})) == {}


@pytest.mark.parametrize("dataset", ["gentex", "amlsim", "amlworld_sample"])
def test_the_public_ledgers_pass(public_data, tmp_path, dataset):
    assert failures(Home(public_data / "aml.yaml", tmp_path).settings(dataset).source) == {}
