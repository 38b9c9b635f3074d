import getpass

import polars as pl
import pytest

from aml_pipeline.admission.start import start_run
from aml_pipeline.errors import UserError
from aml_pipeline.governance.decisions import promote, roll_back
from aml_pipeline.model.archive import Archive
from aml_pipeline.model.package import Package
from aml_pipeline.tracking.tracker import open_store
from aml_pipeline_tests.banks import DAYS, date_of
from aml_pipeline_tests.histories import exported_bank
from aml_pipeline_tests.runs import score_new, train

pytestmark = pytest.mark.usefixtures("blank_charts")

STUMP = {"gbdt": {"trees": 1, "fixed_trees": 1, "leaves": 3}}


def aliases(home):
    return {k: int(v) for k, v in open_store(home).get_registered_model("bank").aliases.items()}


def test_a_champion_is_guarded(tmp_path):
    home = exported_bank(tmp_path, DAYS)
    archive, run = Archive(home, "bank"), start_run(home, "bank")

    assert (
        "miss the floor"
        in train(home, STUMP | {"promotion_rule.min_roc_auc": 0.999})["champion"]["decision"]
    )
    assert aliases(home) == {}
    train(home, STUMP)
    assert aliases(home) == {"champion": 1}

    train(home, {"promotion": "auto"}, preset="quick")
    assert (aliases(home), len(archive.models.all())) == ({"champion": 1}, 1)

    train(home, {"split.test_from": date_of(DAYS - 1), "promotion": "auto"})
    assert aliases(home) == {"champion": 1, "challenger": 2}
    with pytest.raises(UserError, match="a comparison needs 20"):
        promote(run, "no force", force=False)

    results = train(home)["evaluation"]["results"]
    assert aliases(home) == {"champion": 1, "challenger": 3}
    figures = archive.standing().challenge["figures"]
    assert figures["challenger"] == pytest.approx(results[0]["test"]["average_precision"])
    assert figures["champion"] == pytest.approx(
        archive.models[1].summary["test"]["average_precision"]
    )
    decision = promote(run, "agreed in review", force=False)
    assert (decision["by"], decision["figures"]) == (getpass.getuser(), figures)
    assert aliases(home) == {"champion": 3}

    roll_back(run, "too many alerts")
    train(home, {"promotion": "auto"})
    assert aliases(home) == {"champion": 1}
    with pytest.raises(UserError, match="no earlier champion"):
        roll_back(run, None)

    open_store(home).delete_registered_model("bank")
    train(home, {"promotion": "auto", "gbdt.trees": 30})
    assert aliases(home) == {"champion": 4}


def test_a_missing_gpu_is_no_verdict_and_trees_need_none(tmp_path):
    home, absent = exported_bank(tmp_path, DAYS), {"compute.device": "cuda:99"}
    archive, network = Archive(home, "bank"), {"detectors": ["mlp"], "mlp.epochs": 4}
    train(home, {"detectors": ["stacked_gbdt"]})
    assert archive.card(1).hops
    assert score_new(home, absent)["scores"]["cases"]
    train(home, network, select=["mlp", "evaluation"])
    network["promotion_rule"] = {"min_roc_auc": 0, "min_average_precision": 0}
    with pytest.raises(UserError, match="asks for cuda:99"):
        train(home, network | absent, select=["champion"])
    assert len(archive.standing().decisions) == 1
    train(home, network, select=["champion"])
    assert archive.standing().challenge["figures"]["challenger"] > 0


def test_a_model_refuses_code_that_scores_its_probe_differently(tmp_path, monkeypatch):
    home = exported_bank(tmp_path, 20)
    train(home)
    folder = Archive(home, "bank").models[1].path()
    Package.load(folder)
    assert (
        pl.read_parquet(folder / "probe" / "payments.parquet")["sender"].str.contains("^A0").sum()
        == 0
    )
    monkeypatch.setattr(
        "aml_pipeline.features.ledger.money.Money.worth",
        lambda _, rows: rows["amount"].to_numpy() / 100,
    )
    with pytest.raises(UserError, match="probe rows"):
        Package.load(folder)
