"""A home holds all that it needs, wherever it is put."""

import shutil
from pathlib import Path

import mlflow
import polars as pl
import pytest

from aml_pipeline.commands import scoring
from aml_pipeline.errors import UserError
from aml_pipeline.governance.prune import prune
from aml_pipeline.settings.home import Home
from aml_pipeline.tracking.tracker import open_store
from aml_pipeline_tests.banks import day
from aml_pipeline_tests.histories import exported_bank
from aml_pipeline_tests.runs import train

pytestmark = pytest.mark.usefixtures("blank_charts")

DAYS = 30


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    home = exported_bank(tmp_path_factory.mktemp("original"), DAYS)
    train(home)
    return home


def copied(home, folder):
    shutil.copytree(home.settings_file.parent, folder)
    return Home.locate(folder / "aml.yaml")


def champion_scores(home):
    uri = open_store(home).tracking_uri
    mlflow.set_tracking_uri(uri)
    rows = pl.concat(map(day, range(3))).to_pandas()
    return mlflow.pyfunc.load_model("models:/bank@champion").predict(rows)["score"].to_list()


def test_a_copy_writes_nothing_into_the_original(original, tmp_path):
    before = set(original.state.rglob("*"))
    copy = copied(original, tmp_path / "a copy")
    train(copy, {"gbdt.leaves": 5})
    assert set(original.state.rglob("*")) == before
    assert len(list(copy.state.rglob("MLmodel"))) > len(list(original.state.rglob("MLmodel")))


def test_a_moved_champion_loads(original, tmp_path):
    expected = champion_scores(original)
    open_store(copied(original, tmp_path / "first"))
    (tmp_path / "first").rename(tmp_path / "100% moved")
    moved = Home.locate(tmp_path / "100% moved" / "aml.yaml")
    assert champion_scores(moved) == expected
    assert "moved" in open_store(moved).get_model_version_download_uri("bank", "1")
    assert not (tmp_path / "first").exists()


def test_pruning_is_refused_while_given_files_are_scored(original, tmp_path, monkeypatch):
    score_files, refusals = scoring.score_files, []

    def prune_meanwhile(*arguments):
        with pytest.raises(UserError, match="in progress") as refusal:
            prune(original, dry_run=True)
        refusals.append(refusal)
        return score_files(*arguments)

    monkeypatch.setattr(scoring, "score_files", prune_meanwhile)
    day(DAYS).write_csv(tmp_path / "given.csv")
    scoring.score(original.settings_file, "bank", [tmp_path / "given.csv"], tmp_path / "a.csv", [])
    assert refusals
    prune(original, dry_run=True)


@pytest.mark.parametrize("script", ["champion_model.py", "detector_model.py"])
def test_a_model_with_the_first_releases_script_loads(original, tmp_path, script):
    home = copied(original, tmp_path / "copy")
    logged = next(home.state.rglob(script))
    shutil.copy(Path(__file__).parents[1] / "stored" / f"{script}.format_1", logged)
    assert mlflow.pyfunc.load_model(str(logged.parent)).unwrap_python_model()
