"""The Transformer paper's baseline: the same network, with no neighbours and no graph loss."""

from dataclasses import replace
from typing import Self

import numpy as np

from aml_pipeline.detectors.base import Lesson, Runtime
from aml_pipeline.detectors.transformer.detector import TransformerDetector
from aml_pipeline.settings import detectors as settings
from aml_pipeline.tensors.csr import Csr
from aml_pipeline.tensors.slices import Slice


def _unlinked(data: Slice) -> Slice:
    return replace(data, edges=Csr.empty(len(data)))


class PlainTransformer(TransformerDetector):
    name = "plain_transformer"

    @property
    def hops(self) -> int:
        return 1  # its own sequence

    @classmethod
    def fit(cls, lesson: Lesson, options: settings.Transformer, runtime: Runtime) -> Self:
        unlinked = replace(lesson, data=_unlinked(lesson.data))
        return super().fit(unlinked, replace(options, graph_weight=0), runtime)

    def score(self, data: Slice, runtime: Runtime) -> np.ndarray:
        return super().score(_unlinked(data), runtime)

    def attribute(self, data: Slice) -> np.ndarray:
        return super().attribute(_unlinked(data))
