from collections import defaultdict
from datetime import date, timedelta

import polars as pl
import pytest
import yaml

from aml_pipeline.errors import UserError
from aml_pipeline.settings.home import Home
from aml_pipeline.simulator.laundering import TYPOLOGIES
from aml_pipeline.simulator.population import UNITS_PER_EURO
from aml_pipeline.simulator.retail.bank import FILES, RetailBank
from aml_pipeline_tests.manual import CHECKOUT, example
from aml_pipeline_tests.retail_banks import small_bank
from aml_pipeline_tests.runs import aml

CASE = ["customer", "period_from"]
EUROS = pl.col("amount") / pl.col("currency").replace_strict(UNITS_PER_EURO)
IS_DEPOSIT = (pl.col("channel") == "cash") & (pl.col("direction") == "C")


@pytest.fixture(scope="module")
def bank():
    return small_bank()


@pytest.fixture(scope="module")
def held(bank):
    """Each booking for each holder, found row by row."""
    holders = defaultdict(list)
    for account, customer, first, last in bank.owners.iter_rows():
        holders[account].append((customer, first, last or date.max))
    return pl.DataFrame(
        row | {"customer": customer, "period_from": row["booked_at"].date().replace(day=1)}
        for row in bank.bookings.iter_rows(named=True)
        for customer, first, last in holders[row["account"]]
        if first <= row["booked_at"].date() <= last
    )


@pytest.fixture
def home(tmp_path):
    (tmp_path / "aml.yaml").write_text("datasets:\n")
    return Home(tmp_path / "aml.yaml", tmp_path / ".aml")


def test_the_seed_decides_every_table():
    first, other, again = (RetailBank.draw(3000, seed, months=3) for seed in (1, 2, 1))
    for table in FILES:
        assert getattr(first, table).equals(getattr(again, table))
        assert not getattr(first, table).equals(getattr(other, table))


def test_a_payment_between_own_accounts_has_both_sides(bank):
    ibans = dict(bank.accounts.select("account", "iban").iter_rows())
    bookings = bank.bookings.with_columns(iban=pl.col("account").replace_strict(ibans), euros=EUROS)
    is_internal = pl.col("counterparty").is_in(list(ibans.values())).fill_null(False)
    debits, credits = (bookings.filter(is_internal, direction=side) for side in "DC")
    pairs = debits.join(credits, on="reference", validate="1:1")
    assert len(pairs) == len(debits) == len(credits) > 1000
    assert (pairs["counterparty"] == pairs["iban_right"]).all()
    assert (pairs["counterparty_right"] == pairs["iban"]).all()
    assert (pairs["euros"] - pairs["euros_right"]).abs().max() < 0.01
    assert (pairs["currency"] != pairs["currency_right"]).any()
    assert set(pairs["booked_at_right"] - pairs["booked_at"]) == {timedelta(0), timedelta(days=1)}
    others = bookings.filter(~is_internal)
    assert others["reference"].is_unique().all()
    assert others["counterparty"].is_null().equals(others["channel"].is_in(["cash", "card"]))


def test_ibans_have_their_check_digits(bank):
    for iban in {*bank.accounts["iban"], *bank.bookings["counterparty"].drop_nulls()}:
        assert int("".join(str(int(sign, 36)) for sign in iban[4:] + iban[:4])) % 97 == 1


def test_accounts_are_shared_and_change_hands_but_always_have_a_holder(bank, held):
    assert set(held["booking"]) == set(bank.bookings["booking"])
    assert held["booking"].is_duplicated().any()
    assert bank.owners["held_to"].is_not_null().any()
    assert bank.owners["held_from"].n_unique() > 1
    assert set(bank.owners["customer"]) == set(bank.kyc["customer"])
    assert bank.kyc["customer"].is_duplicated().any()
    assert bank.kyc.select("customer", "valid_from").is_unique().all()


def test_the_truth_has_every_case_and_every_kind_of_laundering(bank, held):
    assert sorted(bank.truth.select(CASE).rows()) == sorted(set(held.select(CASE).rows()))
    kinds = {None, "structuring", "mule", "pass-through", *TYPOLOGIES}
    assert set(bank.truth["typology"]) == kinds
    assert (bank.truth["outcome"] == "reported").mean() == pytest.approx(0.12, abs=0.02)


def test_structuring_stays_under_the_limit_and_spreads_over_accounts(bank, held):
    cases = bank.truth.filter(typology="structuring")
    deposits = held.filter(IS_DEPOSIT).join(cases, on=CASE)
    spread = deposits.group_by(CASE).agg(pl.col("account").n_unique(), euros=EUROS.sum())
    assert deposits.select((EUROS < 10_000).mean()).item() > 0.98
    assert spread["euros"].median() > 15_000
    assert (spread["account"] > 1).mean() > 0.7


def test_a_rule_fires_where_its_condition_holds(bank, held):
    cash = held.filter(IS_DEPOSIT).group_by(*CASE, "account").agg(euros=EUROS.sum())
    fired = bank.rule_alerts.filter(scenario="large_cash").select(CASE)
    assert set(fired.rows()) == set(cash.filter(pl.col("euros") > 11_999.9).select(CASE).rows())


def test_every_rule_alerts_the_lawful_too_and_together_they_miss_much(bank):
    alerts = bank.rule_alerts.join(bank.truth, on=CASE)
    assert alerts.select("scenario", "outcome").n_unique() == 4 * 2
    laundering = bank.truth.filter(outcome="reported")
    assert 0.4 < len(laundering.join(alerts, on=CASE, how="semi")) / len(laundering) < 0.8


def test_outcomes_come_late_and_only_for_alerts(bank):
    assert bank.outcomes.join(bank.rule_alerts, on=CASE, how="anti").is_empty()
    assert bank.outcomes.join(bank.truth, on=[*CASE, "outcome"], how="anti").is_empty()
    assert (bank.outcomes["closed_on"] > bank.outcomes["period_to"]).all()
    assert bank.outcomes["closed_on"].max() <= bank.bookings["booked_at"].max().date()
    assert (
        len(bank.outcomes.filter(pl.col("period_from") >= date(2024, 7, 1), outcome="reported"))
        > 20
    )


@pytest.mark.parametrize(
    ("payments", "seed", "months"), [(2999, 0, 6), (3000, -1, 6), (3000, 0, 2)]
)
def test_an_impossible_bank_is_refused(payments, seed, months):
    with pytest.raises(UserError, match="3 to 120 months"):
        RetailBank.draw(payments, seed, months)


def simulate(home, *options):
    return aml(home, "simulate", "bank", "--payments", 3000, *options)


def files_of(home):
    folder = home.settings_file.parent / "data" / "bank"
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*.csv")}


def test_the_entry_decides_what_is_simulated(home):
    assert simulate(home, "--format", "bookings").returncode == 0
    first, settings = files_of(home), home.settings_file.read_text()
    assert simulate(home, "--seed", 1).returncode == 0
    assert files_of(home).keys() == first.keys() == set(FILES.values())
    assert all(content != first[file] for file, content in files_of(home).items())
    assert home.settings_file.read_text() == settings
    assert yaml.safe_load(settings)["datasets"]["bank"]["format"] == "bookings"
    assert "truth" not in settings
    refused = simulate(home, "--format", "ledger")
    assert (refused.returncode, "has `format: bookings`" in refused.stderr) == (2, True)


def test_the_demo_reads_its_bank_as_a_new_entry_would(home):
    aml(home, "simulate", "demo", "--format", "bookings", "--payments", 3000, check=True)
    written = home.reread().settings("demo")
    home.settings_file.write_text((CHECKOUT / "aml.yaml").read_text())
    demo = home.reread().settings("demo")
    assert (demo.source, demo.split) == (written.source, written.split)
    assert demo.features == written.features


@pytest.mark.parametrize("file", ["kyc.csv", "outcomes/audit.csv"])
def test_someones_work_stops_another_bank_before_any_file_changes(home, file):
    simulate(home, "--format", "bookings")
    (home.settings_file.parent / "data" / "bank" / file).write_text("someone's work")
    before = files_of(home)
    refused = simulate(home, "--seed", 1)
    assert (refused.returncode, file in refused.stderr) == (2, True)
    assert files_of(home) == before


def test_the_same_bank_is_written_again_beside_its_sheets(home):
    simulate(home, "--format", "bookings")
    (home.settings_file.parent / "data/bank/outcomes/audit.csv").write_text("someone's work")
    before = files_of(home)
    assert (simulate(home).returncode, files_of(home)) == (0, before)


def test_the_manuals_program_fills_in_a_sheet_from_the_truth(bank, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    bank.write(tmp_path / "data/demo")
    answers = bank.truth.drop("typology").sample(200, shuffle=True, seed=0)
    sheet = tmp_path / "data/demo/outcomes/audit.csv"
    answers.with_columns(outcome=None, closed_on=None).write_csv(sheet)
    exec(example("simulator.md", "truth.csv"), {})
    assert pl.read_csv(sheet, try_parse_dates=True).drop("closed_on").equals(answers)
