"""Inspection-L (arXiv 2203.10465): a GIN trained by Deep Graph Infomax, then a random forest."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from aml_pipeline.detectors.base import Detector, Lesson, Runtime
from aml_pipeline.detectors.baselines.networks import CHUNK_ROWS
from aml_pipeline.detectors.baselines.self_supervision import SelfSupervised, Subgraph, Task
from aml_pipeline.detectors.gcpal.pretraining import Pretrained
from aml_pipeline.detectors.labels import Labelled
from aml_pipeline.detectors.trees.random_forest import RandomForestDetector
from aml_pipeline.settings import baselines as settings
from aml_pipeline.tensors.blocks import Rows
from aml_pipeline.tensors.csr import Csr
from aml_pipeline.tensors.graphs import Graph
from aml_pipeline.tensors.indexing import uniform
from aml_pipeline.tensors.slices import Slice
from aml_pipeline.tensors.views import View


class Infomax(Task):
    """Tells the anchors' embeddings from those in the same graph with its features shuffled."""

    kind = "gin"

    def __init__(self, inputs: int, options: settings.SelfSupervision) -> None:
        from torch_geometric.nn import DeepGraphInfomax  # slow to import; scoring does without it

        super().__init__(inputs, options)
        # It only discriminates: the encoder runs on blocks, and the shuffle needs our salt.
        self.infomax = DeepGraphInfomax(options.width, nn.Identity(), None, None)

    def forward(self, features: Rows, view: View, anchors: Tensor, salt: int) -> Tensor:
        part = Subgraph.around(anchors, features, view, self.options.layers)
        places = torch.arange(len(part.features), device=anchors.device)
        shuffled = part.features[uniform(places, salt).argsort(stable=True)]
        real, corrupt = (
            self.encoder(x, part.view, part.anchors) for x in (part.features, shuffled)
        )
        return self.infomax.loss(real, corrupt, real.mean(0).sigmoid())


@dataclass
class InspectionLDetector(SelfSupervised, Detector):
    name = "inspection_l"
    task = Infomax
    pretrained: Pretrained
    forest: RandomForestDetector

    def __post_init__(self) -> None:
        self.feature_names = self.pretrained.feature_names

    @property
    def hops(self) -> int:
        return self.pretrained.options.layers

    @classmethod
    def fit(cls, lesson: Lesson, options: settings.InspectionL, runtime: Runtime) -> Self:
        assert lesson.pretrained
        pretrained, most = _load_exact(lesson.pretrained), options.forest.max_licit
        train = lesson.train.draw(most, most, np.random.default_rng(lesson.seed))
        chunks = list(_embedded(pretrained, lesson.data.aimed_at(train.rows), runtime.device))
        table = replace(chunks[0], features=np.concatenate([chunk.features for chunk in chunks]))
        labelled = Labelled(np.arange(len(train)), train.labels)
        forest = RandomForestDetector.fit(
            Lesson(table, labelled, None, lesson.seed), options.forest, runtime
        )
        forest.shift += lesson.train.log_odds - train.log_odds
        return cls(pretrained, forest)

    def score(self, data: Slice, runtime: Runtime) -> np.ndarray:
        scores, done = np.empty(len(data.targets)), 0
        for chunk in _embedded(self.pretrained, data, runtime.device):
            scores[done : done + len(chunk)] = self.forest.score(chunk, Runtime())
            done += len(chunk)
            runtime.progress(done, len(scores), {})
        return scores

    def attribute(self, data: Slice) -> np.ndarray:
        """The forest's credit to the case's own features. The embedding's is left out."""
        credit = [self.forest.attribute(chunk) for chunk in _embedded(self.pretrained, data, "cpu")]
        return np.concatenate(credit)[:, : len(self.feature_names)]

    def write(self, folder: Path) -> dict[str, Any]:
        self.pretrained.save(folder / "encoder")
        return self.forest.write(folder)

    @classmethod
    def read(cls, folder: Path, state: dict[str, Any]) -> Self:
        return cls(_load_exact(folder / "encoder"), RandomForestDetector.read(folder, state))


def _load_exact(folder: Path) -> Pretrained:
    """Multiplies in double precision. In single, the last bit of an embedding depends on its batch,
    and a tree can turn that bit into another vote."""
    pretrained = Pretrained.load(folder)
    for layer in pretrained.encoder.modules():
        if isinstance(layer, nn.Linear):
            layer.double().register_forward_pre_hook(lambda _, inputs: inputs[0].double())
            layer.register_forward_hook(lambda _, __, output: output.float())
    return pretrained


@torch.no_grad()
def _embedded(pretrained: Pretrained, data: Slice, device: str) -> Iterator[Slice]:
    """The targets chunk by chunk, as tables of their features and embeddings."""
    width, own = pretrained.options.width, data.columns(pretrained.feature_names)
    names = (*pretrained.feature_names, *(f"embedding:{index}" for index in range(width)))
    features, encoder = pretrained.scaled(data, data.targets, device), pretrained.encoder.to(device)
    view = View(Graph.of(data.edges, device))
    for rows, embedding in encoder.stream(features, view, data.targets, CHUNK_ROWS):
        table = np.hstack([own[rows.cpu().numpy()], embedding.cpu().numpy()])
        yield Slice(table, names, Csr.empty(len(rows)), np.arange(len(rows)))
