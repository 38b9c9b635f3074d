"""The supervised graph networks: GCN, GAT, GraphSAGE, GIN and Skip-GCN."""

from collections.abc import Iterator
from typing import ClassVar

from torch import Tensor, nn

from aml_pipeline.detectors.baselines.networks import BaselineNetwork, NetworkDetector
from aml_pipeline.detectors.gcpal.encoder import Encoder
from aml_pipeline.settings.baselines import Supervised
from aml_pipeline.settings.detectors import EncoderKind
from aml_pipeline.tensors.blocks import Rows
from aml_pipeline.tensors.indexing import Cases
from aml_pipeline.tensors.views import View


class GraphNetwork(BaselineNetwork):
    """Graph layers, then a linear output that with `skip` also reads the case's features."""

    def __init__(self, inputs: int, options: Supervised, kind: EncoderKind, skip: bool) -> None:
        super().__init__()
        self.hops = options.layers + (kind == "gcn")  # which reads its neighbours' degrees
        self.encoder = Encoder(inputs, options.encoder(kind))
        self.output = nn.Sequential(nn.Dropout(options.dropout), nn.Linear(options.width, 1))
        self.skip = nn.Linear(inputs, 1, bias=False) if skip else None

    def stream(
        self, features: Rows, view: View, targets: Cases, chunk_rows: int
    ) -> Iterator[Tensor]:
        for rows, hidden in self.encoder.stream(features, view, targets, chunk_rows):
            logits = self.output(hidden)
            yield (logits + self.skip(features.get(rows)) if self.skip else logits).flatten()


class _Convolutional(NetworkDetector):
    kind: ClassVar[EncoderKind]
    skip = False

    @classmethod
    def build(cls, inputs: int, options: Supervised) -> BaselineNetwork:
        return GraphNetwork(inputs, options, cls.kind, cls.skip)


class Gcn(_Convolutional):
    name = kind = "gcn"


class Gat(_Convolutional):
    name = kind = "gat"


class GraphSage(_Convolutional):
    name = kind = "graphsage"


class Gin(_Convolutional):
    name = kind = "gin"


class SkipGcn(_Convolutional):
    name = "skip_gcn"
    kind = "gcn"
    skip = True
