"""GCPAL's graph encoder (equations 1, 5 and 6), evaluated block by block."""

from collections.abc import Iterator
from dataclasses import replace

import torch
from torch import Tensor, nn

from aml_pipeline.settings.detectors import Pretraining
from aml_pipeline.tensors.blocks import GraphBlock, Rows
from aml_pipeline.tensors.indexing import Cases
from aml_pipeline.tensors.views import View

_ATTENTION_HEADS = 4


class GinLayer(nn.Module):
    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.epsilon = nn.Parameter(torch.zeros(1))
        self.mlp = nn.Sequential(nn.Linear(inputs, width), nn.ReLU(True), nn.Linear(width, width))

    def forward(self, block: GraphBlock, view: View) -> Tensor:
        return self.mlp(torch.addcmul(block.neighbour_sum(), 1 + self.epsilon, block.own()))


class GcnLayer(nn.Module):
    """A degree counts only the neighbours that a case may see, so it never looks ahead."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.linear = nn.Linear(inputs, width)

    def forward(self, block: GraphBlock, view: View) -> Tensor:
        sources, entries = block.neighbours.indices.unique(return_inverse=True)
        own = block.own()
        source_scale = (view.neighbours(sources).degrees.to(own.dtype) + 1).rsqrt()
        scale = (block.neighbours.degrees[:, None].to(own.dtype) + 1).rsqrt()
        return self.linear(scale * (scale * own + block.neighbour_sum(source_scale[entries])))


class GraphSageLayer(nn.Module):
    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.own = nn.Linear(inputs, width, bias=False)
        self.neighbours = nn.Linear(inputs, width)

    def forward(self, block: GraphBlock, view: View) -> Tensor:
        return self.own(block.own()) + self.neighbours(block.neighbour_mean())


class GatLayer(nn.Module):
    def __init__(self, inputs: int, width: int) -> None:
        from torch_geometric.nn import GATConv  # slow to import, and only this layer needs it

        super().__init__()
        self.conv = GATConv(
            inputs, width // _ATTENTION_HEADS, _ATTENTION_HEADS, add_self_loops=False
        )

    def forward(self, block: GraphBlock, view: View) -> Tensor:
        themselves = torch.arange(len(block.targets), device=block.targets.device)
        senders = torch.cat([block.targets, block.neighbours.indices])
        sources, entries = senders.unique(return_inverse=True)
        edges = torch.stack([entries, torch.cat([themselves, block.neighbours.owners()])])
        return self.conv((block.inputs.get(sources), block.own()), edges)


_LAYERS = {"gin": GinLayer, "gcn": GcnLayer, "gat": GatLayer, "graphsage": GraphSageLayer}


class Encoder(nn.Module):
    """Maps features [cases, inputs] to embeddings [targets, width].

    Each layer ends in LayerNorm and ReLU. Unlike BatchNorm, that keeps a case's embedding
    independent of its batch, and it tames the sums at hubs.
    """

    def __init__(self, inputs: int, options: Pretraining) -> None:
        super().__init__()
        self.width = options.width
        sizes = [inputs] + [options.width] * (options.layers - 1)
        self.layers = nn.ModuleList(_LAYERS[options.encoder](size, self.width) for size in sizes)
        self.norms = nn.ModuleList(nn.LayerNorm(self.width) for _ in sizes)

    def forward(self, features: Tensor | Rows, view: View, targets: Cases) -> Tensor:
        return next(self.stream(features, view, targets, len(view.edges) + len(targets)))[1]

    def stream(
        self, features: Tensor | Rows, view: View, targets: Cases, chunk_rows: int
    ) -> Iterator[tuple[Tensor, Tensor]]:
        """The targets chunk by chunk, with their embeddings. No case is encoded twice."""
        inputs = features if isinstance(features, Rows) else Rows(features)
        inputs = replace(inputs, present=view.has_features if view.feature_drop else None)
        frontiers = [view.rows(targets)]
        for _ in self.layers[1:]:
            frontiers.insert(0, view.around(frontiers[0], chunk_rows))
        for depth, cases in enumerate(frontiers[:-1]):
            if len(cases) <= chunk_rows:
                table = self._apply_layer(depth, inputs, view, cases)
            else:
                table = torch.empty(len(cases), self.width, device=cases.device)
                for start in range(0, len(cases), chunk_rows):
                    chunk = slice(start, start + chunk_rows)
                    table[chunk] = self._apply_layer(depth, inputs, view, cases[chunk])
            inputs = Rows.of(table, cases, len(view.edges))
        for start in range(0, len(targets), chunk_rows):
            rows = frontiers[-1][start : start + chunk_rows]
            yield rows, self._apply_layer(len(self.layers) - 1, inputs, view, rows)

    def _apply_layer(self, depth: int, inputs: Rows, view: View, cases: Tensor) -> Tensor:
        block = GraphBlock(inputs, cases, view.neighbours(cases))
        return self.norms[depth](self.layers[depth](block, view)).relu_()
