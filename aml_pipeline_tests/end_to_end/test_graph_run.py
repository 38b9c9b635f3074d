"""One graph through real Dagster and MLflow."""

import json
import subprocess
import sys

import dagster as dg
import numpy as np
import polars as pl
import pytest
from sklearn.metrics import average_precision_score, f1_score

from aml_pipeline import detector_input
from aml_pipeline.errors import UserError
from aml_pipeline.orchestration.launch import dagster_home, run_job
from aml_pipeline.tracking.tracker import open_store
from aml_pipeline_tests.graphs import graph_home, graph_tables
from aml_pipeline_tests.runs import aml, rebuilt, train
from aml_pipeline_tests.shortcuts import BLANK_CHARTS

pytestmark = pytest.mark.usefixtures("blank_charts")

NODES, EDGES = graph_tables()
VARIANTS = {("gcpal", "lf")} | {
    (name, "af") for name in ("gbdt", "random_forest", "gcpal", "transformer", "ensemble")
}


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("graph") / "my home [1] 100%"
    return graph_home(folder, NODES, EDGES, label_ratios=[0.001, 0.2, 1.0])


@pytest.fixture(scope="module")
def answer(home):
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv(BLANK_CHARTS)  # they are drawn once, for every detector and label ratio
        done = aml(home, "run", "net", "--json", timeout=600)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def predictions(results):
    return {
        (result["detector"], result["features"], result["label_ratio"]): pl.read_parquet(
            result["predictions"], glob=False
        )
        for result in results
    }


def test_every_cell_is_reported_with_figures_that_its_predictions_give(answer):
    found = predictions(answer["results"])
    assert set(found) == {(*variant, ratio) for variant in VARIANTS for ratio in (0.2, 1.0)}
    assert [r["label_ratio"] for r in answer["results"] if r["selected"]] == [1.0]
    tested = NODES.filter(pl.col("step") >= 8).select(case_id="node", truth="label")
    for result, table in zip(answer["results"], found.values(), strict=True):
        assert set(table["case_id"]) == set(NODES["node"])
        assert set(table.filter(part="test")["case_id"]) == set(tested["case_id"])
        test = table.join(tested.drop_nulls(), "case_id")
        assert result["test"]["f1"] == pytest.approx(f1_score(test["truth"], test["flagged"]))
        precision = average_precision_score(test["truth"], test["score"])
        assert result["test"]["average_precision"] == pytest.approx(precision)
        assert precision > 0.6


def test_mlflow_and_dagster_link_to_each_other(home, answer):
    client, result = open_store(home), answer["results"][-3]
    run = client.get_run(result["mlflow_run_id"])
    assert run.info.run_name == "transformer-af 100% seed 0"
    assert run.data.metrics["test_f1"] == result["test"]["f1"]
    assert run.data.params["transformer.layers"] == "1"
    assert [point.step for point in client.get_metric_history(run.info.run_id, "loss")] == [
        1,
        2,
        3,
        4,
    ]
    assert {used.dataset.name for used in run.inputs.dataset_inputs} == {"nodes.csv", "edges.csv"}
    with dg.DagsterInstance.from_config(str(dagster_home(home))) as instance:
        assert instance.get_run_by_id(run.data.tags["dagster.run_id"]).is_success
        event = instance.get_latest_materialization_event(dg.AssetKey(["net", "transformer"]))
    metadata = event.asset_materialization.metadata
    assert f"/runs/{run.data.tags['mlflow.parentRunId']}?" in metadata["mlflow"].url
    assert "0.1% of labels with seed 0 is skipped" in metadata["skipped"].text


LOAD_AND_SCORE = """
import sys, mlflow, numpy as np
mlflow.set_tracking_uri(sys.argv[1])
arrays = dict(np.load("slice.npz"))
np.save("scores", [mlflow.pyfunc.load_model(uri).predict(arrays) for uri in sys.argv[2:]])
"""


def test_every_logged_model_scores_the_same_in_a_new_process(home, answer, tmp_path):
    client = open_store(home)
    arrays = detector_input("net", "transformer", config=home.settings_file)
    np.savez(tmp_path / "slice.npz", **arrays)
    uris = [client.get_run(r["mlflow_run_id"]).data.tags["model_uri"] for r in answer["results"]]
    command = [sys.executable, "-c", LOAD_AND_SCORE, client.tracking_uri, *uris]
    subprocess.run(command, cwd=tmp_path, check=True)
    expected = [table["score"] for table in predictions(answer["results"]).values()]
    np.testing.assert_allclose(np.load(tmp_path / "scores.npy"), expected, rtol=0, atol=1e-9)
    assert not [path for path in home.state.rglob("*") if path.suffix in (".pkl", ".pickle")]


def test_only_what_a_change_reaches_runs_again(home, answer):
    unchanged = train(home)
    assert rebuilt(unchanged) == set()
    assert unchanged["evaluation"]["results"] == answer["results"]
    assert rebuilt(train(home, {"gbdt.leaves": 3})) >= {"gbdt", "ensemble", "evaluation"}
    changed = rebuilt(train(home, {"pretraining.temperature": 0.2}))
    encoders = {
        f"gcpal_{stage}_{kind}" for stage in ("encoder", "finetuned") for kind in ("lf", "af")
    }
    assert {name for name in changed if name.startswith("gcpal")} == encoders
    assert not changed & {"knn_graph_af", "features_af", "gbdt", "transformer", "split"}


def test_a_deleted_mlflow_run_comes_back_without_training(home, answer):
    client = open_store(home)
    client.delete_run(answer["results"][0]["mlflow_run_id"])
    made = train(home)
    assert made["gbdt"]["trained"] == 0
    restored = client.get_run(made["evaluation"]["results"][0]["mlflow_run_id"])
    assert restored.info.lifecycle_stage == "active"
    assert {"loss", "test_f1"} <= set(restored.data.metrics)


def test_a_missing_input_is_named(home, answer):
    """As from Dagster's UI, which runs only what is selected."""
    with pytest.raises(UserError, match="net/knn_graph_af has not been built"):
        run_job(home, "net", "training", {"knn.k": 2}, select=["gcpal_encoder_af"])


def weights(home):
    files = (home.state / "outputs").rglob("*")
    return sorted(f.read_bytes() for f in files if f.name in ("weights.safetensors", "trees.txt"))


def test_the_test_window_shapes_nothing(tmp_path):
    is_test = pl.col("step") >= 8
    other_labels = pl.when(is_test).then(1 - pl.col("label").fill_null(0)).otherwise("label")
    other_features = [
        pl.when(is_test).then(pl.col(c) * -9 + 4).otherwise(c).alias(c) for c in "abcdef"
    ]
    tables = {
        "base": NODES,
        "labels": NODES.with_columns(label=other_labels).reverse(),
        "features": NODES.with_columns(other_features),
    }
    homes = {name: graph_home(tmp_path / name, nodes, EDGES) for name, nodes in tables.items()}
    results = {name: train(home)["evaluation"]["results"] for name, home in homes.items()}

    def chosen(name):
        return [(r["threshold"], r["selected"], r["validation"]) for r in results[name]]

    assert chosen("base") == chosen("labels") == chosen("features")
    assert weights(homes["base"]) == weights(homes["labels"]) == weights(homes["features"])
    base, relabelled, moved = (predictions(results[name]) for name in tables)
    for cell, table in base.items():
        assert table.drop("label").equals(relabelled[cell].drop("label"))
        past = pl.col("part") != "test"
        assert table.filter(past).equals(moved[cell].filter(past))
        assert not table.equals(moved[cell])

    tables["labels"].with_columns(label=pl.col("label").reverse()).write_csv(
        tmp_path / "base/nodes.csv"
    )
    after_verdicts = rebuilt(train(homes["base"]))
    assert "gbdt" in after_verdicts
    assert not [n for n in after_verdicts if n.startswith(("features", "knn", "gcpal_enc", "seq"))]


def test_failed_validation_stops_everything_below_it(tmp_path):
    home = graph_home(
        tmp_path, NODES, pl.concat([EDGES, pl.DataFrame({"src": "n1", "dst": "ghost"})])
    )
    done = aml(home, "run", "net", "--json", timeout=600)
    assert (done.returncode, done.stdout) == (2, "")
    assert all(part in done.stderr for part in ("edges_join_known_nodes", "ghost", "line 902"))
    assert "Traceback" not in done.stderr
    with dg.DagsterInstance.from_config(str(dagster_home(home))) as instance:
        key = dg.AssetKey(["net", "validated_tables"])
        check = dg.AssetCheckKey(key, "edges_join_known_nodes")
        assert not instance.get_latest_asset_check_evaluation_record(check).evaluation.passed
        assert instance.get_latest_materialization_event(key) is None
    with pytest.raises(UserError, match="failed validation"):
        train(home, select=["cases"])


@pytest.mark.parametrize(("counts", "are_equal"), [("all", False), ("training", True)])
def test_the_ensemble_is_fitted_only_on_labels_that_the_ratio_counts(tmp_path, counts, are_equal):
    home = graph_home(tmp_path, *graph_tables(), detectors=["gbdt", "random_forest", "ensemble"])
    upstream = "source_tables validated_tables cases labels split features_af gbdt random_forest"
    train(
        home,
        {"split.ratio_counts": counts, "evaluation.refit": False},
        [*upstream.split(), "ensemble"],
    )
    (saved,) = home.state.glob("outputs/net/ensemble/*/model/detector.json")
    weights = json.loads(saved.read_text())["state"]["weights"]
    assert (list(weights.values()) == [0.5, 0.5]) == are_equal
