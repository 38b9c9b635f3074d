import numpy as np
import polars as pl
import pytest

from aml_pipeline.cases.nodes import node_cases
from aml_pipeline.errors import UserError
from aml_pipeline.settings.cases import CaseSettings
from aml_pipeline.settings.clock import DAY
from aml_pipeline_tests.cases.examples import (
    SEEDS,
    graph_of,
    named_edges,
    random_nodes_and_edges,
    rows_of,
    shuffled,
)


@pytest.mark.parametrize("cap", [2, 500])
@pytest.mark.parametrize("seed", SEEDS)
def test_edges_parents_and_features_equal_brute_force(seed, cap):
    nodes, edges = random_nodes_and_edges(seed)
    graph = node_cases(graph_of(nodes, edges), CaseSettings(max_neighbours=cap))
    ids, time = graph.cases.table["case_id"], graph.cases.table["time"]
    paid = set(edges.rows())

    assert time.is_sorted()
    assert graph.features.equals(nodes[[int(name[1:]) for name in ids]].select("x", "y"))
    for row, name in enumerate(ids):
        visible = [other for other in range(len(ids)) if other != row and time[other] <= time[row]]
        payers = [other for other in visible if (ids[other], name) in paid]
        linked = [other for other in visible if other in payers or (name, ids[other]) in paid]
        assert rows_of(graph.parents)[row] == payers
        assert rows_of(graph.cases.edges)[row] == linked[-cap:]


@pytest.mark.parametrize("seed", SEEDS)
def test_row_order_and_later_nodes_change_nothing(seed):
    nodes, edges = random_nodes_and_edges(seed)
    settings = CaseSettings(max_neighbours=2)
    whole = node_cases(graph_of(nodes, edges), settings).cases
    nodes = nodes.filter(pl.col("time") <= DAY)
    edges = edges.filter(pl.all_horizontal(pl.all().is_in(nodes["id"].to_list())))
    early = node_cases(graph_of(shuffled(nodes), shuffled(edges)), settings).cases

    assert early.table.equals(whole.table.head(len(nodes)))
    assert named_edges(early).items() <= named_edges(whole).items()


def test_position_does_not_follow_the_id():
    nodes = pl.DataFrame({"id": [f"{n:04}" for n in range(2000)], "time": 0, "x": 0.0})
    edges = pl.DataFrame(schema={"source": pl.String, "target": pl.String})
    table = node_cases(graph_of(nodes, edges), CaseSettings()).cases.table
    assert abs(np.corrcoef(table["case_id"].cast(int), np.arange(2000))[0, 1]) < 0.1


def test_an_edge_to_an_unknown_node_is_named():
    nodes = pl.DataFrame({"id": ["a", "b"], "time": 0, "x": 0.0})
    edges = pl.DataFrame({"source": ["a", "a"], "target": ["b", "z"]})
    with pytest.raises(UserError, match=r"graph.csv, line 3: the target 'z'"):
        node_cases(graph_of(nodes, edges), CaseSettings())


def test_the_default_cap_keeps_every_edge_of_elliptic(public_data):
    folder = public_data / "elliptic_graph"
    edges = pl.read_csv(
        next(folder.glob("*edgelist*")), new_columns=["source", "target"], infer_schema=False
    )
    nodes = pl.read_csv(folder / "time_steps.csv", new_columns=["id", "time"])
    nodes = nodes.cast({"id": pl.String}).with_columns(x=0.0)
    cases = node_cases(graph_of(nodes, edges), CaseSettings()).cases
    assert len(cases.edges.indices) == 2 * 234_355
