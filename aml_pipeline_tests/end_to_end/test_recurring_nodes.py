"""A graph with a row for each node and time, missing features and a label file, end to end."""

import mlflow
import numpy as np
import polars as pl
import pytest

from aml_pipeline.errors import UserError
from aml_pipeline.tracking.tracker import open_store
from aml_pipeline_tests.graphs import write_home
from aml_pipeline_tests.runs import aml, train

pytestmark = pytest.mark.usefixtures("blank_charts")

ENTRY = {
    "format": "graph",
    "nodes": {
        "path": "nodes.csv",
        "id": "node",
        "time": "step",
        "per_time": True,
        "features": ["f{0..1}", "blank"],
    },
    "edges": {"path": "edges.csv", "source": "src", "target": "dst", "time": "step"},
    "labels": {
        "path": "labels",
        "id": "node",
        "label": "verdict",
        "active_from": "step",
        "active_to": "step",
    },
    "split": {"validation_from": 5, "test_from": 8},
    "detectors": ["gbdt"],
    "label_ratios": [1.0],
    "promotion_rule": {"min_roc_auc": 0, "min_average_precision": 0},
}


def write_graph(folder):
    """A case is illicit if its payers' f0 is high, so a wrong edge changes its score."""
    rng = np.random.default_rng(0)
    rows = [(f"n{node}", step) for node in range(100) for step in range(10)]
    nodes = pl.DataFrame(rows, ["node", "step"], orient="row").with_columns(
        f0=rng.normal(size=1000),
        f1=pl.Series(rng.normal(size=1000)).scatter(range(0, 1000, 7), None),
        blank=pl.lit(None, pl.Float64),
    )
    payer = (np.arange(1000) + 10 * rng.integers(1, 100, 1000)) % 1000
    edges = nodes.select("step", src=nodes["node"][payer], dst="node")
    labels = nodes.select("node", "step", verdict=nodes["f0"][payer] > 0.8)
    nodes = pl.concat([nodes, nodes.head(3)])
    (folder / "labels").mkdir()
    labels.write_csv(folder / "labels/known.csv")
    nodes.write_csv(folder / "nodes.csv")
    edges.write_csv(folder / "edges.csv")
    return nodes, edges


def assert_agree(scores, evaluated, count):
    both = scores.join(evaluated, "case_id")
    assert len(both) == len(scores) >= count
    np.testing.assert_allclose(both["score"], both["score_right"], rtol=0, atol=2e-6)


def test_every_way_of_scoring_agrees_and_alerts_name_nodes(tmp_path):
    home = write_home(tmp_path, {"net": ENTRY})
    nodes, edges = write_graph(tmp_path)
    (result,) = train(home)["evaluation"]["results"]
    evaluated = pl.read_parquet(result["predictions"])
    assert result["test"]["average_precision"] > 0.9

    aml(home, "score", "net", "--out", tmp_path / "new.csv", check=True)
    assert_agree(pl.read_csv(tmp_path / "new.csv"), evaluated, 100)
    files = tmp_path / "nodes.csv", tmp_path / "edges.csv"
    aml(home, "score", "net", *files, "--out", tmp_path / "given.csv", check=True)
    assert_agree(pl.read_csv(tmp_path / "given.csv"), evaluated, 1000)

    uri = open_store(home).tracking_uri
    mlflow.set_tracking_uri(uri)
    model = mlflow.pyfunc.load_model("models:/net@champion")
    ids = [f"{node}@{step}" for node, step in nodes.select("node", "step").rows()]
    by_row = edges.group_by("step", node="dst").agg(payers="src")
    # Here a node's last row lists all that it was ever paid.
    at_once = edges.group_by(node="dst").agg(pl.max("step"), payers="src", payer_times="step")
    for payers in (by_row, at_once):
        raw = nodes.join(payers, ["node", "step"], "left", maintain_order="left")
        answer = pl.from_pandas(model.predict(raw.to_pandas().assign(blank=None)))
        assert answer["case_id"].to_list() == ids
        assert_agree(answer, evaluated, 1003)

    aml(home, "alerts", "net", "--out", tmp_path / "alerts.parquet", check=True)
    aml(home, "alerts", "net", "--verdicts", "--out", tmp_path / "sheet.csv", check=True)
    alerts = pl.read_parquet(tmp_path / "alerts.parquet")
    sheet = pl.read_csv(tmp_path / "sheet.csv").join(alerts, "alert_id")
    assert len(sheet) == len(alerts) > 0
    for row in sheet.iter_rows(named=True):
        assert row["account"] == row["node"]
        assert f"{row['node']}@{row['step']}" in row["case_ids"]


def test_a_temporal_split_needs_the_times_of_edges(tmp_path):
    home = write_home(tmp_path, {"net": ENTRY})
    with pytest.raises(UserError, match="see a later payment"):
        home.settings("net", overrides={"edges.time": None})
    assert home.settings(
        "net",
        overrides={
            "edges.time": None,
            "split": {"protocol": "random", "validation_from": None, "test_from": None},
        },
    )
