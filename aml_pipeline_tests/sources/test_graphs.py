import shutil

import numpy as np
import pytest
from pydantic import ValidationError

from aml_pipeline.errors import UserError
from aml_pipeline.settings.clock import DAY
from aml_pipeline.settings.sources import EllipticSource, GraphSource
from aml_pipeline.sources.formats import read_source, source_files
from aml_pipeline_tests.sources.ledgers import faults, write

FEATURES = np.random.default_rng(0).normal(size=(3, 165)).astype(np.float32)


def graph(folder, **nodes):
    return GraphSource(
        format="graph",
        nodes={"path": folder / "nodes.csv", "id": "node", "label": "label"} | nodes,
        edges={"path": folder / "edges.csv", "source": "src", "target": "dst"},
    )


def write_elliptic(folder, *header):
    rows = [f"{10 + row},{row + 1},{','.join(map(str, FEATURES[row]))}" for row in range(3)]
    write(folder / "elliptic_txs_features.csv", *header, *rows)
    write(folder / "elliptic_txs_edgelist.csv", "txId1,txId2", "10,11")
    write(folder / "elliptic_txs_classes.csv", "txId,class", "12,1", "11,unknown", "10,2")


def test_a_graph_keeps_what_validation_reports(tmp_path):
    rows = ["a,1,1,2,Train", "a,,,inf,val", "b,maybe,3,4,test", "c,0,x,5,test", "d,0,6,7,later"]
    write(tmp_path / "nodes.csv", "node,label,far,near,part", *rows)
    write(tmp_path / "edges.csv", "src,dst", "a,nobody")
    source = graph(tmp_path, features=["far", "near"], local_features=["near"], part="part")
    tables = read_source(source)
    assert tables["nodes"].select("id", "time", "part").rows() == [
        ("a", 0, "train"),
        ("a", 0, "validation"),
        ("b", 0, "test"),
    ]
    assert (tables["features"].columns, tables.facts.local_features) == (["near", "far"], ["near"])
    np.testing.assert_array_equal(tables["features"], [[2, 1], [np.inf, np.nan], [4, 3]])
    assert tables["labels"].select("id", "label").rows() == [("a", 1)]
    assert tables["edges"].rows() == [("a", "nobody", "edges.csv", 2)]
    assert faults(tables) == [("label", 4), ("feature", 5), ("part", 6)]


def test_a_graph_is_read_without_its_label_column(tmp_path):
    write(tmp_path / "nodes.csv", "node,f", "a,1")
    write(tmp_path / "edges.csv", "src,dst")
    tables = read_source(graph(tmp_path, features=["f"]), labels=False)
    assert [len(tables[name]) for name in ("nodes", "edges", "labels")] == [1, 0, 0]


@pytest.mark.parametrize("feature", ["node", "Label", "step"])
def test_labels_ids_and_times_cannot_be_features(tmp_path, feature):
    with pytest.raises(ValidationError, match="cannot be learnt from"):
        graph(tmp_path, features=[feature], time="step")


@pytest.mark.parametrize("way", ["nested folder", "zip", "with a header"])
def test_elliptic_as_downloaded(tmp_path, way):
    path = tmp_path / "download"
    header = [",".join(map(str, range(167)))] * (way == "with a header")
    write_elliptic(path / "elliptic_bitcoin_dataset", *header)
    if way == "zip":
        path = shutil.make_archive(tmp_path / "archive", "zip", path)
    source = EllipticSource(format="elliptic", path=path)
    tables = read_source(source)
    np.testing.assert_array_equal(tables["features"], FEATURES)
    assert tables["features"].columns[92:94] == ["local_93", "aggregate_1"]
    assert tables["nodes"].select("id", "time").rows() == [
        ("10", DAY),
        ("11", 2 * DAY),
        ("12", 3 * DAY),
    ]
    assert tables["labels"].select("id", "label").rows() == [("12", 1), ("10", 0)]
    assert len(source_files(source)) == (1 if way == "zip" else 3)


def test_elliptic_names_a_wrong_or_missing_file(tmp_path):
    write_elliptic(tmp_path)
    features = write(tmp_path / "elliptic_txs_features.csv", "10,1,0.5")
    with pytest.raises(UserError, match="3 columns, not Elliptic's 167"):
        read_source(EllipticSource(format="elliptic", path=tmp_path))
    features.unlink()
    with pytest.raises(UserError, match="no files called elliptic_txs_features"):
        read_source(EllipticSource(format="elliptic", path=tmp_path))


def test_real_elliptic_step(public_data):
    folder = public_data / "elliptic_step30"
    tables = read_source(EllipticSource(format="elliptic", path=folder))
    expected = np.loadtxt(folder / "elliptic_txs_features.csv", np.float32, delimiter=",")
    np.testing.assert_array_equal(tables["features"], expected[:, 2:])
    assert (len(tables["edges"]), len(tables["labels"])) == (2561, 83 + 441)
    assert tables["labels"]["label"].sum() == 83
