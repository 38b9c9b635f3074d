"""What the baselines share that pretrain an encoder without labels."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from aml_pipeline.detectors.base import Runtime
from aml_pipeline.detectors.checkpoints import FitState, epoch_generator, resume, save_checkpoint
from aml_pipeline.detectors.gcpal.encoder import Encoder
from aml_pipeline.detectors.gcpal.pretraining import Pretrained
from aml_pipeline.detectors.training import finite_loss
from aml_pipeline.settings.baselines import SelfSupervision
from aml_pipeline.settings.detectors import EncoderKind
from aml_pipeline.tensors.blocks import Rows
from aml_pipeline.tensors.csr import Csr
from aml_pipeline.tensors.graphs import Graph
from aml_pipeline.tensors.indexing import on_device
from aml_pipeline.tensors.scaling import Scaler
from aml_pipeline.tensors.slices import Slice
from aml_pipeline.tensors.views import View

_MOST_ANCHORS = 250_000  # a larger dataset is sampled, so that its features need not all be scaled


@dataclass(frozen=True)
class Subgraph:
    """A copy of the cases around a batch, which a task may corrupt without copying the rest."""

    features: Tensor
    view: View
    anchors: Tensor

    @classmethod
    def around(cls, anchors: Tensor, features: Rows, view: View, hops: int) -> "Subgraph":
        cases, size = anchors, len(view.edges)
        for _ in range(hops):
            cases = view.around(cases, size)
        found = view.neighbours(cases)
        places = torch.searchsorted(cases, found.indices) % len(cases)
        inside = Graph(found.indptr, places).keep(cases[places] == found.indices)
        return cls(features.get(cases), View(inside), torch.searchsorted(cases, anchors))


class Task(nn.Module):
    """An encoder, and a loss that needs no labels."""

    kind: ClassVar[EncoderKind]

    def __init__(self, inputs: int, options: Any) -> None:
        super().__init__()
        self.options = options
        self.encoder = Encoder(inputs, options.encoder(self.kind))

    def candidates(self, edges: Csr) -> np.ndarray:
        """The cases that can be anchors."""
        return np.arange(len(edges))

    def forward(self, features: Rows, view: View, anchors: Tensor, salt: int) -> Tensor:
        raise NotImplementedError


class SelfSupervised:
    """Gives a detector the `pretrain` whose folder comes back as `Lesson.pretrained`."""

    task: ClassVar[type[Task]]

    @classmethod
    def pretrain(
        cls, data: Slice, options: SelfSupervision, runtime: Runtime, folder: Path
    ) -> None:
        torch.manual_seed(options.seed)
        device = runtime.device
        task = cls.task(len(data.feature_names), options).to(device)
        candidates = task.candidates(data.edges)
        if len(candidates) > _MOST_ANCHORS:
            candidates = np.random.default_rng(0).choice(candidates, _MOST_ANCHORS, replace=False)
        scaler = Scaler.fit(data.features, options.scaling)
        reach = data.edges.reach(candidates, options.layers + 1)
        features = Rows.scaled(scaler, data.features, reach, device)
        view = View(Graph.of(data.edges, device))
        optimiser = torch.optim.Adam(task.parameters(), options.learning_rate, fused=True)
        count = min(len(candidates), options.anchors_per_epoch)
        for epoch in range(resume(runtime.checkpoint, task, optimiser).epoch, options.epochs):
            rng, losses = epoch_generator(options.seed, epoch), []
            drawn = on_device(rng.choice(candidates, count, replace=False), device)
            for anchors in drawn.tensor_split(math.ceil(count / options.batch_size)):
                optimiser.zero_grad()
                loss = task(features, view, anchors, int(rng.integers(2**63)))
                loss.backward()
                optimiser.step()
                losses.append(loss.detach())
            figures = {"loss": finite_loss(torch.stack(losses).mean())}
            save_checkpoint(runtime.checkpoint, task, optimiser, FitState(epoch + 1))
            runtime.progress(epoch + 1, options.epochs, figures)
        shape = options.encoder(task.kind)
        Pretrained(task.encoder, scaler, data.feature_names, shape).save(folder)
