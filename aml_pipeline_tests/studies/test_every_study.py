"""Each study from end to end, on small data."""

import json
import signal
from pathlib import Path

import polars as pl
import pytest
import yaml

from aml_pipeline.engine.fingerprints import file_digest
from aml_pipeline.studies import published
from aml_pipeline.tracking.tracker import open_store
from aml_pipeline_tests.graphs import graph_home, graph_tables, write_home
from aml_pipeline_tests.histories import exported_bank
from aml_pipeline_tests.runs import aml, aml_process, study, train
from aml_pipeline_tests.servers import wait_for

pytestmark = pytest.mark.slow

SMALL = {"seeds": [0], "label_ratios": [0.5], "pretraining": {"epochs": 1, "width": 8}}


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return graph_home(tmp_path_factory.mktemp("studies"), *graph_tables(500), **SMALL)


@pytest.mark.parametrize(
    ("name", "overrides", "cells", "different", "charts"),
    [
        ("ablation", {"label_ratios": [0.5]}, 12, 12, 2),
        ("encoders", {"label_ratios": [0.5]}, 8, 8, 2),
        ("knn_features", {"label_ratios": [0.5]}, 4, 4, 2),
        ("sensitivity", {}, 58, 53, 5),
        ("robustness", {"detectors": ["gcpal"]}, 15, 13, 3),
        ("depth", {}, 12, 11, 2),
        ("protocols", {"detectors": ["gbdt"]}, 2, 2, 1),
    ],
)
def test_each_variant_is_another_model(home, name, overrides, cells, different, charts):
    """But for those that repeat the defaults, and batches that all exceed the data."""
    made = study(
        home, name, overrides | {"split.ratio_counts": "training", "evaluation.refit": False}
    )
    assert len(made["results"]) == cells
    assert len({result["threshold"] for result in made["results"]}) >= different
    assert len(list(Path(made["folder"]).glob("*.png"))) == charts
    assert all(result["variant"] in made["tables"] for result in made["results"])


def test_tuning_reads_no_test_label_resumes_and_ends_in_settings(home, tmp_path):
    first = study(home, "tune", {"study.trials": 2})
    longer = study(home, "tune", {"study.trials": 3})
    assert (longer["reused"], longer["trained"]) == (6, 2)
    nodes, edges = graph_tables(500)
    flipped = nodes.with_columns(
        label=pl.when(pl.col("step") >= 8).then(1 - pl.col("label")).otherwise("label")
    )
    assert (
        study(graph_home(tmp_path, flipped, edges, **SMALL), "tune", {"study.trials": 2})["tables"]
        == first["tables"]
    )
    pasted = home.settings("net", overrides=yaml.safe_load(longer["settings"]))
    gcpal = [result for result in longer["results"] if result["detector"] == "gcpal"]
    best = max(gcpal, key=lambda result: result["validation"]["average_precision"])
    assert pasted.knn.k == best["settings"].get("knn.k", 4)


def test_the_top_accounts_are_those_of_a_runs_predictions(tmp_path):
    home = exported_bank(tmp_path, 40, detectors=["transformer"], seeds=[0], label_ratios=[1.0])
    made = study(home, "high_risk")
    needed = ["features_af", "sequences", "transformer", "evaluation"]
    (result,) = train(home, select=needed)["evaluation"]["results"]
    scores = pl.read_parquet(result["predictions"]).filter(part="test")
    history, attention = (
        pl.read_csv(Path(made["folder"]) / f"{name}.csv", schema_overrides={"case_id": pl.String})
        for name in ("scores_over_time", "attention")
    )
    both = history.join(scores, on="case_id")
    assert len(both) == len(history) > history["account"].n_unique() == 20
    assert both["score"].to_list() == pytest.approx(both["score_right"].to_list(), abs=1e-5)
    assert history["score"].max() == pytest.approx(scores["score"].max(), abs=1e-5)
    shares = attention.group_by("account").agg(pl.sum("attention"))["attention"]
    assert shares.to_list() == pytest.approx([1] * 20, abs=1e-4)


def test_a_killed_study_resumes(tmp_path):
    home = graph_home(tmp_path, *graph_tables(500), seeds=[0, 1, 2])
    arguments = ["study", "net", "comparison", "--set", "detectors=[gbdt]", "--json"]

    def finished():
        return len(list(home.state.glob("outputs/net/study_cells/*[!t]/manifest.json")))

    with aml_process(home, *arguments) as started:
        wait_for(lambda: finished() >= 3, "three cells", every=0.05)
        started.send_signal(signal.SIGKILL)
    before, resumed = finished(), aml(home, *arguments)
    answer, client = json.loads(resumed.stdout), open_store(home)
    assert f"of which {before} are finished; training takes" in resumed.stderr
    assert answer["reused"] == before < len(answer["results"]) == before + answer["trained"]
    runs = [client.get_run(result["mlflow_run_id"]) for result in answer["results"]]
    (parent,) = {run.data.tags["mlflow.parentRunId"] for run in runs}
    assert client.get_run(parent).info.status == "FINISHED"


def public_home(public_data, folder, name):
    entry = yaml.safe_load((public_data / "aml.yaml").read_text())["datasets"][name]
    paths = {key: str(public_data / entry[key]) for key in ("path", "patterns") if key in entry}
    return write_home(folder, {name: entry | paths | {"seeds": [0]}})


def test_published_figures_need_the_full_data_and_their_protocol(
    public_data, tmp_path, monkeypatch
):
    home = public_home(public_data, tmp_path, "elliptic_step30")
    few = {"detectors": ["gcpal"], "label_ratios": [0.2]}
    paper = study(home, "comparison", few, "paper")
    assert [result["labels_trained_on"] for result in paper["results"]] == [17 + 88] * 2
    assert "ublished" not in paper["tables"]
    features = next((public_data / "elliptic_step30").glob("*features*"))
    monkeypatch.setattr(published, "ELLIPTIC_FEATURES", file_digest(features))
    line = next(
        s for s in study(home, "comparison", few, "paper")["tables"].splitlines() if "DOI" in s
    )
    lf, af = (f"{result['test']['f1']:.3f}" for result in paper["results"])
    assert line.replace("|", " ").split()[:6] == ["GCPAL", "20%", "0.873", "gcpal", lf, af]
    otherwise = study(home, "comparison", few)["tables"]
    assert "DOI" not in otherwise
    assert "need the random protocol, with split.ratio_counts: training" in otherwise


def test_amlworld_is_reported_with_and_without_its_tail(public_data, tmp_path, monkeypatch):
    home = public_home(public_data, tmp_path, "amlworld_sample")
    monkeypatch.setattr(published, "AMLWORLD_SIZES", {(36_595, 5_177): "HI-Small"})
    trees = {"detectors": ["gbdt"], "label_ratios": [1.0]}
    made = study(home, "comparison", trees)
    whole, cut = (made["results"][0][part] for part in ("test", "without_tail"))
    tail = {name: whole[name] - cut[name] for name in whole if name.endswith("tives")}
    assert (sum(tail.values()), tail["true_positives"] + tail["false_negatives"]) == (1108, 655)
    assert "Test F1 by label ratio without the tail" in made["tables"]
    assert "GFP" not in made["tables"]
    start = made["tables"].partition("The last fifth starts at ")[2].partition(",")[0]
    by_row = study(home, "comparison", trees | {"split.test_from": start})["tables"]
    assert "GFP + XGBoost" in by_row
    assert "Multi-PNA" not in by_row
