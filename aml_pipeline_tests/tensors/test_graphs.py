import numpy as np
import pytest
import torch
from scipy.stats import chisquare

from aml_pipeline.engine.arrays import map_graph, write_graph
from aml_pipeline.tensors.blocks import Rows
from aml_pipeline.tensors.csr import Csr
from aml_pipeline.tensors.graphs import Graph
from aml_pipeline.tensors.views import View
from aml_pipeline_tests.graphs import dense, random_edges


def test_a_mapped_graph_is_not_copied(tmp_path):
    write_graph(tmp_path / "graph", random_edges(50, 80))
    mapped = map_graph(tmp_path / "graph")
    graph = Graph.of(mapped.span(0, 30))
    assert np.shares_memory(graph.indices.numpy(), mapped.indices)
    assert np.shares_memory(graph.indptr.numpy(), mapped.indptr)


@pytest.mark.parametrize(("count", "chunk_rows"), [(3, 100), (90, 100), (90, 7)])
def test_the_surroundings_of_few_and_of_many_cases(count, chunk_rows):
    edges = random_edges(1000, 1500)
    cases = np.random.default_rng(0).choice(1000, count, replace=False)
    step = dense(edges) + np.eye(1000)
    near = View(Graph.of(edges)).around(torch.tensor(cases), chunk_rows)
    np.testing.assert_array_equal(near, np.flatnonzero(step[cases].sum(0)))
    np.testing.assert_array_equal(edges.reach(cases, 2), np.flatnonzero(step[cases].sum(0) @ step))


@pytest.mark.parametrize("case_count", [100, 2**40])
def test_rows_are_found_without_a_table_over_a_huge_range(case_count):
    cases = np.array([70, 3, 41, 99])
    rows = Rows.of(torch.tensor(cases)[:, None] * 2.0, cases, case_count)
    assert rows.get(np.array([99, 3, 3, 70], np.int32))[:, 0].tolist() == [198, 6, 6, 140]


def test_neighbours_are_drawn_evenly():
    graph = Graph.of(Csr.from_counts(np.array([2, 0, 5]), np.array([8, 9, 0, 1, 2, 3, 4])))
    drawn = [graph.sample(torch.tensor([2, 1]), 2, salt) for salt in range(1000)]
    assert drawn[0].degrees.tolist() == [2, 0]
    first, second = torch.stack([each.indices for each in drawn]).T
    assert chisquare(np.bincount(first * 5 + second, minlength=25)).pvalue > 0.01


def test_a_hub_does_not_overflow_half_precision():
    hub = Graph.of(Csr.from_counts(np.array([50_000]), np.zeros(50_000)))
    total = Rows(torch.full((1, 8), 4, dtype=torch.float16)).sum(hub)
    assert total[0].tolist() == pytest.approx([200_000] * 8, rel=1e-3)
