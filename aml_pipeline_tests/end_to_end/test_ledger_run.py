"""Ledgers through the commands, and the public data."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from aml_pipeline.errors import UserError
from aml_pipeline.model.archive import Archive
from aml_pipeline.orchestration.launch import run_training
from aml_pipeline.scoring.alerts import read_alerts
from aml_pipeline.scoring.explain import explain
from aml_pipeline.settings.home import Home
from aml_pipeline.simulator.population import UNITS_PER_EURO
from aml_pipeline.tracking.tracker import open_store
from aml_pipeline_tests.banks import bank_home, date_of, day, deliver
from aml_pipeline_tests.graphs import TINY
from aml_pipeline_tests.histories import FEW_EPOCHS, exported_bank
from aml_pipeline_tests.runs import aml, score_new, train
from aml_pipeline_tests.shortcuts import BLANK_CHARTS

pytestmark = pytest.mark.usefixtures("blank_charts")

EVERY_DETECTOR = ["gbdt", "random_forest", "gcpal", "transformer", "ensemble"]
RATES = {currency: 1 / units for currency, units in UNITS_PER_EURO.items()}


def test_later_payments_and_row_order_change_no_score(tmp_path):
    split = {"validation_from": date_of(14), "test_from": date_of(20)}
    settings = FEW_EPOCHS | {"detectors": EVERY_DETECTOR, "split": split}
    short, long = (bank_home(tmp_path / name, 25, **settings) for name in "ab")
    deliver(long, range(30), lambda rows: rows.sample(fraction=1, shuffle=True, seed=0))
    results = [train(home)["evaluation"]["results"] for home in (short, long)]
    for first, second in zip(*results, strict=True):
        early, every = (pl.read_parquet(result["predictions"]) for result in (first, second))
        assert len(early) < len(every)
        assert early["case_id"].equals(every["case_id"].head(len(early)))
        np.testing.assert_allclose(early["score"], every["score"].head(len(early)), atol=1e-6)
        assert first["threshold"] == pytest.approx(second["threshold"], abs=1e-6)


def test_init_add_and_run(tmp_path):
    home = Home(tmp_path / "aml.yaml", tmp_path / ".aml")
    assert aml(home, "init", tmp_path).returncode == 0
    rows = pl.concat(day(number) for number in range(20))
    rows.write_csv(tmp_path / "data" / "export.csv", separator=";", include_bom=True)
    for name in ("first", "second"):
        assert aml(home, "add", name, tmp_path / "data" / "export.csv").returncode == 0
    assert aml(home, "add", "first", tmp_path / "data").returncode == 2
    assert home.settings_file.read_text().startswith("# Settings")
    chosen = ("--set", "detectors=[gbdt]", "--set", f"features.exchange_rates={json.dumps(RATES)}")
    done = aml(home, "run", "first", "--preset", "quick", *chosen, "--json")
    answer = json.loads(done.stdout)
    assert (answer["champion_version"], answer["protocol"]) == ("1", "temporal")
    assert answer["results"][0]["test"]["recall_at_budget"] > 0
    assert "Model report: first" in Path(answer["report"]).read_text()


def test_an_attribute_that_gives_the_label_away_stops_the_run(tmp_path):
    home = bank_home(tmp_path, 0, attributes=["desk"])
    deliver(
        home, range(20), lambda rows: rows.with_columns(desk=pl.col("typology").fill_null("none"))
    )
    with pytest.raises(UserError, match="desk alone"):
        train(home)
    with pytest.raises(UserError, match="failed validation"):
        train(home, select=["features_af"])
    assert "gbdt" in train(home, {"trusted_attributes": ["desk"]})


@pytest.fixture
def public_home(public_data, tmp_path, monkeypatch):
    monkeypatch.delenv(BLANK_CHARTS)  # real data may hold what a chart cannot draw
    return Home(public_data / "aml.yaml", tmp_path)


def test_too_few_positives_are_refused(public_home):
    rates = {"US Dollar": 1, "Euro": 1.17, "Australian Dollar": 0.71, "Bitcoin": 11_900}
    head = {"path": "amlworld/HI-Small_head_10k.csv", "features.exchange_rates": rates}
    with pytest.raises(UserError, match="too few illicit"):
        run_training(public_home, "amlworld_sample", "quick", head)


@pytest.mark.slow
@pytest.mark.parametrize("dataset", ["amlsim", "amlworld_sample"])
def test_public_ledgers_run_with_every_detector(public_home, dataset):
    results = run_training(public_home, dataset, "quick", TINY)["evaluation"]["results"]
    assert {result["detector"] for result in results} == {*EVERY_DETECTOR, "stacked_gbdt"}
    assert all(result["test"]["roc_auc"] > 0.6 for result in results if result["features"] == "af")


@pytest.mark.slow
def test_gcpal_reaches_its_mark_on_elliptic(public_home):
    settings = {"detectors": ["gcpal"], "label_ratios": [0.2]}
    results = run_training(public_home, "elliptic_step30", "default", settings)["evaluation"][
        "results"
    ]
    assert (
        np.mean([result["test"]["f1"] for result in results if result["features"] == "af"]) >= 0.88
    )


def test_a_verdict_from_after_the_test_began_trains_nothing(tmp_path):
    home = exported_bank(
        tmp_path, 25, label_delay="2d", **{"features.exchange_rates": RATES | {"€": 1}}
    )
    before = train(home)["evaluation"]["results"][0]
    cleared = day(3).filter(is_laundering="0").head(40)
    verdicts = cleared.select(id="payment_id", label=pl.lit(1), known_at=pl.lit(date_of(35)))
    verdicts.write_csv(tmp_path / "late.csv")
    labels = {"path": "late.csv", "id": "id", "label": "label", "known_at": "known_at"}
    made = train(home, {"labels": labels, "alerts.budget": 1})
    after = made["evaluation"]["results"][0]
    assert made["gbdt"]["trained"] == 0
    then, now = (pl.read_parquet(result["predictions"]) for result in (before, after))
    assert now["label"].sum() == then["label"].sum() + 40
    assert after["test"]["unlabelled_share_at_budget"] == 0

    train(home)
    shown = open_store(home).get_run(before["mlflow_run_id"]).data.metrics["test_recall_at_budget"]
    assert shown == before["test"]["recall_at_budget"] > after["test"]["recall_at_budget"]


def test_an_account_that_spans_the_whole_file_is_alerted_once(tmp_path):
    labels = {"path": "reported.csv", "id": "account", "missing": "licit"}
    columns = {"time": "time", "sender": "sender", "receiver": "receiver", "amount": "amount"}
    settings = {
        "unit": "account",
        "labels": labels,
        "columns": columns,
        "split": {"protocol": "random"},
    }
    home = bank_home(tmp_path, 10, **settings, promotion_rule={"min_roc_auc": 0})
    rows = pl.concat(day(number) for number in range(10)).filter(is_laundering="1")
    rows.select(account="receiver").unique().write_csv(tmp_path / "reported.csv")
    train(home)
    for number in (10, 11):
        deliver(home, [number])
        score_new(home)
    accounts = [alert["account"] for alert in read_alerts(Archive(home, "bank").alerts.all())]
    assert len(accounts) == len(set(accounts)) == 16
    assert f"was alerted in {date_of(10)}" in explain(Archive(home, "bank"), accounts[0], None)
