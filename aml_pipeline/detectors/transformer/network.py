"""The network of "Transformer-Based Risk Monitoring for Anti-Money Laundering with Transaction
Graph Integration"."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention

from aml_pipeline.batches.blocks import Block, Rows
from aml_pipeline.batches.slices import PADDING, ROLE_COUNT, Sequences
from aml_pipeline.settings.detectors import Transformer

_GAP_SCALE = 5.0  # log1p of about a week, in hours


@dataclass(frozen=True)
class Packing:
    """Sequences end to end, shortest first.

    Those of one length attend as one dense batch, so no work goes to padding and none is masked.
    """

    order: np.ndarray
    groups: list[tuple[int, int]]  # how many sequences, and of what length

    @classmethod
    def of(cls, lengths: np.ndarray) -> "Packing":
        distinct, counts = np.unique(lengths, return_counts=True)
        groups = list(zip(counts.tolist(), distinct.tolist(), strict=True))
        return cls(np.argsort(lengths, kind="stable"), groups)

    def split(self, tokens: Tensor) -> list[Tensor]:
        """[tokens, width] as one [sequences, length, width] for each group."""
        pieces = tokens.split([count * length for count, length in self.groups])
        return [piece.unflatten(0, group) for piece, group in zip(pieces, self.groups, strict=True)]


class EncoderLayer(nn.Module):
    """Self-attention and a feed-forward block, each normalised first."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.attention_norm, self.feed_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.query_key_value = nn.Linear(width, 3 * width)
        self.merge = nn.Linear(width, width)
        self.expand, self.contract = nn.Linear(width, 2 * width), nn.Linear(2 * width, width)

    def forward(self, tokens: Tensor, packing: Packing) -> Tensor:
        groups = packing.split(self.query_key_value(self.attention_norm(tokens)))
        attended = [self._attend(group) for group in groups]
        tokens = self.merge(torch.cat(attended) if len(attended) > 1 else attended[0]).add_(tokens)
        return self.contract(self.expand(self.feed_norm(tokens)).relu_()).add_(tokens)

    def _attend(self, group: Tensor) -> Tensor:
        query, key, value = group.unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        attended = scaled_dot_product_attention(query, key, value)
        return attended.transpose(1, 2).flatten(2).flatten(0, 1)


class Network(nn.Module):
    def __init__(self, token_width: int, feature_count: int, options: Transformer) -> None:
        super().__init__()
        self.options, width = options, options.width
        self.embedding = nn.Linear(token_width, width)
        self.positions = nn.Embedding(options.length, width)  # counted back from the latest token
        self.roles = nn.Embedding(ROLE_COUNT, width)
        self.gap = nn.Parameter(torch.randn(width) * 0.2)
        for table in (self.positions, self.roles):
            nn.init.normal_(table.weight, std=0.2)
        self.layers = nn.ModuleList(
            EncoderLayer(width, options.heads) for _ in range(options.layers)
        )
        self.norm = nn.LayerNorm(width)
        self.convolution = nn.Linear(width, width)
        context = 2 * width + feature_count * options.case_features
        self.classifier = nn.Sequential(
            nn.Dropout(options.dropout),
            nn.Linear(context, width),
            nn.ReLU(),
            nn.Dropout(options.dropout),
            nn.Linear(width, 1),
            nn.Flatten(0),
        )

    def encode(self, tokens: Rows, sequences: Sequences, cases: np.ndarray) -> Tensor:
        """z [cases, width]: each case's sequence, pooled."""
        window = slice(-self.options.length, None)
        packing = Packing.of((sequences.indices[cases, window] != PADDING).sum(1))
        ordered = cases[packing.order]
        indices = sequences.indices[ordered, window]
        present = indices != PADDING
        steps_back = indices.shape[1] - 1 - np.nonzero(present)[1]
        roles = sequences.roles[ordered, window][present].astype(np.int64)
        gaps = sequences.gaps[ordered, window][present].astype(np.float32) / _GAP_SCALE
        hidden = self.embedding(tokens.get(indices[present]))
        hidden += self.positions(tokens.tensor(steps_back))
        hidden += self.roles(tokens.tensor(roles))
        hidden = torch.addcmul(hidden, tokens.tensor(gaps)[:, None], self.gap)
        for layer in self.layers:
            hidden = layer(hidden, packing)
        pooled = torch.cat([self._pool(group) for group in packing.split(self.norm(hidden))])
        return pooled.index_select(0, tokens.tensor(np.argsort(packing.order)))

    def _pool(self, group: Tensor) -> Tensor:
        mean = group.mean(1)
        return mean if self.options.pooling == "mean" else mean + group[:, -1]

    def classify(self, block: Block, features: Rows) -> Tensor:
        """Logits from z, a graph convolution over the neighbours' z, and the case's features."""
        context = [block.own(), self.convolution(block.neighbour_mean()).relu()]
        if self.options.case_features:
            context.append(features.get(block.targets))
        return self.classifier(torch.cat(context, dim=1))
