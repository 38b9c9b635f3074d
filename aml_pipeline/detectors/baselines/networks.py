"""What the baselines share that train one network on the labels."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from aml_pipeline.detectors.base import Detector, Lesson, Runtime
from aml_pipeline.detectors.gradients import integrated_gradients
from aml_pipeline.detectors.training import train_classifier
from aml_pipeline.detectors.weights import read_weights, restore, save_weights
from aml_pipeline.settings.registry import SECTIONS
from aml_pipeline.tensors.blocks import Rows
from aml_pipeline.tensors.graphs import Graph
from aml_pipeline.tensors.indexing import Cases
from aml_pipeline.tensors.scaling import Scaler
from aml_pipeline.tensors.slices import Slice
from aml_pipeline.tensors.views import View

CHUNK_ROWS = 8192


class BaselineNetwork(nn.Module):
    """Maps scaled features and a graph to the targets' logits."""

    hops = 0

    def view(self, data: Slice, device: str) -> View:
        return View(Graph.of(data.edges, device))

    def stream(
        self, features: Rows, view: View, targets: Cases, chunk_rows: int
    ) -> Iterator[Tensor]:
        """The logits of `chunk_rows` targets at a time."""
        raise NotImplementedError

    def forward(self, features: Rows, view: View, targets: Cases) -> Tensor:
        return next(self.stream(features, view, targets, len(view.edges) + len(targets)))

    def loss(self, logits: Tensor, labels: Tensor) -> Tensor:
        return binary_cross_entropy_with_logits(logits, labels)


class OwnFeatures(BaselineNetwork):
    """A network that sees no other case."""

    def __init__(self, *layers: nn.Module) -> None:
        super().__init__()
        self.layers = nn.Sequential(*layers, nn.Flatten(0))

    def stream(
        self, features: Rows, view: View, targets: Cases, chunk_rows: int
    ) -> Iterator[Tensor]:
        for start in range(0, len(targets), chunk_rows):
            yield self.layers(features.get(targets[start : start + chunk_rows]))


@dataclass
class NetworkDetector(Detector):
    network: BaselineNetwork
    scaler: Scaler
    feature_names: tuple[str, ...]
    options: Any
    slope: float = 1.0  # with `shift`, turns the network's output into calibrated log-odds
    shift: float = 0.0

    @classmethod
    @abstractmethod
    def build(cls, inputs: int, options: Any) -> BaselineNetwork: ...

    @property
    def hops(self) -> int:
        return self.network.hops

    @classmethod
    def fit(cls, lesson: Lesson, options: Any, runtime: Runtime) -> Self:
        names = lesson.data.feature_names
        torch.manual_seed(lesson.seed)
        network = cls.build(len(names), options).to(runtime.device)
        self = cls(network, Scaler.fit(lesson.data.features, options.scaling), names, options)
        self.learn(lesson, runtime)
        return self

    def learn(self, lesson: Lesson, runtime: Runtime) -> None:
        labelled = np.concatenate([part.rows for part in (lesson.train, lesson.validation) if part])
        features = self.scaled(lesson.data.aimed_at(labelled), runtime.device)
        view = self.network.view(lesson.data, runtime.device)
        forward = partial(self.network, features, view)
        self.shift, self.stopped_after = train_classifier(
            self.network,
            lambda rows, labels, added, _: self.network.loss(forward(rows).float() + added, labels),
            torch.no_grad()(lambda rows: forward(rows).cpu().numpy()),
            lesson,
            self.options,
            runtime,
        )

    def scaled(self, data: Slice, device: str) -> Rows:
        """The network's input, as far as it reaches from the targets."""
        reach = data.edges.reach(data.targets, self.hops)
        return Rows.scaled(self.scaler, data.columns(self.feature_names), reach, device)

    @torch.no_grad()
    def outputs(self, data: Slice, runtime: Runtime) -> np.ndarray:
        network = self.network.to(runtime.device).eval()
        features, view = self.scaled(data, runtime.device), network.view(data, runtime.device)
        outputs, done = np.empty(len(data.targets)), 0
        for chunk in network.stream(features, view, data.targets, CHUNK_ROWS):
            outputs[done : done + len(chunk)] = chunk.cpu().numpy()
            done += len(chunk)
            runtime.progress(done, len(outputs), {})
        return outputs

    def score(self, data: Slice, runtime: Runtime) -> np.ndarray:
        return expit(self.slope * self.outputs(data, runtime) + self.shift)

    def attribute(self, data: Slice) -> np.ndarray:
        network = self.network.cpu().eval()

        def prepare(part: Slice) -> tuple[Rows, Callable[[Rows], Tensor]]:
            view, rows = network.view(part, "cpu"), part.targets
            return self.scaled(part, "cpu"), lambda table: self.slope * network(table, view, rows)

        return integrated_gradients(replace(data, sequences=None), self.hops, prepare)

    def write(self, folder: Path) -> dict[str, Any]:
        save_weights(folder, self.network, {"scaler": self.scaler})
        state = {"options": asdict(self.options), "feature_names": self.feature_names}
        return state | {"calibration": [self.slope, self.shift]}

    @classmethod
    def read(cls, folder: Path, state: dict[str, Any]) -> Self:
        names, options = tuple(state["feature_names"]), SECTIONS[cls.name](**state["options"])
        network, arrays = cls.build(len(names), options), read_weights(folder)
        restore(network, arrays)
        scaler = Scaler.from_arrays(arrays, "scaler")
        return cls(network, scaler, names, options, *state["calibration"])
