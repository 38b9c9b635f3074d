"""A multilayer perceptron on a case's features."""

from torch import nn

from aml_pipeline.detectors.baselines.networks import BaselineNetwork, NetworkDetector, OwnFeatures
from aml_pipeline.settings.baselines import Supervised


class Mlp(NetworkDetector):
    name = "mlp"

    @classmethod
    def build(cls, inputs: int, options: Supervised) -> BaselineNetwork:
        layers: list[nn.Module] = []
        for size in [inputs] + [options.width] * (options.layers - 1):
            layers += [nn.Linear(size, options.width), nn.ReLU(), nn.Dropout(options.dropout)]
        return OwnFeatures(*layers, nn.Linear(options.width, 1))
