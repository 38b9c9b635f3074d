"""GCPAL's supervised stage (equations 12 and 13; DOI 10.1007/s44196-024-00720-4)."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from aml_pipeline.detectors.base import Detector, Lesson, Runtime
from aml_pipeline.detectors.gcpal.pretraining import Pretrained
from aml_pipeline.detectors.gradients import integrated_gradients
from aml_pipeline.detectors.training import train_classifier
from aml_pipeline.detectors.weights import read_weights, restore, save_weights
from aml_pipeline.settings import detectors as settings
from aml_pipeline.tensors.blocks import Rows
from aml_pipeline.tensors.graphs import Graph
from aml_pipeline.tensors.indexing import Cases, is_accelerator
from aml_pipeline.tensors.slices import Slice
from aml_pipeline.tensors.views import View

_CPU_CHUNK, _GPU_CHUNK = 8192, 262_144


def _classifier(pretrained: Pretrained, options: settings.Gcpal) -> nn.Module:
    inputs = pretrained.options.width + len(pretrained.feature_names)
    return nn.Sequential(
        nn.Dropout(options.input_dropout),
        nn.Linear(inputs, options.hidden),
        nn.ReLU(),
        nn.Dropout(options.dropout),
        nn.Linear(options.hidden, 1),
        nn.Flatten(0),
    )


@dataclass
class GcpalDetector(Detector):
    """An MLP on [H || X]."""

    name = "gcpal"
    pretrained: Pretrained
    classifier: nn.Module
    options: settings.Gcpal
    shift: float = 0.0

    def __post_init__(self) -> None:
        self.feature_names = self.pretrained.feature_names

    @property
    def hops(self) -> int:
        options = self.pretrained.options
        return options.layers + (options.encoder == "gcn")  # which reads its neighbours' degrees

    @classmethod
    def fit(cls, lesson: Lesson, options: settings.Gcpal, runtime: Runtime) -> Self:
        assert lesson.pretrained
        pretrained = Pretrained.load(lesson.pretrained)
        torch.manual_seed(lesson.seed)
        self = cls(pretrained, _classifier(pretrained, options), options)
        encoder = pretrained.encoder.requires_grad_(options.train_encoder)
        network = nn.ModuleList([encoder, self.classifier]).to(runtime.device)
        labelled = lesson.train.rows
        if lesson.validation:
            labelled = np.concatenate([labelled, lesson.validation.rows])
        features = pretrained.scaled(lesson.data, labelled, runtime.device)
        view = View(Graph.of(lesson.data.edges, runtime.device))
        frozen = None if options.train_encoder else self._embed_once(features, view, labelled)

        def forward(rows: Cases) -> Tensor:
            embedding = frozen.get(rows) if frozen else encoder(features, view, rows)
            return self._logits(embedding, features, rows)

        self.shift, self.stopped_after = train_classifier(
            network,
            lambda rows, labels, offsets, _: binary_cross_entropy_with_logits(
                forward(rows) + offsets, labels
            ),
            torch.no_grad()(lambda rows: forward(rows).cpu().numpy()),
            lesson,
            options,
            runtime,
        )
        return self

    @torch.no_grad()
    def score(self, data: Slice, runtime: Runtime) -> np.ndarray:
        nn.ModuleList([self.pretrained.encoder, self.classifier]).to(runtime.device).eval()
        features = self.pretrained.scaled(data, data.targets, runtime.device)
        view = View(Graph.of(data.edges, runtime.device))
        logits, done = torch.empty(len(data.targets), device=runtime.device), 0
        for rows, embedding in self._embed(features, view, data.targets):
            logits[done : done + len(rows)] = self._logits(embedding, features, rows)
            done += len(rows)
            runtime.progress(done, len(logits), {})
        return expit(logits.cpu().double().numpy() + self.shift)

    def attribute(self, data: Slice) -> np.ndarray:
        encoder = self.pretrained.encoder
        nn.ModuleList([encoder, self.classifier]).cpu().eval()

        def prepare(part: Slice) -> tuple[Rows, Callable[[Rows], Tensor]]:
            view, rows = View(Graph.of(part.edges)), part.targets
            scaled = self.pretrained.scaled(part, rows, "cpu")
            return scaled, lambda table: self._logits(encoder(table, view, rows), table, rows)

        return integrated_gradients(replace(data, sequences=None), self.hops, prepare)

    def _logits(self, embedding: Tensor, features: Rows, rows: Cases) -> Tensor:
        return self.classifier(torch.cat([embedding, features.get(rows)], dim=1))

    def _embed(self, features: Rows, view: View, rows: Cases) -> Iterator[tuple[Tensor, Tensor]]:
        size = _GPU_CHUNK if is_accelerator(view.edges.device) else _CPU_CHUNK
        return self.pretrained.encoder.stream(features, view, rows, size)

    def _embed_once(self, features: Rows, view: View, rows: np.ndarray) -> Rows:
        width, done = self.pretrained.options.width, 0
        table = torch.empty(len(rows), width, dtype=torch.float16, device=view.edges.device)
        for _, embedding in self._embed(features, view, rows):
            table[done : done + len(embedding)] = embedding
            done += len(embedding)
        return Rows.of(table, rows, len(view.edges))

    def write(self, folder: Path) -> dict[str, Any]:
        self.pretrained.save(folder / "encoder")
        save_weights(folder, self.classifier, {})
        return {"options": asdict(self.options), "shift": self.shift}

    @classmethod
    def read(cls, folder: Path, state: dict[str, Any]) -> Self:
        pretrained, options = (
            Pretrained.load(folder / "encoder"),
            settings.Gcpal(**state["options"]),
        )
        classifier = _classifier(pretrained, options)
        restore(classifier, read_weights(folder))
        return cls(pretrained, classifier, options, state["shift"])
