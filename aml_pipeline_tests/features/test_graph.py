import numpy as np
import pytest

from aml_pipeline.cases.nodes import node_cases
from aml_pipeline.features.graph import neighbour_aggregates
from aml_pipeline.settings.cases import CaseSettings
from aml_pipeline_tests.cases.examples import SEEDS, graph_of, random_nodes_and_edges, rows_of


def summary(function, values):
    values = [value for value in values if not np.isnan(value)]
    return function(values) if values else np.nan


@pytest.mark.parametrize("seed", SEEDS)
def test_aggregates_equal_brute_force(seed):
    graph = node_cases(graph_of(*random_nodes_and_edges(seed)), CaseSettings())
    features = graph.features.to_numpy()
    columns, names = neighbour_aggregates(features, ["x", "y"], graph.cases.edges, graph.parents)
    neighbours, payers = rows_of(graph.cases.edges), rows_of(graph.parents)

    assert columns.dtype == np.float32
    for row, values in enumerate(columns):
        degrees = [len(neighbours[other]) for other in neighbours[row]]
        expected = {
            "neighbour_count": len(neighbours[row]),
            "payer_count": len(payers[row]),
            "neighbour_mean_degree": summary(np.mean, degrees),
        }
        for name, column in zip("xy", features.T, strict=True):
            expected[f"neighbour_mean:{name}"] = summary(np.mean, column[neighbours[row]])
            expected[f"neighbour_max:{name}"] = summary(max, column[neighbours[row]])
            expected[f"payer_mean:{name}"] = summary(np.mean, column[payers[row]])
        found = dict(zip(names, values, strict=True))
        assert found == pytest.approx(expected, abs=1e-5, nan_ok=True)
