import numpy as np
import pytest
import torch
from torch import nn

from aml_pipeline.batches.blocks import Block, Rows
from aml_pipeline.detectors.transformer.graph_loss import contrastive_loss, smoothing_loss
from aml_pipeline.detectors.transformer.network import Network
from aml_pipeline.settings.detectors import Transformer
from aml_pipeline_tests.graphs import dense, planted_slice, random_edges


def stock_layer(layer):
    stock = nn.TransformerEncoderLayer(8, 2, 16, dropout=0, batch_first=True, norm_first=True)
    stock.self_attn.in_proj_weight = layer.query_key_value.weight
    stock.self_attn.in_proj_bias = layer.query_key_value.bias
    stock.self_attn.out_proj = layer.merge
    stock.linear1, stock.linear2 = layer.expand, layer.contract
    stock.norm1, stock.norm2 = layer.attention_norm, layer.feed_norm
    return stock


def test_packed_sequences_equal_torchs_padded_encoder():
    torch.manual_seed(0)
    data, _ = planted_slice(50)
    tokens, sequences = torch.tensor(np.nan_to_num(data.features)), data.sequences
    network = Network(6, 6, Transformer(layers=2, width=8, heads=2, length=4, pooling="mean"))
    padding = torch.tensor(sequences.indices < 0)
    assert len(padding.sum(1).unique()) > 2

    hidden = network.embedding(tokens[sequences.indices]) + network.positions.weight.flip(0)
    hidden = hidden + network.roles(torch.tensor(sequences.roles).long())
    for layer in network.layers:
        hidden = stock_layer(layer)(hidden, src_key_padding_mask=padding)
    expected = (network.norm(hidden) * ~padding[..., None]).sum(1) / (~padding).sum(1, keepdim=True)

    cases = np.random.default_rng(0).permutation(50)
    ours = network.encode(Rows(tokens), sequences, cases)
    torch.testing.assert_close(ours, expected[cases])
    weight, probe = network.embedding.weight, torch.randn(50, 8)
    gradients = [torch.autograd.grad(z, weight, probe) for z in (ours, expected[cases])]
    torch.testing.assert_close(*gradients, atol=1e-4, rtol=1e-4)


@pytest.fixture
def linked():
    torch.manual_seed(0)
    z, edges = torch.randn(20, 4), random_edges(20, 15)
    unit = (z / z.norm(dim=1, keepdim=True)).numpy()
    return Block(Rows(z), np.arange(20), edges), unit, dense(edges)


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
    assert float(loss(Block(Rows(torch.ones(5, 4)), np.arange(5), random_edges(5, 0)))) == 0
