"""Contrastive pretraining, which uses no labels."""

import json
import math
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from aml_pipeline.detectors.base import Runtime
from aml_pipeline.detectors.checkpoints import FitState, epoch_generator, resume, save_checkpoint
from aml_pipeline.detectors.gcpal.encoder import Encoder
from aml_pipeline.detectors.gcpal.objective import AnchorBatch, Objective, positive_graph
from aml_pipeline.detectors.precision import training_precision
from aml_pipeline.detectors.training import finite_loss
from aml_pipeline.detectors.weights import read_weights, restore, save_weights
from aml_pipeline.settings.detectors import Pretraining
from aml_pipeline.tensors.blocks import Rows
from aml_pipeline.tensors.csr import Csr
from aml_pipeline.tensors.graphs import Graph
from aml_pipeline.tensors.indexing import on_device
from aml_pipeline.tensors.scaling import Scaler
from aml_pipeline.tensors.slices import Slice
from aml_pipeline.tensors.views import View


@dataclass(frozen=True)
class Pretrained:
    """An encoder with what turns raw features into its input."""

    encoder: Encoder
    scaler: Scaler
    feature_names: tuple[str, ...]
    options: Pretraining

    def scaled(self, data: Slice, targets: np.ndarray, device: str) -> Rows:
        """The encoder's input, as far as it reaches from `targets`."""
        reach = data.edges.reach(targets, self.options.layers)
        return Rows.scaled(self.scaler, data.columns(self.feature_names), reach, device)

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


class Pretrainer:
    """The graphs, the features and the network on one device, where every batch is drawn."""

    def __init__(self, pretrained: Pretrained, data: Slice, knn: Csr, device: str) -> None:
        self.options, self.device = pretrained.options, device
        self.objective = Objective(pretrained.encoder, self.options).to(device)
        self.optimiser = torch.optim.Adam(
            self.objective.parameters(), self.options.learning_rate, fused=True
        )
        self.covered = np.flatnonzero(knn.degrees)
        self.features = pretrained.scaled(data, self.covered, device)
        self.edges, self.similar = Graph.of(data.edges, device), View(Graph.of(knn, device))
        self.positives = Graph.of(positive_graph(data.edges, knn), device)

    def run_epoch(self, epoch: int) -> dict[str, float]:
        options, rng = self.options, epoch_generator(self.options.seed, epoch)
        count = min(len(self.covered), options.anchors_per_epoch)
        drawn = on_device(rng.choice(self.covered, count, replace=False), self.device)
        figures = []
        for anchors in drawn.tensor_split(math.ceil(count / options.batch_size)):
            salt, *view_salts = rng.integers(2**63, size=3).tolist()
            batch = AnchorBatch.around(anchors, self.positives, options.positives_per_anchor, salt)
            figures.append(torch.stack([self.step(batch, view_salts), batch.share_with_neighbour]))
        loss, share = torch.stack(figures).mean(0)
        return {"loss": finite_loss(loss), "anchors_with_neighbour_positive": float(share)}

    def step(self, batch: AnchorBatch, salts: list[int]) -> torch.Tensor:
        """The loss, with one salt for each of the two random views."""
        options = self.options
        first, second = (
            View(self.edges, options.edge_drop, options.feature_drop, s) for s in salts
        )
        with training_precision(options.precision, self.device):
            loss = self.objective(self.features, (first, second, self.similar), batch)
        self.optimiser.zero_grad()
        loss.backward()
        self.optimiser.step()
        return loss.detach()


def pretrain(data: Slice, knn: Csr, options: Pretraining, runtime: Runtime) -> Pretrained:
    """The anchors are the cases that `knn` covers."""
    torch.manual_seed(options.seed)
    encoder = Encoder(len(data.feature_names), options)
    scaler = Scaler.fit(data.features, options.scaling)
    pretrained = Pretrained(encoder, scaler, data.feature_names, options)
    if options.epochs:
        trainer = Pretrainer(pretrained, data, knn, runtime.device)
        state = (runtime.checkpoint, trainer.objective, trainer.optimiser)
        for epoch in range(resume(*state).epoch, options.epochs):
            figures = trainer.run_epoch(epoch)
            save_checkpoint(*state, FitState(epoch + 1))
            runtime.progress(epoch + 1, options.epochs, figures)
    encoder.cpu().eval()
    return pretrained
