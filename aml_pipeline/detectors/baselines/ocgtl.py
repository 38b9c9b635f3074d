"""One-class graph transformation learning (Qiu et al. 2022), on each case's neighbourhood."""

from collections.abc import Iterator

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from torch import Tensor, nn
from torch.nn.functional import normalize, softplus

from aml_pipeline.detectors.base import Lesson, Runtime
from aml_pipeline.detectors.baselines.networks import BaselineNetwork, NetworkDetector
from aml_pipeline.detectors.gcpal.encoder import Encoder
from aml_pipeline.settings import baselines as settings
from aml_pipeline.tensors.blocks import Rows
from aml_pipeline.tensors.indexing import Cases
from aml_pipeline.tensors.views import View

_MARGIN = 5.0  # by which an illicit case's anomaly should exceed the licit mean
_CALIBRATION_CASES = 10_000  # of each class


def anomaly(views: Tensor, centre: Tensor, temperature: float) -> Tensor:
    """The one-class term plus the transformation term, averaged over the transformations.

    `views` is [cases, 1 + transformations, width], with the reference first. Each transformed view
    should lie near the centre, and resemble the reference more than it does the other views.
    """
    unit = normalize(views, dim=2)
    alike = unit[:, 1:] @ unit.transpose(1, 2) / temperature
    itself = torch.eye(views.shape[1], dtype=torch.bool, device=views.device)[1:]
    confusion = -alike.masked_fill(itself, -torch.inf).log_softmax(2)[:, :, 0]
    return ((views[:, 1:] - centre).norm(dim=2) + confusion).mean(1)


class Extractors(BaselineNetwork):
    """A GIN's output at a case sums up the subgraph around it, so it serves as the readout."""

    def __init__(self, inputs: int, options: settings.Ocgtl) -> None:
        super().__init__()
        self.options, self.hops = options, options.layers
        count, width = 1 + options.transformations, options.width
        self.encoders = nn.ModuleList(Encoder(inputs, options.encoder("gin")) for _ in range(count))
        self.readouts = nn.ModuleList(nn.Linear(width, width) for _ in range(count))
        self.centre = nn.Parameter(torch.zeros(width))

    def stream(
        self, features: Rows, view: View, targets: Cases, chunk_rows: int
    ) -> Iterator[Tensor]:
        streams = [
            encoder.stream(features, view, targets, chunk_rows)  # type: ignore[operator]
            for encoder in self.encoders
        ]
        for chunks in zip(*streams, strict=True):
            views = [read(hidden) for read, (_, hidden) in zip(self.readouts, chunks, strict=True)]
            yield anomaly(torch.stack(views, 1).float(), self.centre, self.options.temperature)

    def loss(self, logits: Tensor, labels: Tensor) -> Tensor:
        def mean(values: Tensor, among: Tensor) -> Tensor:
            return (values * among).sum() / among.sum().clamp(min=1)

        normal = mean(logits, 1 - labels)
        too_normal = mean(softplus(normal.detach() + _MARGIN - logits), labels)
        return normal + self.options.illicit_weight * too_normal


class OcgtlDetector(NetworkDetector):
    name = "ocgtl"

    @classmethod
    def build(cls, inputs: int, options: settings.Ocgtl) -> BaselineNetwork:
        return Extractors(inputs, options)

    def learn(self, lesson: Lesson, runtime: Runtime) -> None:
        """An anomaly is no probability, so a logistic curve is fitted to the labels."""
        super().learn(lesson, runtime)
        rng = np.random.default_rng(lesson.seed)
        drawn = lesson.train.draw(_CALIBRATION_CASES, _CALIBRATION_CASES, rng)
        anomalies = self.outputs(lesson.data.aimed_at(drawn.rows), Runtime(runtime.device))
        spread = anomalies.std() or 1.0
        curve = LogisticRegression(C=100).fit(anomalies[:, None] / spread, drawn.labels)
        self.slope = float(curve.coef_.item() / spread)
        self.shift = curve.intercept_.item() + lesson.train.log_odds - drawn.log_odds
