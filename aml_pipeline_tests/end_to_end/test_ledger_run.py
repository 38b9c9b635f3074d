"""Ledgers through the commands, and the public data."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from aml_pipeline.errors import UserError
from aml_pipeline.orchestration.launch import run_training
from aml_pipeline.settings.home import Home
from aml_pipeline_tests.banks import bank_home, date_of, day, deliver
from aml_pipeline_tests.graphs import TINY
from aml_pipeline_tests.runs import aml, train

EVERY_DETECTOR = ["gbdt", "random_forest", "gcpal", "transformer", "ensemble"]


def test_later_payments_and_row_order_change_no_score(tmp_path):
    split = {"validation_from": date_of(14), "test_from": date_of(20)}
    short, long = (bank_home(tmp_path / n, 25, detectors=EVERY_DETECTOR, split=split) for n in "ab")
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
    done = aml(home, "run", "first", "--preset", "quick", "--set", "detectors=[gbdt]", "--json")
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
def public_home(public_data, tmp_path):
    return Home(public_data / "aml.yaml", tmp_path)


def test_too_few_positives_are_refused(public_home):
    head = {"path": "amlworld/HI-Small_head_10k.csv"}
    with pytest.raises(UserError, match="too few illicit"):
        run_training(public_home, "amlworld_sample", "quick", head)


@pytest.mark.slow
@pytest.mark.parametrize("dataset", ["amlsim", "amlworld_sample"])
def test_public_ledgers_run_with_every_detector(public_home, dataset):
    results = run_training(public_home, dataset, "quick", TINY)["evaluation"]["results"]
    assert {result["detector"] for result in results} == set(EVERY_DETECTOR)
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
