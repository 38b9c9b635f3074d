"""A trained model reads the stored tables alike wherever it scores, whatever changes later."""

import shutil
from datetime import datetime, timedelta
from functools import cache

import numpy as np
import polars as pl
import pytest

from aml_pipeline.errors import UserError
from aml_pipeline.model.archive import Archive
from aml_pipeline.model.package import Package
from aml_pipeline.model.raw_rows import score_frame
from aml_pipeline.scoring.issued import SCORES
from aml_pipeline_tests.parties.banks import TABLES, Bank
from aml_pipeline_tests.runs import score_new, train
from aml_pipeline_tests.sources.ledgers import write

pytestmark = pytest.mark.usefixtures("blank_charts")

PEOPLE, DAYS = 96, 84
SETTINGS = {
    "review_period": "week",
    "period": "7d",
    "detectors": ["gbdt"],
    "label_delay": "0d",
    "labels": {"path": "sar.csv", "id": "customer_id", "missing": "licit"},
    "trusted_attributes": ["turnover"],
}


def iban(person):
    return f"DE11{person:018}"


def holders():
    return [f"A{n},C{n},," for n in range(PEOPLE)]


def kyc(turnover_of_suspects):
    """Every fourth customer is a suspect, and only their declared turnover shows it."""
    return [f"C{n},,,retail,{900 if n % 4 else turnover_of_suspects}" for n in range(PEOPLE)]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    bank, random = Bank(tmp_path_factory.mktemp("bank")), np.random.default_rng(0)
    rows = []
    for number, (sender, receiver) in enumerate(random.integers(PEOPLE, size=(DAYS * 24, 2))):
        time = datetime.fromisoformat("2024-01-01") + timedelta(hours=number)
        rows.append(f"p{number},{time},A{sender},{iban(receiver).lower()},{random.integers(99)}")
    bank.write("day1.csv", rows)
    bank.rewrite("accounts", [f"A{n},{iban(n)}" for n in range(PEOPLE)])
    bank.rewrite("owners", holders())
    bank.rewrite("customers", kyc(10))
    write(bank.folder / "sar.csv", "customer_id", *(f"C{n}" for n in range(0, PEOPLE, 4)))
    train(bank.configure(**SETTINGS).home, select=["champion"])
    score_new(bank.home)
    return bank


@pytest.fixture
def bank(trained):
    trained.rewrite("owners", holders())
    trained.rewrite("customers", kyc(10))
    trained.configure(**SETTINGS).admit()
    return trained


def last_week(bank):
    return pl.read_csv(bank.folder / "in/day1.csv", infer_schema=False).tail(7 * 24)


load_package = cache(Package.load)


def model_folder(bank):
    return Archive(bank.home, "bank").models[1].folder


def served(bank, folder=None):
    scores = score_frame(load_package(folder or model_folder(bank)), last_week(bank).to_pandas())
    return dict(zip(scores["case_id"], scores["score"], strict=True))


def given(bank, out):
    last_week(bank).write_csv(out.with_name("given.csv"))
    done = bank.aml("score", out.with_name("given.csv"), "--out", out)
    assert done.returncode == 0, done.stderr
    return dict(pl.read_parquet(out).select("case_id", "score").rows())


def test_the_night_given_files_and_the_served_model_agree_and_read_the_kyc(bank, tmp_path):
    scores = Archive(bank.home, "bank").latest_scores()
    night = dict(pl.read_parquet(scores[max(scores)].path(SCORES))["case_id", "score"].rows())
    assert served(bank) == pytest.approx(night)
    assert given(bank, tmp_path / "out.parquet") == pytest.approx(night)
    suspects = {case for case in night if int(case[1:].partition("@")[0]) % 4 == 0}
    assert set(sorted(night, key=night.get)[-len(suspects) :]) == suspects


def test_a_changed_table_reaches_the_model_and_issues_no_period_again(bank):
    before, records = served(bank), len(Archive(bank.home, "bank").alerts.all())
    bank.rewrite("customers", kyc(900))
    score_new(bank.home)
    assert len(Archive(bank.home, "bank").alerts.all()) == records
    assert max(served(bank).values()) < max(before.values())


def test_the_champion_keeps_its_attributes_until_their_column_is_gone(bank, tmp_path):
    before = served(bank)
    bank.configure(**SETTINGS, customers=TABLES["customers"] | {"attributes": ["segment"]})
    assert given(bank, tmp_path / "out.parquet") == pytest.approx(before)
    assert "attribute:turnover" not in bank.ledger.parties()["customers"].columns
    write(bank.folder / "customers.csv", "customer_id,since,until,segment", "C1,,,retail")
    done = bank.aml("score", "--out", tmp_path / "night.csv")
    assert done.returncode == 2
    assert "the customers' attribute 'turnover'" in done.stderr


def test_a_given_payment_without_a_holder_is_refused(bank):
    bank.rewrite("owners", holders()[1:])
    bank.admit()
    with pytest.raises(UserError, match=r"line \d+: nobody holds 'A0'"):
        served(bank)


def test_a_model_away_from_its_ledger_says_so(bank, tmp_path):
    with pytest.raises(UserError, match="from its dataset's ledger, which was not found"):
        served(bank, shutil.copytree(model_folder(bank), tmp_path / "model"))
