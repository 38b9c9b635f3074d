"""Small graphs with a planted signal, as slices and as files."""

import numpy as np
import polars as pl
import yaml

from aml_pipeline.features.sequences import node_sequences
from aml_pipeline.settings.home import Home
from aml_pipeline.tensors.csr import Csr
from aml_pipeline.tensors.slices import Slice

TINY = {
    "knn": {"k": 4},
    "pretraining": {"epochs": 2, "width": 8},
    "gcpal": {"epochs": 8, "hidden": 16, "learning_rate": 0.02},
    "transformer": {"epochs": 4, "layers": 1, "width": 8, "length": 4, "learning_rate": 0.02},
    "gbdt": {"trees": 20, "fixed_trees": 20, "learning_rate": 0.2},
    "random_forest": {"trees": 8},
    "evaluation": {"folds": 2},
}


def random_edges(size, count, seed=0):
    here, there = np.random.default_rng(seed).integers(size, size=(2, count))
    here, there = here[here != there], there[here != there]
    return Csr.from_pairs(np.r_[here, there], np.r_[there, here], size)


def dense(graph):
    matrix = np.zeros((len(graph), len(graph)))
    for row in range(len(graph)):
        matrix[row, graph.indices[graph.indptr[row] : graph.indptr[row + 1]]] = 1
    return matrix


def planted_slice(size=400, seed=0):
    """The first two features carry the label."""
    rng = np.random.default_rng(seed)
    labels = (rng.random(size) < 0.2).astype(np.int8)
    features = rng.normal(size=(size, 6)).astype(np.float32)
    features[:, :2] += 2.5 * labels[:, None]
    features[rng.random(size) < 0.1, 5] = np.nan
    edges = random_edges(size, size, seed)
    sequences = node_sequences(np.zeros(size, np.int64), edges, 4)
    return Slice(features, tuple("abcdef"), edges, np.arange(size), sequences), labels


def graph_tables(size=900, steps=10, seed=0):
    """Nodes over time, a fifth unlabelled, with edges that also cross time steps."""
    data, labels = planted_slice(size, seed)
    rng = np.random.default_rng(seed + 1)
    nodes = pl.DataFrame(
        np.nan_to_num(data.features), schema=list(data.feature_names)
    ).with_columns(
        node=pl.Series([f"n{row}" for row in range(size)]),
        step=pl.Series(rng.integers(steps, size=size)),
        label=pl.Series(labels).scatter(np.flatnonzero(rng.random(size) < 0.2), None),
    )
    ends = rng.integers(size, size=(2, size))
    return nodes, pl.DataFrame({"src": nodes["node"][ends[0]], "dst": nodes["node"][ends[1]]})


def write_home(folder, entries, **top_level):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "aml.yaml").write_text(yaml.safe_dump(TINY | top_level | {"datasets": entries}))
    return Home(folder / "aml.yaml", folder / ".aml")


def graph_home(folder, nodes, edges, **settings):
    columns = {"id": "node", "label": "label", "time": "step", "features": list("abcdef")}
    entry = {
        "format": "graph",
        "nodes": {"path": "nodes.csv", **columns},
        "edges": {"path": "edges.csv", "source": "src", "target": "dst"},
        "split": {"validation_from": 5, "test_from": 8},
    }
    home = write_home(folder, {"net": entry | settings})
    nodes.write_csv(folder / "nodes.csv")
    edges.write_csv(folder / "edges.csv")
    return home
