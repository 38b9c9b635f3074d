"""Trains and scores the Transformer: L = BCE + lambda * L_graph."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from aml_pipeline.detectors.base import Detector, Lesson, Runtime
from aml_pipeline.detectors.gradients import integrated_gradients
from aml_pipeline.detectors.training import train_classifier
from aml_pipeline.detectors.transformer.graph_loss import GRAPH_LOSSES
from aml_pipeline.detectors.transformer.inputs import Inputs, fit_scalers
from aml_pipeline.detectors.transformer.network import Network
from aml_pipeline.detectors.weights import read_weights, restore, save_weights
from aml_pipeline.settings import detectors as settings
from aml_pipeline.tensors.blocks import GraphBlock, Rows
from aml_pipeline.tensors.graphs import Graph
from aml_pipeline.tensors.indexing import distinct, is_accelerator, on_device
from aml_pipeline.tensors.scaling import Scaler
from aml_pipeline.tensors.slices import Slice
from aml_pipeline.tensors.views import View

# On a CPU, activations of this many sequences stay in the cache.
_CPU_CHUNK, _GPU_CHUNK = 512, 16_384
_CHUNKS_PER_SPAN = 64


@dataclass
class TransformerDetector(Detector):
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
        data, scalers = lesson.data, fit_scalers(lesson.data, options.scaling)
        torch.manual_seed(lesson.seed)
        self = cls(_network(scalers, options).to(runtime.device), scalers, data.feature_names)
        labelled = [part for part in (lesson.train, lesson.validation) if part]
        # Validation counts too, so that the refit decides alike.
        if sum(part.illicit for part in labelled) < options.train_encoder_from:
            self.network.freeze_encoder()
        rows = np.concatenate([part.rows for part in labelled])
        inputs = self.inputs(data.aimed_at(rows), runtime.device)
        self.shift, self.stopped_after = train_classifier(
            self.network,
            partial(self.loss, inputs),
            lambda rows: self.logits(inputs, rows, Runtime(runtime.device)),
            lesson,
            options,
            runtime,
        )
        return self

    def score(self, data: Slice, runtime: Runtime) -> np.ndarray:
        self.network.to(runtime.device).eval()
        logits = self.logits(self.inputs(data, runtime.device), data.targets, runtime)
        return expit(logits + self.shift)

    def attribute(self, data: Slice) -> np.ndarray:
        self.network.cpu().eval()

        def prepare(part: Slice) -> tuple[Rows, Callable[[Rows], Tensor]]:
            inputs, rows = self.inputs(part, "cpu"), torch.tensor(part.targets)

            def logits(features: Rows) -> Tensor:
                tokens = features if inputs.tokens is inputs.features else inputs.tokens
                block = self._block(replace(inputs, tokens=tokens), rows, inputs.edges.take(rows))
                return self.network.classify(block, features)

            return inputs.features, logits

        return integrated_gradients(data, 1, prepare)

    @torch.no_grad()
    def attention(self, data: Slice) -> np.ndarray:
        """The share of the last layer's attention that each token of each target gets.

        It is aligned with `data.sequences.indices[data.targets]`, and is 0 on padding.
        """
        self.network.cpu().eval()
        inputs = self.inputs(data, "cpu")
        assert data.sequences
        shares = np.zeros((len(data.targets), data.sequences.indices.shape[1]), np.float32)
        for start in range(0, len(shares), _CPU_CHUNK):
            chunk = slice(start, start + _CPU_CHUNK)
            batch = inputs.histories.padded(on_device(data.targets[chunk], "cpu").long())
            shares[chunk, -self.network.options.length :] = self.network.attention(
                inputs.tokens, batch
            ).numpy()
        return shares

    def inputs(self, data: Slice, device: str) -> Inputs:
        data = replace(data, features=data.columns(self.feature_names))
        return Inputs.of(data, self.scalers, self.network.options.length, device)

    def loss(
        self,
        inputs: Inputs,
        rows: Tensor,
        labels: Tensor,
        offsets: Tensor,
        rng: np.random.Generator,
    ) -> Tensor:
        options, salt = self.network.options, int(rng.integers(2**63))
        block = self._block(inputs, rows, inputs.edges.sample(rows, options.neighbours, salt))
        logits = self.network.classify(block, inputs.features)
        error = binary_cross_entropy_with_logits(logits + offsets, labels)
        return error + options.graph_weight * GRAPH_LOSSES[options.graph_loss](block)

    @torch.no_grad()
    def logits(self, inputs: Inputs, targets: np.ndarray, runtime: Runtime) -> np.ndarray:
        size = _GPU_CHUNK if is_accelerator(runtime.device) else _CPU_CHUNK
        view, logits = View(inputs.edges), torch.empty(len(targets), device=runtime.device)
        rows = view.rows(targets)
        pooled = self._encode_all(inputs, view.around(rows, 16 * size), size, runtime)
        for start in range(0, len(rows), 16 * size):
            chunk = slice(start, start + 16 * size)
            block = GraphBlock(pooled, rows[chunk], view.neighbours(rows[chunk]))
            logits[chunk] = self.network.classify(block, inputs.features)
        return logits.cpu().double().numpy()

    def _block(self, inputs: Inputs, rows: Tensor, neighbours: Graph) -> GraphBlock:
        cases = distinct(torch.cat([rows, neighbours.indices]), len(inputs.edges))
        # A training batch is too small to keep a GPU busy with a kernel for each length.
        lay_out = (
            inputs.histories.padded if is_accelerator(rows.device) else inputs.histories.packed
        )
        pooled = self.network.encode(inputs.tokens, lay_out(cases))
        return GraphBlock(Rows.of(pooled, cases, len(inputs.edges)), rows, neighbours)

    def _encode_all(self, inputs: Inputs, cases: Tensor, size: int, runtime: Runtime) -> Rows:
        table = torch.empty(len(cases), self.network.options.width, device=runtime.device)
        for start in range(0, len(cases), size * _CHUNKS_PER_SPAN):
            span = cases[start : start + size * _CHUNKS_PER_SPAN]
            # In order of length, a chunk is nearly always one dense group.
            for places in inputs.histories.lengths(span).argsort(stable=True).split(size):
                batch = inputs.histories.packed(span[places])
                table[start + places] = self.network.encode(inputs.tokens, batch)
            runtime.progress(start + len(span), len(cases), {})
        return Rows.of(table, cases, len(inputs.edges))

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
