"""GCPAL's pretraining step in plain PyG: GINConv on each batch's `k_hop_subgraph`."""

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize
from torch_geometric.nn import GINConv
from torch_geometric.utils import k_hop_subgraph

from aml_pipeline.settings.detectors import Pretraining


def _mlp(inputs: int, width: int) -> nn.Module:
    return nn.Sequential(nn.Linear(inputs, width), nn.ReLU(), nn.Linear(width, width))


class Gcpal(nn.Module):
    """Its parameters come in the order of ours, so that both can start from the same weights."""

    def __init__(self, inputs: int, options: Pretraining) -> None:
        super().__init__()
        self.options, width = options, options.width
        sizes = [inputs] + [width] * (options.layers - 1)
        self.layers = nn.ModuleList(GINConv(_mlp(size, width), train_eps=True) for size in sizes)
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in sizes)
        self.projection = _mlp(width, width)

    def forward(
        self, features: Tensor, edges: Tensor, knn: Tensor, cases: Tensor, positive: Tensor
    ) -> Tensor:
        """`positive` is a mask of [anchors, cases], and the anchors lead `cases`."""
        options = self.options
        linked, similar = (self._around(features, graph, cases) for graph in (edges, knn))
        first, second = (self._embed(*self._dropped(*linked)) for _ in range(2))
        weight = options.random_view_weight
        random_term = self._contrast(first, second, positive)
        knn_term = self._contrast(first, self._embed(*similar), positive)
        return weight * random_term + (1 - weight) * knn_term

    def _around(self, features: Tensor, graph: Tensor, cases: Tensor) -> tuple[Tensor, ...]:
        """With `directed`, only the edges that carry a message towards the batch are kept."""
        nodes, edges, places, _ = k_hop_subgraph(
            cases, len(self.layers), graph, True, len(features), directed=True
        )
        return features[nodes], edges, places

    def _dropped(self, features: Tensor, edges: Tensor, places: Tensor) -> tuple[Tensor, ...]:
        kept = torch.rand(len(features), 1, device=features.device) >= self.options.feature_drop
        # As in ours, both directions of an edge go together.
        pairs = (edges.amin(0) * len(features) + edges.amax(0)).unique(return_inverse=True)[1]
        chance = torch.rand(len(pairs), device=edges.device)[pairs]
        return features * kept, edges[:, chance >= self.options.edge_drop], places

    def _embed(self, hidden: Tensor, edges: Tensor, places: Tensor) -> Tensor:
        for layer, norm in zip(self.layers, self.norms, strict=True):
            hidden = norm(layer(hidden, edges)).relu()
        return normalize(self.projection(hidden[places]).float())

    def _contrast(self, one: Tensor, other: Tensor, positive: Tensor) -> Tensor:
        def towards(anchors: Tensor, candidates: Tensor) -> Tensor:
            terms = (anchors[: len(positive)] @ candidates.T / self.options.temperature).exp()
            return -((terms * positive).sum(1) / terms.sum(1)).log().mean()

        return (towards(one, other) + towards(other, one)) / 2
