"""A graph as one contrastive view sees it (GCPAL, equations 2 and 3)."""

from dataclasses import dataclass

import torch
from torch import Tensor

from aml_pipeline.tensors.graphs import Graph
from aml_pipeline.tensors.indexing import Cases, distinct, on_device, uniform


@dataclass(frozen=True)
class View:
    """Edges and nodes are dropped by a salted hash, not by a stored mask.

    So a new view costs nothing, and every layer and both directions of an edge agree on it.
    """

    edges: Graph
    edge_drop: float = 0.0
    feature_drop: float = 0.0
    salt: int = 0

    def rows(self, cases: Cases) -> Tensor:
        return on_device(cases, self.edges.device).long()

    def neighbours(self, cases: Cases) -> Graph:
        rows = self.rows(cases)
        found = self.edges.take(rows)
        if not self.edge_drop:
            return found
        owners = rows.index_select(0, found.owners())
        low, high = torch.minimum(owners, found.indices), torch.maximum(owners, found.indices)
        return found.keep(uniform((high << 32) | low, self.salt) >= self.edge_drop)

    def has_features(self, cases: Cases) -> Tensor:
        return uniform(~self.rows(cases), self.salt) >= self.feature_drop

    def around(self, cases: Tensor, chunk_rows: int) -> Tensor:
        """The cases and their neighbours, in ascending order."""
        size = len(self.edges)
        if len(cases) <= chunk_rows:
            return distinct(torch.cat([cases, self.neighbours(cases).indices]), size)
        reached = cases.new_zeros(size, dtype=torch.bool).index_fill_(0, cases, True)
        for chunk in cases.split(chunk_rows):
            reached.index_fill_(0, self.neighbours(chunk).indices, True)
        return reached.nonzero()[:, 0]
