"""Our Transformer's network from torch's stock parts, on padded sequences."""

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, embedding_bag, normalize

from aml_pipeline.detectors.transformer.network import Network
from aml_pipeline.tensors.slices import PADDING, Slice

_SCORING_BATCH = {"cpu": 512, "cuda": 16_384}  # as ours
_KINDS = ("weight", "bias")


class PaddedTransformer(nn.Module):
    """It takes over the weights of `ours`. Like ours, it encodes each case of a batch once."""

    def __init__(self, ours: Network, scaled: Tensor, data: Slice) -> None:
        super().__init__()
        assert data.sequences
        self.options, width = ours.options, ours.options.width
        self.embedding, self.positions, self.roles = ours.embedding, ours.positions, ours.roles
        self.gap, self.convolution, self.classifier = ours.gap, ours.convolution, ours.classifier
        layer = nn.TransformerEncoderLayer(
            width, self.options.heads, 2 * width, dropout=0, batch_first=True, norm_first=True
        )
        self.encoder = nn.TransformerEncoder(layer, self.options.layers, ours.norm, False)
        for stock, our in zip(self.encoder.layers, ours.layers, strict=True):
            _take_weights(stock, our)
        self.features = scaled
        self.tokens, self.token_roles, self.indptr, self.neighbours = (
            torch.tensor(array, device=scaled.device).long()
            for array in (
                data.sequences.indices,
                data.sequences.roles,
                data.edges.indptr,
                data.edges.indices,
            )
        )
        self.gaps = torch.tensor(data.sequences.gaps, device=scaled.device).float()

    def encode(self, cases: Tensor) -> Tensor:
        tokens = self.tokens[cases]
        real = (tokens != PADDING)[..., None]
        hidden = self.embedding(self.features[tokens]) + self.positions.weight.flip(0)
        hidden = hidden + self.roles(self.token_roles[cases])
        hidden = hidden + self.gaps[cases][..., None] * (self.gap / 5)
        hidden = self.encoder(hidden, src_key_padding_mask=tokens == PADDING)
        return (hidden * real).sum(1) / real.sum(1) + hidden[:, -1]

    def classify(self, own: Tensor, around: Tensor, rows: Tensor) -> Tensor:
        context = [own, self.convolution(around).relu(), self.features[rows]]
        return self.classifier(torch.cat(context, dim=1))

    def loss(self, rows: Tensor, labels: Tensor) -> Tensor:
        options, starts = self.options, self.indptr[rows]
        counts = (self.indptr[rows + 1] - starts)[:, None]
        chance = torch.rand(len(rows), options.neighbours, device=rows.device)
        entries = (starts[:, None] + (chance * counts).long()) % len(self.neighbours)
        drawn = self.neighbours[entries].where(counts > 0, rows[:, None])
        cases, places = torch.cat([rows[:, None], drawn], dim=1).unique(return_inverse=True)
        pooled = self.encode(cases)[places]
        own, around = pooled[:, 0], pooled[:, 1:].mean(1) * (counts > 0)
        logits = self.classify(own, around, rows)
        unit = normalize(pooled, dim=2)
        edge_count = options.neighbours * (counts > 0).sum().clamp(min=1)
        smoothing = (unit[:, :1] - unit[:, 1:]).square().sum() / edge_count
        return binary_cross_entropy_with_logits(logits, labels) + options.graph_weight * smoothing

    @torch.no_grad()
    def logits(self, first: int) -> Tensor:
        """Of the cases from `first` on, with all of their neighbours."""
        rows = torch.arange(first, len(self.tokens), device=self.tokens.device)
        linked = self.neighbours[self.indptr[first] :]
        cases, places = torch.cat([rows, linked]).unique(return_inverse=True)
        batches = cases.split(_SCORING_BATCH[rows.device.type])
        pooled = torch.cat([self.encode(batch) for batch in batches])
        offsets = self.indptr[first:-1] - self.indptr[first]
        around = embedding_bag(places[len(rows) :], pooled, offsets, mode="mean")
        return self.classify(pooled[places[: len(rows)]], around, rows)


def _take_weights(stock: nn.Module, our: nn.Module) -> None:
    names = {
        "query_key_value.": "self_attn.in_proj_",
        "merge.": "self_attn.out_proj.",
        "expand.": "linear1.",
        "contract.": "linear2.",
        "attention_norm.": "norm1.",
        "feed_norm.": "norm2.",
    }
    weights = our.state_dict()
    stock.load_state_dict(
        {its + kind: weights[name + kind] for name, its in names.items() for kind in _KINDS}
    )
