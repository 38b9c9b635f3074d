"""GAE (Kipf and Welling 2016) and GraphMAE (Hou et al. 2022).

Both hand their encoder to GCPAL's classifier, so that they differ from it in pretraining alone.
"""

from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cosine_similarity

from aml_pipeline.detectors.base import Lesson, Runtime
from aml_pipeline.detectors.baselines.self_supervision import SelfSupervised, Subgraph, Task
from aml_pipeline.detectors.gcpal.detector import GcpalDetector
from aml_pipeline.errors import UnsuitedError
from aml_pipeline.settings.baselines import Masking, SelfSupervision
from aml_pipeline.tensors.blocks import Rows
from aml_pipeline.tensors.csr import Csr
from aml_pipeline.tensors.indexing import uniform
from aml_pipeline.tensors.views import View


class EdgeReconstruction(Task):
    kind = "gcn"

    def __init__(self, inputs: int, options: SelfSupervision) -> None:
        from torch_geometric.nn import GAE  # slow to import, and scoring does without it

        super().__init__(inputs, options)
        # The encoder ends in a ReLU, and inner products of its outputs could never be negative.
        self.autoencoder = GAE(nn.Linear(options.width, options.width // 4))

    def candidates(self, edges: Csr) -> np.ndarray:
        if not len(edges.indices):
            raise UnsuitedError("gae learns by reconstructing edges, and these cases have none.")
        return np.flatnonzero(edges.degrees)

    def forward(self, features: Rows, view: View, anchors: Tensor, salt: int) -> Tensor:
        """Each anchor should be linked to one of its neighbours, and not to another anchor's."""
        ends = torch.stack([anchors, view.edges.sample(anchors, 1, salt).indices])
        cases, linked = ends.unique(return_inverse=True)
        latent = self.autoencoder.encode(self.encoder(features, view, cases))
        unlinked = torch.stack([linked[0], linked[1].roll(1)])
        return self.autoencoder.recon_loss(latent, linked, unlinked)


class FeatureReconstruction(Task):
    kind = "gat"

    def __init__(self, inputs: int, options: Masking) -> None:
        from torch_geometric.nn import GATConv

        super().__init__(inputs, options)
        self.mask_token = nn.Parameter(torch.zeros(inputs))
        self.to_decoder = nn.Linear(options.width, options.width, bias=False)
        self.decoder = GATConv(options.width, inputs, add_self_loops=False)

    def forward(self, features: Rows, view: View, anchors: Tensor, salt: int) -> Tensor:
        """The scaled cosine error at the masked anchors."""
        part = Subgraph.around(anchors, features, view, self.options.layers + 1)
        places = torch.arange(len(part.features), device=anchors.device)
        masked = uniform(places, salt) < self.options.mask_rate
        masked[part.anchors[:1]] = True  # so that no batch is without one
        hidden = part.anchors[masked[part.anchors]]
        alike = cosine_similarity(self.reconstruct(part, masked, hidden), part.features[hidden])
        return (1 - alike).clamp(min=0).pow(self.options.sharpness).mean()

    def reconstruct(self, part: Subgraph, masked: Tensor, rows: Tensor) -> Tensor:
        """The features of the masked `rows`. The decoder sees every masked case's code as zeros."""
        neighbours, mask = part.view.edges.take(rows), masked[:, None]
        receivers = torch.cat([torch.arange(len(rows), device=rows.device), neighbours.owners()])
        sources, entries = torch.cat([rows, neighbours.indices]).unique(return_inverse=True)
        encoded = self.encoder(self.mask_token.where(mask, part.features), part.view, sources)
        codes = self.to_decoder(encoded) * ~mask[sources]
        return self.decoder((codes, codes[entries[: len(rows)]]), torch.stack([entries, receivers]))


class _Autoencoder(SelfSupervised, GcpalDetector):
    @classmethod
    def fit(cls, lesson: Lesson, options: Any, runtime: Runtime) -> Self:
        return super().fit(lesson, options.classifier, runtime)


class GaeDetector(_Autoencoder):
    name = "gae"
    task = EdgeReconstruction


class GraphMaeDetector(_Autoencoder):
    name = "graphmae"
    task = FeatureReconstruction
