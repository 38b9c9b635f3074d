"""A bank with too few labels to test on."""

import json
from pathlib import Path

import polars as pl
import pytest
from sklearn.metrics import f1_score

from aml_pipeline.admission.start import start_run
from aml_pipeline.governance.candidate import Candidate
from aml_pipeline.model.archive import Archive
from aml_pipeline_tests.banks import DAYS, bank_home, date_of, day, deliver
from aml_pipeline_tests.runs import aml, score_new, train

pytestmark = pytest.mark.usefixtures("blank_charts")

TEST_FROM = 30


def label_only(home, every):
    """Keeps the label of every so-manyth illicit payment, and of one in 40 others."""
    rows = pl.concat(day(number) for number in range(DAYS))
    kept = pl.concat(
        rows.filter(is_laundering=label).gather_every(step)
        for label, step in (("1", every), ("0", 40))
    )
    label = pl.when(pl.col("payment_id").is_in(kept["payment_id"].implode())).then("is_laundering")
    deliver(home, range(DAYS), lambda rows: rows.with_columns(is_laundering=label))
    return len(kept)


def test_an_unchecked_champion_claims_nothing_learns_all_and_yields(tmp_path):
    settings = {"split": {"test_from": date_of(TEST_FROM)}, "promotion": "auto"}
    home = bank_home(tmp_path, 0, **settings, detectors=["gbdt", "ensemble"])
    archive, labels = Archive(home, "bank"), label_only(home, every=14)

    answer = json.loads(aml(home, "run", "bank", "--json", check=True).stdout)
    assert (answer["champion_version"], answer["champion_checked"]) == ("1", False)
    for result in answer["results"]:
        assert 0 < result["test"]["true_positives"] + result["test"]["false_negatives"] < 20
        assert result["test"]["average_precision"] is result["test"]["recall_at_budget"] is None
    assert (archive.models[1].summary["labels"], archive.models[1].summary["test"]) == (labels, {})
    assert "unchecked" in archive.standing().latest[1]["reason"]
    report = Path(answer["report"]).read_text()
    assert "unchecked" in report
    assert "Average precision (AP)" not in report
    assert score_new(home)["arrivals"]["pending"][0] == date_of(TEST_FROM)

    made = train(home, {"gbdt.leaves": 3})
    assert "needs more than the unchecked champion's" in made["champion"]["decision"]
    assert made["performance"]["mature_periods"] == 0  # it was fitted on the scored periods
    assert archive.standing().champion == 1

    label_only(home, every=8)
    assert train(home)["champion"]["champion_checked"] is False
    assert archive.standing().champion == 3

    deliver(home, range(DAYS))
    assert train(home, {"detectors": ["gbdt"]})["champion"]["champion_checked"] is True
    assert archive.standing().champion == 4


def test_a_test_without_an_illicit_label_still_gives_a_champion(tmp_path):
    home = bank_home(tmp_path, 20, split={"test_from": date_of(20)})
    deliver(home, [20, 21], lambda rows: rows.with_columns(is_laundering=pl.lit(None, pl.String)))
    said = aml(home, "run", "bank", check=True).stdout
    assert "unchecked: the test holds 0 illicit and 0 licit labels" in said
    assert Archive(home, "bank").standing().champion == 1


def test_a_model_on_every_label_takes_its_threshold_from_cross_validation(tmp_path):
    """Its reports are enough to cross-validate, and too few to hold any out."""
    home = bank_home(tmp_path, 0, promotion_rule={"min_illicit": 500})
    rows = pl.concat(day(number) for number in range(DAYS))
    is_kept = pl.int_range(pl.len()) % (pl.len() // 30) == 0
    left_out = rows.filter(is_laundering="1").filter(~is_kept)["payment_id"]
    label = pl.when(~pl.col("payment_id").is_in(left_out.implode())).then("is_laundering")
    deliver(home, range(DAYS), lambda rows: rows.with_columns(is_laundering=label))
    train(home, select=["champion"])

    cell = Candidate(start_run(home, "bank")).cell
    assert (cell.on_every_label, cell.budget().validation) == (True, None)
    labels, scores = cell.budget().everything.labels, cell.scores()["validation"]
    best = max(f1_score(labels, scores >= cut) for cut in scores[labels == 1])
    assert f1_score(labels, scores >= Archive(home, "bank").card(1).threshold) == best
