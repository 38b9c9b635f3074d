"""GCPAL's batches and pretraining loss (equations 7 to 10)."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from aml_pipeline.detectors.contrastive import info_nce
from aml_pipeline.detectors.gcpal.encoder import Encoder
from aml_pipeline.settings.detectors import Pretraining
from aml_pipeline.tensors.blocks import Rows
from aml_pipeline.tensors.csr import Csr
from aml_pipeline.tensors.graphs import Graph
from aml_pipeline.tensors.views import View


def positive_graph(edges: Csr, knn: Csr) -> Csr:
    """A + A_KNN (equation 9), among the cases that the KNN graph covers."""
    covered = knn.degrees > 0
    rows = np.flatnonzero(covered)
    linked = edges.take(rows)
    owners = np.concatenate([rows[linked.owners()], knn.owners()])
    neighbours = np.concatenate([linked.indices, knn.indices])
    return Csr.from_pairs(owners[covered[neighbours]], neighbours[covered[neighbours]], len(knn))


@dataclass(frozen=True)
class AnchorBatch:
    """Anchors first, then the positives that were drawn for them.

    A random batch of a large graph holds almost no neighbours, so they have to be brought in.
    """

    cases: Tensor
    anchor_count: int
    positives: Tensor  # [2, pairs] of positions in `cases`, each anchor with itself first

    @classmethod
    def around(cls, anchors: Tensor, graph: Graph, per_anchor: int, salt: int) -> "AnchorBatch":
        themselves = torch.arange(len(anchors), device=anchors.device).expand(2, -1)
        if not per_anchor:
            return cls(anchors, len(anchors), themselves)
        drawn = graph.sample(anchors, per_anchor, salt).indices.unique()
        cases = torch.cat([anchors, drawn[~torch.isin(drawn, anchors, assume_unique=True)]])
        candidates = graph.take(anchors)
        ascending, order = cases.sort()
        places = order[torch.searchsorted(ascending, candidates.indices) % len(cases)]
        pairs = torch.stack([candidates.owners(), places])[:, cases[places] == candidates.indices]
        return cls(cases, len(anchors), torch.cat([themselves, pairs], dim=1))

    @property
    def share_with_neighbour(self) -> Tensor:
        """The share of anchors that have a positive besides themselves."""
        met = self.cases.new_zeros(self.anchor_count, dtype=torch.float32)
        return met.index_fill_(0, self.positives[0, self.anchor_count :], 1).mean()


class Objective(nn.Module):
    def __init__(self, encoder: Encoder, options: Pretraining) -> None:
        super().__init__()
        self.encoder, self.options = encoder, options
        width = options.width
        self.projection = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, width))

    def forward(self, features: Rows, views: tuple[View, View, View], batch: AnchorBatch) -> Tensor:
        """`views` are G', G'' and the KNN view. One whose weight is 0 is not encoded."""
        count, positives, temperature = (
            batch.anchor_count,
            batch.positives,
            self.options.temperature,
        )
        first = self.projection(self.encoder(features, views[0], batch.cases))
        weights = (self.options.random_view_weight, 1 - self.options.random_view_weight)
        loss = torch.zeros((), device=first.device)
        for weight, view in zip(weights, views[1:], strict=True):
            if weight:
                other = self.projection(self.encoder(features, view, batch.cases))
                there = info_nce(first[:count], other, positives, temperature)
                back = info_nce(other[:count], first, positives, temperature)
                loss = loss + weight * (there + back) / 2
        return loss
