"""EvolveGCN-O (Pareja et al. 2020): a GRU turns each step's GCN weights into the next step's.

The H variant also feeds the GRU a summary of each step's nodes. A score would then depend on every
earlier case, and on which of them a slice holds.
"""

from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor, nn

from aml_pipeline.detectors.base import Lesson, Runtime
from aml_pipeline.detectors.baselines.convolutions import GraphNetwork
from aml_pipeline.detectors.baselines.networks import BaselineNetwork, NetworkDetector
from aml_pipeline.detectors.gcpal.encoder import GcnLayer
from aml_pipeline.errors import UnsuitedError, UserError
from aml_pipeline.settings import baselines as settings
from aml_pipeline.tensors.blocks import GraphBlock
from aml_pipeline.tensors.graphs import Graph
from aml_pipeline.tensors.indexing import on_device
from aml_pipeline.tensors.slices import Slice
from aml_pipeline.tensors.views import View

_KEEP_BIAS = 4.0  # an untrained GRU keeps 98% of the weights at each step, so they start alike


class StepCounter(nn.Module):
    """Numbers the steps from the first training time, whatever a slice holds."""

    span: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("span", torch.zeros(3, dtype=torch.int64))

    def settle(self, times: np.ndarray, max_steps: int) -> None:
        distinct = np.unique(times)
        if len(distinct) < 2:
            raise UnsuitedError(
                "evolve_gcn changes its weights from one time step to the next, and all the cases "
                "that it may learn from have the same time."
            )
        shortest, whole = np.diff(distinct).min(), distinct[-1] - distinct[0]
        length = shortest * (whole // shortest // max_steps + 1)
        # Past twice the training span the weights stand still, so that scoring's cost is bounded.
        self.span.copy_(torch.tensor([distinct[0], length, 2 * (whole // length) + 1]))

    def steps(self, times: np.ndarray) -> np.ndarray:
        first, length, last_step = self.span.tolist()
        return ((times - first) // length).clip(0, last_step)


@dataclass(frozen=True)
class TimedView(View):
    steps: Tensor = field(kw_only=True)  # of every case


class EvolvingLayer(nn.Module):
    def __init__(self, inputs: int, width: int) -> None:
        super().__init__()
        self.propagate = GcnLayer(inputs, width)
        self.initial = nn.Parameter(self.propagate.linear.weight.detach()[None])
        self.propagate.linear = nn.Identity()  # type: ignore[assignment]
        # The paper's gates have a bias for every weight. Here it is the GRU's constant input.
        self.bias = nn.Parameter(torch.zeros(width, inputs))
        self.gru = nn.GRU(inputs, inputs)
        nn.init.zeros_(self.gru.get_parameter("bias_ih_l0"))
        gates = nn.init.zeros_(self.gru.get_parameter("bias_hh_l0"))
        gates.data[inputs : 2 * inputs] = _KEEP_BIAS

    def weights(self, count: int) -> Tensor:
        """[count, width, inputs]: the layer's weights at the first `count` steps."""
        # In bfloat16 a step's small change to the weights would be rounded away.
        with torch.autocast(self.bias.device.type, enabled=False):
            return self.gru(self.bias.expand(count, -1, -1), self.initial)[0]

    def forward(self, block: GraphBlock, view: TimedView) -> Tensor:
        steps, order = view.steps[block.targets].sort(stable=True)
        counts = steps.bincount().tolist()
        groups = self.propagate(block, view)[order].split(counts)
        pairs = zip(groups, self.weights(len(counts)), strict=True)
        return torch.cat([group @ weights.T for group, weights in pairs])[order.argsort()]


class EvolvingNetwork(GraphNetwork):
    def __init__(self, inputs: int, options: settings.EvolveGcn) -> None:
        super().__init__(inputs, options, "gcn", skip=False)
        self.calendar = StepCounter()
        for depth in range(options.layers):
            size = options.width if depth else inputs
            self.encoder.layers[depth] = EvolvingLayer(size, options.width)

    def view(self, data: Slice, device: str) -> TimedView:
        steps = on_device(self.calendar.steps(_times(data)), device)
        return TimedView(Graph.of(data.edges, device), steps=steps)


def _times(data: Slice) -> np.ndarray:
    if data.times is None:
        raise UserError("evolve_gcn needs each case's time, and this input has none.")
    return data.times


class EvolveGcnDetector(NetworkDetector):
    name = "evolve_gcn"
    network: EvolvingNetwork

    @classmethod
    def build(cls, inputs: int, options: settings.EvolveGcn) -> BaselineNetwork:
        return EvolvingNetwork(inputs, options)

    def learn(self, lesson: Lesson, runtime: Runtime) -> None:
        self.network.calendar.settle(_times(lesson.data), self.options.max_steps)
        super().learn(lesson, runtime)
