"""Contrastive pretraining, which uses no labels."""

import json
import math
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from aml_pipeline.batches.csr import Csr
from aml_pipeline.batches.scaling import Scaler
from aml_pipeline.batches.slices import Slice
from aml_pipeline.batches.views import View
from aml_pipeline.detectors.base import Runtime
from aml_pipeline.detectors.checkpoints import resume, save_checkpoint
from aml_pipeline.detectors.gcpal.encoder import Encoder
from aml_pipeline.detectors.gcpal.objective import Batch, Objective, positive_graph
from aml_pipeline.detectors.training import finite_loss
from aml_pipeline.detectors.weights import read_weights, restore, save_weights
from aml_pipeline.settings.detectors import Pretraining


@dataclass(frozen=True)
class Pretrained:
    """An encoder with what turns raw features into its input."""

    encoder: Encoder
    scaler: Scaler
    feature_names: tuple[str, ...]
    options: Pretraining

    def scaled(self, data: Slice, targets: np.ndarray, device: str) -> Tensor:
        """The encoder's input, filled in as far as it reaches from `targets`."""
        reach = View(data.edges).frontiers(targets, self.options.layers)[0]
        table = self.scaler.transform(data.columns(self.feature_names), reach)
        return torch.from_numpy(table).to(device)

    def save(self, folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        save_weights(folder, self.encoder, {"scaler": self.scaler})
        state = {"feature_names": self.feature_names, "options": asdict(self.options)}
        (folder / "encoder.json").write_text(json.dumps(state))

    @classmethod
    def load(cls, folder: Path) -> "Pretrained":
        state: dict[str, Any] = json.loads((folder / "encoder.json").read_text())
        names, options = tuple(state["feature_names"]), Pretraining(**state["options"])
        encoder, arrays = Encoder(len(names), options), read_weights(folder)
        restore(encoder, arrays)
        return cls(encoder, Scaler.from_arrays(arrays, "scaler"), names, options)


def pretrain(data: Slice, knn: Csr, options: Pretraining, runtime: Runtime) -> Pretrained:
    """The anchors are the cases that `knn` covers."""
    torch.manual_seed(options.seed)
    encoder = Encoder(len(data.feature_names), options)
    scaler = Scaler.fit(data.features, options.scaling)
    pretrained = Pretrained(encoder, scaler, data.feature_names, options)
    objective = Objective(encoder, options).to(runtime.device)
    optimiser = torch.optim.Adam(objective.parameters(), options.learning_rate, fused=True)
    covered = np.flatnonzero(knn.degrees)
    features = pretrained.scaled(data, covered, runtime.device)
    positives = positive_graph(data.edges, knn)
    for epoch in range(resume(runtime.checkpoint, objective, optimiser), options.epochs):
        # Seeded by epoch, so that a resumed run continues as the uninterrupted one would.
        rng = np.random.default_rng([options.seed, epoch])
        drawn = rng.choice(covered, min(len(covered), options.anchors_per_epoch), replace=False)
        losses, shares = [], []
        for anchors in np.array_split(drawn, math.ceil(len(drawn) / options.batch_size)):
            batch = Batch.around(anchors, positives, options.positives_per_anchor, rng)
            first, second = (
                View(data.edges, options.edge_drop, options.feature_drop, int(salt))
                for salt in rng.integers(2**63, size=2)
            )
            loss = objective(features, (first, second, View(knn)), batch)
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            losses.append(loss.detach())
            shares.append(batch.share_with_neighbour)
        figures = {
            "loss": finite_loss(torch.stack(losses).mean()),
            "anchors_with_neighbour_positive": float(np.mean(shares)),
        }
        save_checkpoint(runtime.checkpoint, objective, optimiser, epoch + 1)
        runtime.progress(epoch + 1, options.epochs, figures)
    encoder.cpu().eval()
    return pretrained
