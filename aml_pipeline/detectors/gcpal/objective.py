"""GCPAL's batches and pretraining loss (equations 7 to 10)."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from aml_pipeline.batches.csr import Csr
from aml_pipeline.batches.views import View
from aml_pipeline.detectors.contrastive import info_nce
from aml_pipeline.detectors.gcpal.encoder import Encoder
from aml_pipeline.settings.detectors import Pretraining


def positive_graph(edges: Csr, knn: Csr) -> Csr:
    """A + A_KNN (equation 9), among the cases that the KNN graph covers."""
    covered = knn.degrees > 0
    rows = np.flatnonzero(covered)
    linked = edges.take(rows)
    owners = np.concatenate([rows[linked.owners()], knn.owners()])
    neighbours = np.concatenate([linked.indices, knn.indices])
    return Csr.from_pairs(owners[covered[neighbours]], neighbours[covered[neighbours]], len(knn))


@dataclass(frozen=True)
class Batch:
    """Anchors first, then the positives that were drawn for them.

    A random batch of a large graph holds almost no neighbours, so they have to be brought in.
    """

    cases: np.ndarray
    anchor_count: int
    positives: np.ndarray  # [2, pairs] of positions in `cases`; each anchor is its own positive

    @classmethod
    def around(
        cls, anchors: np.ndarray, graph: Csr, per_anchor: int, rng: np.random.Generator
    ) -> "Batch":
        own = np.arange(len(anchors))
        if not per_anchor:
            return cls(anchors, len(anchors), np.stack([own, own]))
        drawn = np.setdiff1d(graph.sample(anchors, per_anchor, rng).indices, anchors)
        cases = np.concatenate([anchors, drawn])
        candidates = graph.take(anchors)
        order = np.argsort(cases)
        places = order[np.searchsorted(cases, candidates.indices, sorter=order) % len(cases)]
        pairs = np.stack([candidates.owners(), places])[:, cases[places] == candidates.indices]
        return cls(cases, len(anchors), np.concatenate([np.stack([own, own]), pairs], axis=1))

    @property
    def share_with_neighbour(self) -> float:
        """The share of anchors that have a positive besides themselves."""
        return float(np.mean(np.bincount(self.positives[0]) > 1))


class Objective(nn.Module):
    def __init__(self, encoder: Encoder, options: Pretraining) -> None:
        super().__init__()
        self.encoder, self.options = encoder, options
        width = options.width
        self.projection = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, width))

    def forward(self, features: Tensor, views: tuple[View, View, View], batch: Batch) -> Tensor:
        """`views` are G', G'' and the KNN view. One whose weight is 0 is not encoded."""
        positives = torch.tensor(batch.positives, device=features.device)
        count, temperature = batch.anchor_count, self.options.temperature
        first = self.projection(self.encoder(features, views[0], batch.cases))
        weights = (self.options.random_view_weight, 1 - self.options.random_view_weight)
        loss = first.new_zeros(())
        for weight, view in zip(weights, views[1:], strict=True):
            if weight:
                other = self.projection(self.encoder(features, view, batch.cases))
                there = info_nce(first[:count], other, positives, temperature)
                back = info_nce(other[:count], first, positives, temperature)
                loss = loss + weight * (there + back) / 2
        return loss
