"""What the two tree detectors share."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from os import cpu_count

import numpy as np

from aml_pipeline.detectors.base import Runtime
from aml_pipeline.tensors.slices import Slice

_CHUNK_ROWS = 16_384


def predict_in_chunks(
    predict: Callable[[np.ndarray], np.ndarray], data: Slice, names: Sequence[str], runtime: Runtime
) -> np.ndarray:
    """Threads share rows, not trees, so that sums keep their order and scores repeat exactly."""
    features, scores = data.columns(names), np.empty(len(data.targets))

    def fill(start: int) -> int:
        rows = data.targets[start : start + _CHUNK_ROWS]
        scores[start : start + len(rows)] = predict(features[rows])
        return start + len(rows)

    with ThreadPoolExecutor(cpu_count()) as pool:
        for done in pool.map(fill, range(0, len(scores), _CHUNK_ROWS)):
            runtime.progress(done, len(scores), {})
    return scores
