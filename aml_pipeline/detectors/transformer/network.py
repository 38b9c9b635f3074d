"""The network of "Transformer-Based Risk Monitoring for Anti-Money Laundering with Transaction
Graph Integration"."""

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention

from aml_pipeline.settings.detectors import Transformer
from aml_pipeline.tensors.blocks import GraphBlock, Rows
from aml_pipeline.tensors.histories import Packed
from aml_pipeline.tensors.slices import ROLE_COUNT

_GAP_SCALE = 5.0  # log1p of about a week, in hours
# cuDNN's kernel is left out. It builds a plan for each shape, and each batch here has another.
_ATTENTION_KERNELS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


class EncoderLayer(nn.Module):
    """Self-attention and a feed-forward block, each normalised first."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.attention_norm, self.feed_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.query_key_value = nn.Linear(width, 3 * width)
        self.merge = nn.Linear(width, width)
        self.expand, self.contract = nn.Linear(width, 2 * width), nn.Linear(2 * width, width)

    def forward(self, tokens: Tensor, batch: Packed) -> Tensor:
        mask = None if batch.real is None else batch.real[:, None, None]
        with sdpa_kernel(_ATTENTION_KERNELS):
            attended = [
                scaled_dot_product_attention(*group, mask).transpose(1, 2).flatten(2).flatten(0, 1)
                for group in self._project(tokens, batch)
            ]
        tokens = self.merge(torch.cat(attended) if len(attended) > 1 else attended[0]).add_(tokens)
        return self.contract(self.expand(self.feed_norm(tokens)).relu_()).add_(tokens)

    def weights(self, tokens: Tensor, batch: Packed) -> Tensor:
        """[sequences, queries, keys] of a padded batch, averaged over the heads."""
        assert batch.real is not None
        query, key, _ = self._project(tokens, batch)[0]
        affinity = query @ key.mT / key.shape[-1] ** 0.5
        return affinity.masked_fill(~batch.real[:, None, None], -torch.inf).softmax(-1).mean(1)

    def _project(self, tokens: Tensor, batch: Packed) -> list[tuple[Tensor, Tensor, Tensor]]:
        """Each group's queries, keys and values, as [sequences, heads, length, head width]."""
        groups = batch.split(self.query_key_value(self.attention_norm(tokens)))
        parts = (group.unflatten(2, (3, self.heads, -1)).unbind(2) for group in groups)
        return [(q.transpose(1, 2), k.transpose(1, 2), v.transpose(1, 2)) for q, k, v in parts]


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
            nn.Dropout(options.input_dropout),
            nn.Linear(context, width),
            nn.ReLU(),
            nn.Dropout(options.dropout),
            nn.Linear(width, 1),
            nn.Flatten(0),
        )

    def freeze_encoder(self) -> None:
        self.requires_grad_(False)
        nn.ModuleList([self.convolution, self.classifier]).requires_grad_()

    def encode(self, tokens: Rows, batch: Packed) -> Tensor:
        """z [cases, width]: each case's sequence, pooled."""
        hidden = self._embed(tokens, batch)
        for layer in self.layers:
            hidden = layer(hidden, batch)
        pooled = [self._pool(group, batch.real) for group in batch.split(self.norm(hidden))]
        return batch.in_case_order(torch.cat(pooled))

    def attention(self, tokens: Rows, batch: Packed) -> Tensor:
        """[cases, length] of a padded batch: the last layer's attention, pooled as z is."""
        hidden = self._embed(tokens, batch)
        *earlier, last = self.layers
        for layer in earlier:
            hidden = layer(hidden, batch)
        assert isinstance(last, EncoderLayer)
        received = self._pool(last.weights(hidden, batch), batch.real)
        return received / received.sum(1, keepdim=True)

    def _embed(self, tokens: Rows, batch: Packed) -> Tensor:
        hidden = self.positions(batch.steps_back).add_(self.roles(batch.roles))
        hidden = hidden.add_(self.embedding(tokens.get(batch.tokens)))
        return torch.addcmul(hidden, batch.gaps[:, None], self.gap / _GAP_SCALE)

    def _pool(self, group: Tensor, real: Tensor | None) -> Tensor:
        if real is None:
            mean = group.mean(1)
        else:
            mean = (group * real[..., None]).sum(1) / real.sum(1, keepdim=True)
        return mean if self.options.pooling == "mean" else mean + group[:, -1]

    def classify(self, block: GraphBlock, features: Rows) -> Tensor:
        """Logits from z, a graph convolution over the neighbours' z, and the case's features."""
        context = [block.own(), self.convolution(block.neighbour_mean()).relu()]
        if self.options.case_features:
            context.append(features.get(block.targets))
        return self.classifier(torch.cat(context, dim=1))
