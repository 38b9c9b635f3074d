"""What defines each baseline, against its paper's equations or another implementation."""

from dataclasses import replace

import numpy as np
import pytest
import torch
import torch_geometric.nn as pyg
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from torch import nn

from aml_pipeline.detectors.base import Lesson, Runtime
from aml_pipeline.detectors.baselines import autoencoders, evolve_gcn, inspection_l, ocgtl
from aml_pipeline.detectors.baselines.self_supervision import Subgraph
from aml_pipeline.detectors.labels import Labelled
from aml_pipeline.settings import baselines
from aml_pipeline.settings.registry import DETECTORS
from aml_pipeline.tensors.blocks import Rows
from aml_pipeline.tensors.csr import Csr
from aml_pipeline.tensors.graphs import Graph
from aml_pipeline.tensors.indexing import uniform
from aml_pipeline.tensors.views import View
from aml_pipeline_tests.detectors.test_baselines import DATA, LABELS, OPTIONS, TRAIN, fit
from aml_pipeline_tests.graphs import dense

X = torch.tensor(np.nan_to_num(DATA.features))
ADJACENCY = torch.tensor(dense(DATA.edges)).float()
EDGE_INDEX = ADJACENCY.T.nonzero().T
FEATURES, VIEW, EVERY = Rows(X), View(Graph.of(DATA.edges)), torch.arange(len(X))
SMALL = {"layers": 1, "width": 8}


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def network(name, options=None):
    options = options or baselines.Supervised(**SMALL)
    return DETECTORS[name].load_class().build(6, options).eval()


def scores(name, options, data=DATA, train=TRAIN):
    model = DETECTORS[name].load_class().fit(Lesson(data, train, None, 0), options, Runtime())
    return model.score(data, Runtime())


def test_logistic_regression_is_scikit_learns():
    data = replace(DATA, features=X.numpy())
    ours = scores("logistic_regression", baselines.LogisticRegression("none", penalty=4), data)
    theirs = LogisticRegression(C=0.25).fit(X[:200].double(), LABELS[:200]).predict_proba(X)
    np.testing.assert_allclose(ours, theirs[:, 1], atol=1e-4)


def test_the_mlp_learns_what_no_line_separates():
    labels = (X[:, 2] * X[:, 3] > 0).numpy().astype(np.int8)
    train, options = Labelled(np.arange(300), labels[:300]), replace(OPTIONS["mlp"], epochs=40)
    assert roc_auc_score(labels[300:], scores("mlp", options, train=train)[300:]) > 0.9


def stock_layer(name, layer):
    if name == "gin":
        stock = pyg.GINConv(nn.Identity())
        stock.nn = layer.mlp
    elif name == "graphsage":
        stock = pyg.SAGEConv(6, 8)
        stock.lin_l, stock.lin_r = layer.neighbours, layer.own
    elif name == "gat":
        stock = pyg.GATConv(6, 2, heads=4)
        stock.load_state_dict(layer.conv.state_dict())
    else:
        stock = pyg.GCNConv(6, 8)
        stock.lin.weight, stock.bias = layer.linear.weight, layer.linear.bias
    return stock


@pytest.mark.parametrize("name", ["gcn", "gat", "graphsage", "gin", "skip_gcn"])
def test_a_graph_network_equals_pygs_layer_on_the_whole_graph(name):
    ours = network(name)
    hidden = stock_layer(name, ours.encoder.layers[0])(X, EDGE_INDEX)
    expected = ours.output(ours.encoder.norms[0](hidden).relu())
    if name == "skip_gcn":
        expected = expected + X @ ours.skip.weight.T
    rows = np.array([5, 399, 120])
    torch.testing.assert_close(ours(FEATURES, ours.view(DATA, "cpu"), rows), expected[rows, 0])


def test_evolve_gcn_convolves_each_step_with_weights_that_a_gru_made_of_the_last():
    ours = network("evolve_gcn", baselines.EvolveGcn(**SMALL))
    ours.calendar.settle(DATA.times, max_steps=50)
    layer, cell = ours.encoder.layers[0], nn.GRUCell(6, 6)
    cell.load_state_dict({name[:-3]: value for name, value in layer.gru.state_dict().items()})
    looped = ADJACENCY + torch.eye(len(X))
    propagated = looped / (looped.sum(1, keepdim=True) * looped.sum(1)).sqrt() @ X
    weights, hidden = layer.initial[0], []
    for snapshot in propagated.split(50):
        weights, before = cell(layer.bias, weights), weights
        assert not torch.allclose(weights, before, atol=1e-3)
        hidden.append(snapshot @ weights.T)
    expected = ours.output(ours.encoder.norms[0](torch.cat(hidden)).relu())[:, 0]
    rows = np.random.default_rng(0).permutation(len(X))
    torch.testing.assert_close(ours(FEATURES, ours.view(DATA, "cpu"), rows), expected[rows])


def test_evolve_gcn_follows_a_signal_that_turns_over_time():
    labels = ((X[:, 2] > 0).numpy() ^ (DATA.times >= 4000)).astype(np.int8)
    data, even = replace(DATA, edges=Csr.empty(len(X))), np.arange(0, len(X), 2)

    def auc(name):
        found = scores(name, replace(OPTIONS[name], epochs=40), data, Labelled(even, labels[even]))
        return roc_auc_score(labels[1::2], found[1::2])

    assert auc("evolve_gcn") > 0.9
    assert auc("gcn") < 0.65


def test_fine_times_merge_into_steps_and_the_far_future_is_bounded():
    calendar = evolve_gcn.StepCounter()
    calendar.settle(np.arange(1000, 2000), max_steps=10)
    steps = calendar.steps(np.array([0, 1000, 1099, 1100, 1999, 2000, 10**15]))
    assert steps.tolist() == [0, 0, 0, 1, 9, 10, 19]


def test_ocgtls_anomaly_is_the_one_class_term_plus_the_transformation_term():
    views, centre = torch.randn(1, 4, 5), torch.randn(5)

    def alike(one, other):
        return torch.cosine_similarity(views[0, one], views[0, other], dim=0).div(0.5).exp()

    terms = [
        (views[0, k] - centre).norm()
        - (alike(k, 0) / sum(alike(k, other) for other in range(4) if other != k)).log()
        for k in (1, 2, 3)
    ]
    torch.testing.assert_close(ocgtl.anomaly(views, centre, 0.5)[0], sum(terms) / 3)


def test_one_class_ocgtl_learns_from_licit_cases_alone():
    extractors = network("ocgtl", baselines.Ocgtl(**SMALL, illicit_weight=0))
    anomalies = torch.tensor([1.0, 2.0, 3.0], requires_grad=True)
    extractors.loss(anomalies, torch.tensor([0.0, 1.0, 0.0])).backward()
    assert anomalies.grad.tolist() == [0.5, 0, 0.5]


def test_a_subgraph_embeds_its_anchors_as_the_whole_graph_does():
    encoder, anchors = network("gin", baselines.Supervised()).encoder, torch.tensor([300, 2, 77])
    part = Subgraph.around(anchors, FEATURES, VIEW, hops=2)
    assert len(part.features) < len(X) / 4
    whole = encoder(X, VIEW, anchors)
    torch.testing.assert_close(encoder(part.features, part.view, part.anchors), whole)


def test_infomax_tells_the_graph_from_one_with_shuffled_features():
    task, rows = inspection_l.Infomax(6, baselines.SelfSupervision(**SMALL)), EVERY
    shuffled = X[uniform(EVERY, 7).argsort()]
    real, corrupt = (task.encoder(x, VIEW, rows) for x in (X, shuffled))
    probe = task.infomax.weight @ real.mean(0).sigmoid()
    expected = -(real @ probe).sigmoid().log().mean() - (-corrupt @ probe).sigmoid().log().mean()
    torch.testing.assert_close(task(FEATURES, VIEW, rows, 7), expected)


def test_inspection_ls_forest_reads_an_embedding_that_no_batch_changes(tmp_path):
    model = fit("inspection_l", tmp_path)
    importances = model.forest.forest.feature_importances_
    assert min(importances[:6].sum(), importances[6:].sum()) > 0.1

    def table(rows):
        return next(inspection_l._embedded(model.pretrained, DATA.aimed_at(rows), "cpu")).features

    singly = np.concatenate([table(np.array([row])) for row in range(40)])
    np.testing.assert_array_equal(singly, table(DATA.targets)[:40])


def test_gae_learns_inner_products_that_tell_edges_from_other_pairs():
    task = autoencoders.EdgeReconstruction(6, baselines.SelfSupervision(width=32))
    optimiser, rng = torch.optim.Adam(task.parameters(), 0.01), np.random.default_rng(0)

    def auc():
        latent = task.autoencoder.encode(task.encoder(X, VIEW, DATA.targets)).detach()
        return roc_auc_score(ADJACENCY.ravel(), (latent @ latent.T).ravel())

    before = auc()
    for salt in range(40):
        optimiser.zero_grad()
        task(
            FEATURES, VIEW, torch.tensor(rng.permutation(task.candidates(DATA.edges))), salt
        ).backward()
        optimiser.step()
    assert auc() > max(0.9, before + 0.05)


def test_graphmaes_loss_counts_masked_cases_only_and_cannot_see_their_features():
    task = autoencoders.FeatureReconstruction(6, baselines.Masking(**SMALL, sharpness=3))
    masked = uniform(EVERY, 7) < 0.5
    masked[0] = True
    spoilt = X.where(~masked[:, None], 99)
    whole = Subgraph(spoilt, VIEW, EVERY)
    rebuilt = task.reconstruct(whole, masked, EVERY[masked])
    expected = (1 - torch.cosine_similarity(rebuilt, X[masked])).pow(3).mean()
    loss = task(FEATURES, VIEW, EVERY, 7)
    torch.testing.assert_close(loss, expected)


def test_the_plain_transformer_ignores_the_graph():
    options, unlinked = OPTIONS["plain_transformer"], replace(DATA, edges=Csr.empty(len(DATA)))
    plain, full = (scores(name, options) for name in ("plain_transformer", "transformer"))
    np.testing.assert_array_equal(plain, scores("plain_transformer", options, unlinked))
    assert not np.allclose(plain, full, atol=0.01)
