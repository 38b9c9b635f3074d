"""Chooses the cases that pretraining covers, and links each to those most like it."""

import numpy as np

from aml_pipeline.knn.search import Neighbours, nearest_neighbours
from aml_pipeline.settings.detectors import Scaling
from aml_pipeline.settings.pipeline import KnnSettings
from aml_pipeline.tensors.csr import Csr
from aml_pipeline.tensors.scaling import Scaler
from aml_pipeline.tensors.slices import Slice


def knn_graph(data: Slice, scaling: Scaling, settings: KnnSettings) -> tuple[Csr, Neighbours]:
    """A row for every case; that of a case outside the sample is empty."""
    rows = _sample_with_neighbours(data.edges, settings.max_cases)
    vectors = Scaler.fit(data.features, scaling).transform(data.features[rows])
    found = nearest_neighbours(vectors, settings)
    counts = np.zeros(len(data), np.int64)
    counts[rows] = found.indices.shape[1]
    return Csr.from_counts(counts, rows[found.indices.ravel()]), found


def _sample_with_neighbours(edges: Csr, size: int) -> np.ndarray:
    """Random cases, each with its neighbours, since a plain sample would cut nearly every edge."""
    if len(edges) <= size:
        return np.arange(len(edges))
    seeds = np.random.default_rng(0).choice(len(edges), size, replace=False)
    linked = edges.take(seeds)
    in_turn = np.insert(linked.indices, linked.indptr[:-1], seeds)
    first_seen = np.sort(np.unique(in_turn, return_index=True)[1])
    return np.sort(in_turn[first_seen[:size]]).astype(np.int64)
