"""What an earlier release stored opens whole, wherever the home has moved to."""

import shutil
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from aml_pipeline import load
from aml_pipeline.commands.scoring import export_alerts, score
from aml_pipeline.detectors.registry import load_detector
from aml_pipeline.engine.outputs import FORMAT_VERSION, MANIFEST, read_output
from aml_pipeline.model.archive import Archive
from aml_pipeline.scoring.explain import explain
from aml_pipeline.settings.home import Home
from aml_pipeline.tracking.tracker import open_store
from aml_pipeline_tests.released import released_home
from aml_pipeline_tests.runs import aml, score_new, train


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def home(request, tmp_path):
    archive = Path(__file__).with_name(f"format_{request.param}.tar.xz")
    shutil.unpack_archive(archive, tmp_path, filter="data")
    return Home.locate(tmp_path / "aml.yaml")


def exported_alerts(home, name="now.parquet"):
    out = home.settings_file.with_name(name)
    export_alerts(home.settings_file, "bank", out, since=None, history=True, verdicts=False)
    return pl.read_parquet(out)


def test_every_output_record_and_model_opens(home, tmp_path):
    manifests = list(home.state.rglob(MANIFEST))
    assert len(manifests) > 30
    assert all(read_output(manifest.parent, "").is_whole() for manifest in manifests)
    saved = {load_detector(folder).name for folder in home.state.glob("outputs/bank/*/*/model")}
    assert saved == {"gbdt", "random_forest", "gcpal", "transformer", "ensemble"}
    archive = Archive(home, "bank")
    for record in archive.models.all():
        archive.package(record.summary["number"])  # refuses if its probe rows score differently
    then = pl.read_parquet(tmp_path / "alerts.parquet")
    assert_frame_equal(exported_alerts(home).select(then.columns), then)
    assert then["account"][0] in explain(archive, then["alert_id"][0], None)


def test_its_champion_scores_as_it_did(home, tmp_path):
    score(home.settings_file, "bank", [tmp_path / "days" / "history.csv"], tmp_path / "a.csv", [])
    then = pl.read_parquet(tmp_path / "scores.parquet")
    now = then.select("case_id").join(pl.read_csv(tmp_path / "a.csv"), "case_id", "left")
    assert now["score"].to_list() == pytest.approx(then["score"].to_list(), abs=1e-5)


def test_its_periods_keep_their_budget(home, tmp_path):
    history = pl.read_csv(tmp_path / "days" / "history.csv", infer_schema=False)
    late = history.filter(pl.col("time") >= exported_alerts(home)["period"].min()).head(1)
    strangers = {name: pl.lit(name) for name in ("payment_id", "sender", "receiver")}
    late.with_columns(**strangers, amount=1).write_csv(tmp_path / "days" / "late.csv")
    made = score_new(home, {"alerts.budget": 1})
    assert made["scores"]["periods_scored"] > 1
    assert (made["alerts"]["raised"], made["alerts"]["withdrawn"]) == (0, 0)


def test_work_goes_on_from_it(home, tmp_path):
    before, arriving = exported_alerts(home), pl.read_csv(tmp_path / "next_day.csv")
    shutil.copy(tmp_path / "next_day.csv", tmp_path / "days")
    score(home.settings_file, "bank", [], tmp_path / "new.parquet", [])
    assert set(pl.read_parquet(tmp_path / "new.parquet")["case_id"]) == set(arriving["payment_id"])
    assert_frame_equal(exported_alerts(home).tail(len(before)), before)
    assert train(home)["champion"]["champion_version"] == "1"
    assert open_store(home).get_model_version_by_alias("bank", "champion").tags["aml.model"] == "1"


def test_its_ledger_stands_in_for_its_files(home, tmp_path):
    history = pl.read_csv(tmp_path / "days" / "history.csv")
    was_stored = (home.state / "ledgers").exists()
    made = score_new(home)
    assert (made["ledger"]["newly_read"], made["arrivals"]["pending"]) == (int(not was_stored), [])
    assert ("plausible_dates" in aml(home, "held", "bank").stdout) == was_stored
    (tmp_path / "days" / "history.csv").unlink()
    payments = load("bank", "payments", home.settings_file).collect()
    assert dict(payments["id", "amount"].rows()) == dict(history["payment_id", "amount"].rows())


def test_a_currency_that_format_1_scored_without_a_rate_is_held_only_from_now_on(tmp_path):
    home = released_home(tmp_path)
    for name in ("days/history.csv", "next_day.csv"):
        rows = pl.read_csv(tmp_path / name, infer_schema=False).tail(1)
        rows = rows.with_columns(payment_id=pl.lit(name), currency=pl.lit("CHF"))
        rows.write_csv(tmp_path / "days" / f"more_{Path(name).name}")
    ids = load("bank", "payments", home.settings_file).filter(currency="CHF").collect()["id"]
    assert ids.to_list() == ["days/history.csv"]
