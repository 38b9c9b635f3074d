import numpy as np
import pytest
import torch
from torch import nn

from aml_pipeline.detectors.base import Lesson, Runtime
from aml_pipeline.detectors.labels import Labelled
from aml_pipeline.detectors.transformer import detector
from aml_pipeline.detectors.transformer.graph_loss import contrastive_loss, smoothing_loss
from aml_pipeline.detectors.transformer.network import Network
from aml_pipeline.settings.detectors import Transformer
from aml_pipeline.tensors.blocks import GraphBlock, Rows
from aml_pipeline.tensors.graphs import Graph
from aml_pipeline.tensors.histories import Histories
from aml_pipeline_tests.graphs import dense, planted_slice, random_edges


def stock_layer(layer):
    stock = nn.TransformerEncoderLayer(8, 2, 16, dropout=0, batch_first=True, norm_first=True)
    stock.self_attn.in_proj_weight = layer.query_key_value.weight
    stock.self_attn.in_proj_bias = layer.query_key_value.bias
    stock.self_attn.out_proj = layer.merge
    stock.linear1, stock.linear2 = layer.expand, layer.contract
    stock.norm1, stock.norm2 = layer.attention_norm, layer.feed_norm
    return stock


def stock_embedding(network, tokens, sequences):
    hidden = network.embedding(tokens[sequences.indices]) + network.positions.weight.flip(0)
    hidden = hidden + network.roles(torch.tensor(sequences.roles).long())
    return hidden + torch.tensor(sequences.gaps).float()[..., None] / 5 * network.gap


@pytest.mark.parametrize("lay_out", [Histories.packed, Histories.padded])
def test_both_layouts_equal_torchs_padded_encoder(lay_out):
    torch.manual_seed(0)
    data, _ = planted_slice(50)
    tokens, sequences = torch.tensor(np.nan_to_num(data.features)), data.sequences
    sequences.gaps[:] = np.random.default_rng(0).random(sequences.gaps.shape)
    network = Network(6, 6, Transformer(layers=2, width=8, heads=2, length=4, pooling="mean"))
    padding = torch.tensor(sequences.indices < 0)
    assert len(padding.sum(1).unique()) > 2

    hidden = stock_embedding(network, tokens, sequences)
    for layer in network.layers:
        hidden = stock_layer(layer)(hidden, src_key_padding_mask=padding)
    expected = (network.norm(hidden) * ~padding[..., None]).sum(1) / (~padding).sum(1, keepdim=True)

    cases = torch.randperm(50)
    ours = network.encode(Rows(tokens), lay_out(Histories.of(sequences, 4), cases))
    torch.testing.assert_close(ours, expected[cases])
    weight, probe = network.embedding.weight, torch.randn(50, 8)
    gradients = [torch.autograd.grad(z, weight, probe) for z in (ours, expected[cases])]
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)


def fit(options):
    data, labels = planted_slice(50)
    lesson = Lesson(data, Labelled(data.targets, labels), None, 0)
    return detector.TransformerDetector.fit(lesson, options, Runtime()), data


def test_attention_is_that_of_torchs_last_layer():
    model, data = fit(Transformer(epochs=2, layers=2, width=8, heads=2, length=4, pooling="mean"))
    tokens = torch.tensor(model.scalers["features"].transform(data.features)).float()
    padding = torch.tensor(data.sequences.indices < 0)
    first, last = map(stock_layer, model.network.layers)
    hidden = stock_embedding(model.network, tokens, data.sequences)
    hidden = last.norm1(first(hidden, src_key_padding_mask=padding))
    weights = last.self_attn(hidden, hidden, hidden, key_padding_mask=padding)[1].detach()
    expected = (weights * ~padding[..., None]).sum(1) / (~padding).sum(1, keepdim=True)
    rows = np.arange(49, 0, -2)
    np.testing.assert_allclose(model.attention(data.aimed_at(rows)), expected[rows], atol=1e-6)


@pytest.mark.parametrize(("layers", "length"), [(1, 3), (6, 8)])
def test_attention_falls_on_the_tokens_that_are_read(layers, length):
    model, data = fit(Transformer(epochs=1, layers=layers, width=8, length=length, graph_weight=0))
    shares, read = model.attention(data), data.sequences.indices >= 0
    read[:, :-length] = False
    np.testing.assert_array_equal(shares > 0, read)
    np.testing.assert_allclose(shares.sum(1), 1, atol=1e-6)


@pytest.fixture
def linked():
    torch.manual_seed(0)
    z, edges = torch.randn(20, 4), random_edges(20, 15)
    unit = (z / z.norm(dim=1, keepdim=True)).numpy()
    return GraphBlock(Rows(z), torch.arange(20), Graph.of(edges)), unit, dense(edges)


def test_smoothing_is_the_laplacians_quadratic_form(linked):
    block, z, adjacency = linked
    laplacian = np.diag(adjacency.sum(1)) - adjacency
    expected = 2 * np.trace(z.T @ laplacian @ z) / adjacency.sum()
    assert float(smoothing_loss(block)) == pytest.approx(expected, rel=1e-5)


def test_contrast_takes_neighbours_as_positives(linked):
    block, z, adjacency = linked
    has_edge = adjacency.any(1)
    terms = np.exp(z @ z.T / 0.5)[has_edge][:, has_edge]
    expected = -np.log((terms * adjacency[has_edge][:, has_edge]).sum(1) / terms.sum(1)).mean()
    assert float(contrastive_loss(block)) == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("loss", [smoothing_loss, contrastive_loss])
def test_a_batch_without_edges_has_no_graph_loss(loss):
    block = GraphBlock(Rows(torch.ones(5, 4)), torch.arange(5), Graph.of(random_edges(5, 0)))
    assert float(loss(block)) == 0


@pytest.mark.parametrize(("least", "moves"), [(1, True), (50, False)])
def test_the_encoder_learns_only_from_enough_illicit_labels(least, moves):
    options = Transformer(epochs=1, layers=1, width=8, length=4, train_encoder_from=least)
    trained = fit(options)[0].network
    torch.manual_seed(0)
    start = Network(6, 6, options)
    assert torch.equal(trained.embedding.weight, start.embedding.weight) != moves
    assert not torch.equal(trained.classifier[1].weight, start.classifier[1].weight)


def test_attention_may_never_choose_cudnn():
    allowed = []

    class Watch(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function, types, arguments=(), named=None):
            if function is nn.functional.scaled_dot_product_attention:
                cuda = torch.backends.cuda
                allowed.append((cuda.cudnn_sdp_enabled(), cuda.mem_efficient_sdp_enabled()))
            return function(*arguments, **named or {})

    data, labels = planted_slice(50)
    lesson = Lesson(data, Labelled(np.arange(50), labels), None, 0)
    options = Transformer(epochs=1, layers=1, width=8, length=4)
    with Watch():
        detector.TransformerDetector.fit(lesson, options, Runtime("cpu")).score(
            data, Runtime("cpu")
        )
    assert set(allowed) == {(False, True)}
    assert torch.backends.cuda.cudnn_sdp_enabled()  # for the process's other models
