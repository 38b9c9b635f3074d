import numpy as np
import pytest

from aml_pipeline.knn.graph import knn_graph
from aml_pipeline.knn.search import nearest_neighbours
from aml_pipeline.settings.pipeline import KnnSettings
from aml_pipeline_tests.graphs import planted_slice


def brute_force(vectors, similarity, k):
    if similarity == "cosine":
        vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    scores = vectors @ vectors.T
    np.fill_diagonal(scores, -np.inf)
    return np.argsort(-scores, axis=1)[:, :k]


@pytest.mark.parametrize("similarity", ["cosine", "dot"])
def test_exact_search_equals_brute_force(similarity):
    vectors = np.random.default_rng(0).normal(size=(200, 8))
    found = nearest_neighbours(vectors, KnnSettings(k=5, similarity=similarity))
    np.testing.assert_array_equal(found.indices, brute_force(vectors, similarity, 5))


@pytest.mark.parametrize("similarity", ["cosine", "dot"])
def test_approximate_search_reports_its_true_recall(similarity):
    vectors = np.random.default_rng(0).normal(size=(3000, 12))
    settings = KnnSettings(k=10, similarity=similarity, exact_up_to=0, recall=0.9)
    found, truth = nearest_neighbours(vectors, settings), brute_force(vectors, similarity, 10)
    recall = (found.indices[:, :, None] == truth[:, None, :]).any(2).mean()
    assert 0.9 <= recall < 1
    assert found.recall == pytest.approx(recall, abs=0.01)


@pytest.mark.parametrize("exact_up_to", [0, 10_000])
def test_duplicate_rows_are_not_their_own_neighbours(exact_up_to):
    vectors = np.repeat(np.r_[np.eye(6), np.zeros((1, 6))], 100, axis=0)
    found = nearest_neighbours(vectors, KnnSettings(k=5, exact_up_to=exact_up_to)).indices
    assert (found != np.arange(700)[:, None]).all()
    assert (found >= 0).all()
    assert (found[:600] // 100 == np.arange(600)[:, None] // 100).all()


def test_a_sample_links_only_its_own_cases():
    graph, _ = knn_graph(planted_slice()[0], "quantile", KnnSettings(k=3, max_cases=100))
    assert np.count_nonzero(graph.degrees) == 100
    assert (graph.degrees[graph.indices] == 3).all()


def test_a_large_search_in_which_every_list_is_long_enough():
    vectors = np.random.default_rng(0).normal(size=(21_000, 100))
    assert nearest_neighbours(vectors, KnnSettings(recall=0.1)).indices.min() == 0
