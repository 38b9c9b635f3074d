"""Experiments, backfills and damaged models decide nothing for good."""

import shutil
from contextlib import contextmanager

import dagster as dg
import polars as pl
import pytest

from aml_pipeline.errors import UserError
from aml_pipeline.model.archive import Archive
from aml_pipeline.orchestration.launch import open_instance, run_job
from aml_pipeline.orchestration.retraining import request_retraining
from aml_pipeline_tests.banks import bank_home, date_of, day, deliver
from aml_pipeline_tests.runs import aml, score_new, train

pytestmark = pytest.mark.usefixtures("blank_charts")

TEST_FROM, TRAINED_DAYS = 22, 34


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("decisions")
    home = bank_home(folder / "home", TRAINED_DAYS, split={"test_from": date_of(TEST_FROM)})
    train(home)
    score_new(home)
    for path in ("days", ".aml/records"):
        shutil.copytree(folder / "home" / path, folder / "pristine" / path)
    return home


@pytest.fixture
def home(original):
    yield original
    folder = original.settings_file.parent
    shutil.rmtree(original.state / "exports", ignore_errors=True)
    for path in ("days", ".aml/records"):
        shutil.rmtree(folder / path)
        shutil.copytree(folder.parent / "pristine" / path, folder / path)


@contextmanager
def damaged(home, name):
    file = Archive(home, "bank").models[1].folder / name
    whole = file.read_bytes()
    file.write_text("damaged")
    yield
    file.write_bytes(whole)


def test_an_experiment_never_stands_in_for_the_schedules_run(home):
    def asked():
        with open_instance(home) as instance:
            return request_retraining(home, "bank", instance)

    deliver(home, [TRAINED_DAYS])
    train(home, {"label_ratios": [0.3]}, select=["champion"])
    request = asked()
    assert isinstance(request, dg.RunRequest)
    train(home, request.run_config["resources"]["aml"]["config"]["set"], select=["champion"])
    assert isinstance(asked(), dg.SkipReason)


def test_a_backfill_raises_no_alert_before_scoring_starts(home):
    def backfill(overrides):
        ends = {"start": date_of(TEST_FROM - 3), "end": date_of(TEST_FROM)}
        tags = {f"dagster/asset_partition_range_{end}": key for end, key in ends.items()}
        run_job(home, "bank", "scoring", overrides, tags=tags)
        archive = Archive(home, "bank")
        records = (archive.scores.all(), archive.alerts.all())
        return [min(record.summary["period_name"] for record in own) for own in records]

    assert backfill({}) == [date_of(TEST_FROM - 3), date_of(TEST_FROM)]
    assert backfill({"scoring.start": date_of(TEST_FROM - 1)})[1] == date_of(TEST_FROM - 1)


def test_a_damaged_champion_fails_the_comparison_until_it_is_repaired(home):
    archive, other = Archive(home, "bank"), {"gbdt.leaves": 3}
    with damaged(home, "detector/trees.txt"), pytest.raises(UserError, match="is damaged"):
        train(home, other, select=["champion"])
    assert archive.standing().challenge is None
    train(home, other, select=["champion"])
    assert archive.standing().challenge["figures"]["champion"] > 0


@pytest.mark.parametrize("name", ["detector/trees.txt", "card.json"])
def test_corrections_wait_for_a_damaged_former_champion_and_new_periods_do_not(
    home, name, tmp_path
):
    archive, last = Archive(home, "bank"), TRAINED_DAYS - 1
    with damaged(home, name):
        with pytest.raises(UserError, match="is damaged"):
            train(home, {"gbdt.leaves": 3}, select=["champion"])
        aml(home, "promote", "bank", "--force", "--reason", "the champion is lost", check=True)
        deliver(home, [last], lambda rows: rows.with_columns(amount=pl.lit(1)))
        deliver(home, [TRAINED_DAYS])
        for _ in range(2):
            failed = aml(home, "score", "bank", "--out", tmp_path / "night.csv")
            assert (failed.returncode, "wait for their corrections" in failed.stderr) == (2, True)
            night = pl.read_csv(tmp_path / "night.csv")["case_id"]
            assert set(night) == set(day(TRAINED_DAYS)["payment_id"])
        assert not score_new(home, {"scoring.start": date_of(TRAINED_DAYS)})["arrivals"]["pending"]
        assert archive.alerts.all()[-1].summary["period_name"] == date_of(TRAINED_DAYS)
    assert score_new(home)["arrivals"]["pending"] == [date_of(last)]
    corrected = archive.alerts.all()[-1].summary
    assert (corrected["period_name"], corrected["version"]) == (date_of(last), 1)
