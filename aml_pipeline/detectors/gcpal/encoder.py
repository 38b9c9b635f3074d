"""GCPAL's graph encoder (equations 1, 5 and 6), evaluated block by block."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn

from aml_pipeline.batches.blocks import Block, Rows
from aml_pipeline.batches.views import View
from aml_pipeline.settings.detectors import Pretraining

_ATTENTION_HEADS = 4


class Gin(nn.Module):
    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.epsilon = nn.Parameter(torch.zeros(1))
        self.mlp = nn.Sequential(nn.Linear(inputs, width), nn.ReLU(True), nn.Linear(width, width))

    def forward(self, block: Block, view: View) -> Tensor:
        return self.mlp(torch.addcmul(block.neighbour_sum(), 1 + self.epsilon, block.own()))


class Gcn(nn.Module):
    """A degree counts only the neighbours that a case may see, so it never looks ahead."""

    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.linear = nn.Linear(inputs, width)

    def forward(self, block: Block, view: View) -> Tensor:
        sources, entries = np.unique(block.neighbours.indices, return_inverse=True)
        source_scale = (view.neighbours(sources).degrees + 1.0) ** -0.5
        own = block.own()
        scale = block.inputs.tensor((block.neighbours.degrees[:, None] + 1.0) ** -0.5).to(own.dtype)
        return self.linear(scale * (scale * own + block.neighbour_sum(source_scale[entries])))


class GraphSage(nn.Module):
    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.own = nn.Linear(inputs, width, bias=False)
        self.neighbours = nn.Linear(inputs, width)

    def forward(self, block: Block, view: View) -> Tensor:
        return self.own(block.own()) + self.neighbours(block.neighbour_mean())


class Gat(nn.Module):
    def __init__(self, inputs: int, width: int) -> None:
        from torch_geometric.nn import GATConv  # slow to import, and only this layer needs it

        super().__init__()
        self.conv = GATConv(
            inputs, width // _ATTENTION_HEADS, _ATTENTION_HEADS, add_self_loops=False
        )

    def forward(self, block: Block, view: View) -> Tensor:
        senders = np.concatenate([block.targets, block.neighbours.indices])
        receivers = np.concatenate([np.arange(len(block.targets)), block.neighbours.owners()])
        sources, entries = np.unique(senders, return_inverse=True)
        edges = block.inputs.tensor(np.stack([entries, receivers]))
        return self.conv((block.inputs.get(sources), block.own()), edges)


_LAYERS = {"gin": Gin, "gcn": Gcn, "gat": Gat, "graphsage": GraphSage}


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

    def forward(self, features: Tensor, view: View, targets: np.ndarray) -> Tensor:
        return next(self.stream(features, view, targets, len(features) + len(targets)))[1]

    def stream(
        self, features: Tensor, view: View, targets: np.ndarray, chunk_rows: int
    ) -> Iterator[tuple[np.ndarray, Tensor]]:
        """The targets chunk by chunk, with their embeddings. No case is encoded twice."""
        inputs = Rows(features, present=view.has_features if view.feature_drop else None)
        *inner, _ = view.frontiers(targets, len(self.layers) - 1)
        for depth, cases in enumerate(inner):
            if len(cases) <= chunk_rows:
                table = self._apply_layer(depth, inputs, view, cases)
            else:
                table = torch.empty(len(cases), self.width, device=features.device)
                for start in range(0, len(cases), chunk_rows):
                    chunk = slice(start, start + chunk_rows)
                    table[chunk] = self._apply_layer(depth, inputs, view, cases[chunk])
            inputs = Rows.of(table, cases, len(features))
        for start in range(0, len(targets), chunk_rows):
            rows = targets[start : start + chunk_rows]
            yield rows, self._apply_layer(len(inner), inputs, view, rows)

    def _apply_layer(self, depth: int, inputs: Rows, view: View, cases: np.ndarray) -> Tensor:
        block = Block(inputs, cases, view.neighbours(cases))
        return self.norms[depth](self.layers[depth](block, view)).relu_()
