"""Holds the block encoder and the loss to the paper's equations, written out densely."""

import numpy as np
import pytest
import torch
from torch_geometric import nn as pyg

from aml_pipeline.detectors.gcpal.encoder import Encoder
from aml_pipeline.detectors.gcpal.objective import AnchorBatch, Objective, positive_graph
from aml_pipeline.settings.detectors import Pretraining
from aml_pipeline.tensors.csr import Csr
from aml_pipeline.tensors.graphs import Graph
from aml_pipeline.tensors.views import View
from aml_pipeline_tests.graphs import dense, random_edges

SIZE, INPUTS, WIDTH = 60, 5, 8
EVERYONE = np.arange(SIZE)


@pytest.fixture
def features():
    torch.manual_seed(0)
    return torch.randn(SIZE, INPUTS, dtype=torch.float64)


@pytest.fixture
def knn(features):
    similarity = (features @ features.T).fill_diagonal_(-np.inf)  # equation 4
    return Csr.from_counts(np.full(SIZE, 3), similarity.topk(3).indices.numpy().ravel())


def dense_view(features, view):
    adjacency = torch.tensor(dense(view.neighbours(EVERYONE)))  # equation 2
    return adjacency, features * view.has_features(EVERYONE)[:, None]  # equation 3


def dense_gin(encoder, adjacency, h):
    for layer, norm in zip(encoder.layers, encoder.norms, strict=True):
        h = norm(layer.mlp((1 + layer.epsilon) * h + adjacency @ h)).relu()  # equation 5
    return h


def dense_mutual_information(z, other, positives, anchors, batch, tau):
    total = 0
    for i in anchors:  # equation 8
        terms = {k: (torch.cosine_similarity(z[i], other[k], dim=0) / tau).exp() for k in batch}
        total -= (sum(terms[j] for j in batch if positives[i, j]) / sum(terms.values())).log()
    return total


def assert_same_value_and_gradients(ours, theirs, module):
    torch.testing.assert_close(ours, theirs)
    parameters = list(module.parameters())
    probe = torch.randn_like(ours)
    mine, wanted = (torch.autograd.grad(value, parameters, probe) for value in (ours, theirs))
    assert all(gradient.abs().sum() > 0 for gradient in wanted)
    torch.testing.assert_close(mine, wanted)


@pytest.mark.parametrize("layers", [1, 2, 3])
def test_pretraining_loss_follows_equations_2_to_10(features, knn, layers):
    options = Pretraining(width=WIDTH, layers=layers, random_view_weight=0.3, temperature=0.4)
    objective = Objective(Encoder(INPUTS, options), options).double()
    for layer in objective.encoder.layers:
        layer.epsilon.data.fill_(0.25)
    edges = random_edges(SIZE, 90)
    views = (*(View(Graph.of(edges), 0.3, 0.2, salt) for salt in (1, 2)), View(Graph.of(knn)))
    anchors = torch.tensor([41, 3, 17, 8, 59, 0, 22])
    batch = AnchorBatch.around(anchors, Graph.of(positive_graph(edges, knn)), 2, salt=0)

    first, second, similar = (
        objective.projection(dense_gin(objective.encoder, *dense_view(features, view)))
        for view in views
    )
    positives = np.eye(SIZE) + dense(edges) + dense(knn)  # equation 9, with the node itself

    def contrast(z, other):  # equation 7
        there = dense_mutual_information(z, other, positives, anchors, batch.cases.tolist(), 0.4)
        back = dense_mutual_information(other, z, positives, anchors, batch.cases.tolist(), 0.4)
        return (there + back) / (2 * len(anchors))

    expected = 0.3 * contrast(first, second) + 0.7 * contrast(first, similar)  # equation 10
    assert_same_value_and_gradients(objective(features, views, batch), expected, objective)


def pyg_layer(kind, layer, h, edge_index):
    if kind == "gin":
        conv = pyg.GINConv(torch.nn.Identity()).double()
        return layer.mlp(conv(h, edge_index) + layer.epsilon * h)
    if kind == "gcn":
        conv, weights = pyg.GCNConv(h.shape[1], WIDTH), {"lin.weight": layer.linear.weight}
        weights["bias"] = layer.linear.bias
    elif kind == "graphsage":
        conv, weights = pyg.SAGEConv(h.shape[1], WIDTH), {"lin_r.weight": layer.own.weight}
        weights |= {"lin_l.weight": layer.neighbours.weight, "lin_l.bias": layer.neighbours.bias}
    else:
        conv, weights = pyg.GATConv(h.shape[1], WIDTH // 4, 4), dict(layer.conv.named_parameters())
    return torch.func.functional_call(conv.double(), weights, (h, edge_index))


@pytest.mark.parametrize("kind", ["gin", "gcn", "gat", "graphsage"])
def test_blocks_equal_pyg_on_the_whole_graph(features, kind):
    encoder = Encoder(INPUTS, Pretraining(width=WIDTH, encoder=kind)).double()
    view, targets = (
        View(Graph.of(random_edges(SIZE, 120)), 0.3, 0.2, salt=5),
        np.array([9, 2, 55, 30]),
    )
    adjacency, h = dense_view(features, view)
    for layer, norm in zip(encoder.layers, encoder.norms, strict=True):
        h = norm(pyg_layer(kind, layer, h, adjacency.T.nonzero().T)).relu()
    assert_same_value_and_gradients(encoder(features, view, targets), h[targets], encoder)


def test_chunks_give_the_embeddings_of_one_batch(features):
    encoder, view = (
        Encoder(INPUTS, Pretraining(width=WIDTH)),
        View(Graph.of(random_edges(SIZE, 120))),
    )
    chunks = [chunk for _, chunk in encoder.stream(features.float(), view, EVERYONE, 7)]
    torch.testing.assert_close(torch.cat(chunks), encoder(features.float(), view, EVERYONE))


def test_views_drop_their_share_and_differ():
    edges, rows = Graph.of(random_edges(500, 6000)), np.arange(500)
    first, second = (dense(View(edges, 0.3, 0.2, salt).neighbours(rows)) for salt in (1, 2))
    assert (first == first.T).all()
    assert (first <= dense(edges)).all()
    assert first.sum() / len(edges.indices) == pytest.approx(0.7, abs=0.02)
    assert (first * second).sum() / len(edges.indices) == pytest.approx(0.49, abs=0.02)
    kept = View(edges, 0.3, 0.2, 1).has_features(np.arange(10_000))
    assert kept.numpy().mean() == pytest.approx(0.8, 0.02)


def test_every_anchor_of_a_large_graph_meets_a_neighbour():
    size, rng = 50_000, np.random.default_rng(0)
    graph = Graph.of(Csr.from_pairs(np.arange(size), (np.arange(size) + 77) % size, size))
    anchors = torch.tensor(rng.choice(size, 64, replace=False))
    assert AnchorBatch.around(anchors, graph, 1, salt=0).share_with_neighbour == 1
    assert AnchorBatch.around(anchors, graph, 0, salt=0).share_with_neighbour == 0
