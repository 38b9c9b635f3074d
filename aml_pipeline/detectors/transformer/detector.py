"""Trains and scores the Transformer: L = BCE + lambda * L_graph."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from aml_pipeline.batches.blocks import Block, Rows
from aml_pipeline.batches.csr import Csr
from aml_pipeline.batches.scaling import Scaler
from aml_pipeline.batches.slices import PADDING, Sequences, Slice
from aml_pipeline.batches.views import View
from aml_pipeline.detectors.base import Detector, Lesson, Runtime
from aml_pipeline.detectors.gradients import integrated_gradients
from aml_pipeline.detectors.training import train_classifier
from aml_pipeline.detectors.transformer.graph_loss import GRAPH_LOSSES
from aml_pipeline.detectors.transformer.network import Network
from aml_pipeline.detectors.weights import read_weights, restore, save_weights
from aml_pipeline.errors import UserError
from aml_pipeline.settings import detectors as settings

# On a CPU, activations of this many sequences stay in the cache.
_CPU_CHUNK, _GPU_CHUNK = 512, 16_384


def _sequences(data: Slice) -> Sequences:
    if data.sequences is None:
        raise UserError("The Transformer needs sequences, and this input has none.")
    return data.sequences


def _tokens_of(data: Slice, cases: np.ndarray) -> np.ndarray:
    """The rows of the token table that the cases' sequences hold."""
    sequences = _sequences(data)
    used = np.zeros(len(data if sequences.tokens is None else sequences.tokens) + 1, bool)
    for start in range(0, len(cases), 100_000):
        used[sequences.indices[cases[start : start + 100_000]]] = True
    return np.flatnonzero(used[:PADDING])


@dataclass(frozen=True)
class _Inputs:
    data: Slice
    features: Rows
    tokens: Rows


@dataclass
class Transformer(Detector):
    name = "transformer"
    network: Network
    scalers: dict[str, Scaler]  # "tokens" is there only where tokens are not the cases
    feature_names: tuple[str, ...]
    shift: float = 0.0

    @property
    def hops(self) -> int:
        return 2  # the neighbours, and their sequences

    @classmethod
    def fit(cls, lesson: Lesson, options: settings.Transformer, runtime: Runtime) -> Self:
        data, tokens = lesson.data, _sequences(lesson.data).tokens
        scalers = {"features": Scaler.fit(data.features, options.scaling)}
        if tokens is not None:
            seen = _tokens_of(data, np.arange(len(data)))
            scalers["tokens"] = Scaler.fit(tokens, options.scaling, seen)
        torch.manual_seed(lesson.seed)
        self = cls(_network(scalers, options).to(runtime.device), scalers, data.feature_names)
        labelled = [part.rows for part in (lesson.train, lesson.validation) if part]
        inputs = self._scaled(data, np.concatenate(labelled), runtime.device)
        quiet = Runtime(runtime.device)
        self.shift, self.stopped_after = train_classifier(
            self.network,
            lambda rows, labels, rng: self._loss(inputs, rows, labels, rng),
            lambda rows: self._logits(replace(inputs, data=data.aimed_at(rows)), quiet),
            lesson,
            options,
            runtime,
        )
        return self

    def score(self, data: Slice, runtime: Runtime) -> np.ndarray:
        self.network.to(runtime.device).eval()
        inputs = self._scaled(data, data.targets, runtime.device)
        return expit(self._logits(inputs, runtime) + self.shift)

    def attribute(self, data: Slice) -> np.ndarray:
        self.network.cpu().eval()

        def prepare(part: Slice) -> tuple[Tensor, Callable[[Tensor], Tensor]]:
            inputs = self._scaled(part, part.targets, "cpu")

            def logits(table: Tensor) -> Tensor:
                tokens = Rows(table) if inputs.tokens is inputs.features else inputs.tokens
                changed = _Inputs(part, Rows(table), tokens)
                block = self._block(changed, part.targets, part.edges.take(part.targets))
                return self.network.classify(block, changed.features)

            return inputs.features.table, logits

        return integrated_gradients(data, 1, prepare)

    def _block(self, inputs: _Inputs, rows: np.ndarray, neighbours: Csr) -> Block:
        cases = np.union1d(rows, neighbours.indices)
        pooled = self.network.encode(inputs.tokens, _sequences(inputs.data), cases)
        return Block(Rows.of(pooled, cases, len(inputs.data)), rows, neighbours)

    def _scaled(self, data: Slice, targets: np.ndarray, device: str) -> _Inputs:
        def scale(name: str, table: np.ndarray, rows: np.ndarray) -> Rows:
            return Rows(torch.from_numpy(self.scalers[name].transform(table, rows)).to(device))

        used = _tokens_of(data, View(data.edges).frontiers(targets, 1)[0])
        columns, tokens = data.columns(self.feature_names), _sequences(data).tokens
        if tokens is None:
            cases = scale("features", columns, used)
            return _Inputs(data, cases, cases)
        return _Inputs(data, scale("features", columns, targets), scale("tokens", tokens, used))

    def _loss(
        self, inputs: _Inputs, rows: np.ndarray, labels: Tensor, rng: np.random.Generator
    ) -> Tensor:
        options = self.network.options
        block = self._block(inputs, rows, inputs.data.edges.sample(rows, options.neighbours, rng))
        error = binary_cross_entropy_with_logits(
            self.network.classify(block, inputs.features), labels
        )
        return error + options.graph_weight * GRAPH_LOSSES[options.graph_loss](block)

    @torch.no_grad()
    def _logits(self, inputs: _Inputs, runtime: Runtime) -> np.ndarray:
        data, size = inputs.data, _CPU_CHUNK if runtime.device == "cpu" else _GPU_CHUNK
        pooled = self._encode_all(inputs, View(data.edges).frontiers(data.targets, 1)[0], runtime)
        logits = np.empty(len(data.targets))
        for start in range(0, len(logits), 16 * size):
            rows = data.targets[start : start + 16 * size]
            block = Block(pooled, rows, data.edges.take(rows))
            chunk = self.network.classify(block, inputs.features)
            logits[start : start + len(rows)] = chunk.cpu().numpy()
        return logits

    def _encode_all(self, inputs: _Inputs, cases: np.ndarray, runtime: Runtime) -> Rows:
        sequences = _sequences(inputs.data)
        size = _CPU_CHUNK if runtime.device == "cpu" else _GPU_CHUNK
        # In order of length, a chunk is nearly always one dense group.
        lengths = (sequences.indices != PADDING).sum(1, dtype=np.int16)[cases]
        cases = cases[np.argsort(lengths, kind="stable")]
        table = torch.empty(len(cases), self.network.options.width, device=runtime.device)
        for start in range(0, len(cases), size):
            chunk = slice(start, start + size)
            table[chunk] = self.network.encode(inputs.tokens, sequences, cases[chunk])
            runtime.progress(min(start + size, len(cases)), len(cases), {})
        return Rows.of(table, cases, len(inputs.data))

    def write(self, folder: Path) -> dict[str, Any]:
        save_weights(folder, self.network, self.scalers)
        return {
            "options": asdict(self.network.options),
            "scalers": list(self.scalers),
            "feature_names": self.feature_names,
            "shift": self.shift,
        }

    @classmethod
    def read(cls, folder: Path, state: dict[str, Any]) -> Self:
        arrays = read_weights(folder)
        scalers = {name: Scaler.from_arrays(arrays, name) for name in state["scalers"]}
        network = _network(scalers, settings.Transformer(**state["options"]))
        restore(network, arrays)
        return cls(network, scalers, tuple(state["feature_names"]), state["shift"])


def _network(scalers: dict[str, Scaler], options: settings.Transformer) -> Network:
    features = scalers["features"]
    return Network(len(scalers.get("tokens", features).knots), len(features.knots), options)
