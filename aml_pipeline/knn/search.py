"""The KNN graph (GCPAL, equation 4), with FAISS."""

import math
from dataclasses import dataclass

import faiss
import numpy as np

from aml_pipeline.knn.cells import Cells
from aml_pipeline.settings.pipeline import KnnSettings

_RECALL_QUERIES = 1000


@dataclass(frozen=True)
class Neighbours:
    indices: np.ndarray  # [vectors, k], most similar first, never the vector itself
    method: str
    recall: float | None  # measured against an exact search, where the search was not exact


def nearest_neighbours(vectors: np.ndarray, settings: KnnSettings) -> Neighbours:
    vectors = np.array(vectors, np.float32, order="C")
    if settings.similarity == "cosine":
        faiss.normalize_L2(vectors)
    k, everyone = min(settings.k, len(vectors) - 1), np.arange(len(vectors))
    exact = faiss.IndexFlatIP(vectors.shape[1])
    exact.add(vectors)
    if len(vectors) <= settings.exact_up_to:
        return Neighbours(_search(exact, vectors, everyone, k), "exact", None)
    rng = np.random.default_rng(0)
    index = Cells(vectors)
    # Probes are chosen on one sample and recall is reported on another, so it is not flattered.
    tuning, checking = (rng.permutation(everyone)[:_RECALL_QUERIES] for _ in range(2))
    truth = _search(exact, vectors, tuning, k)
    while index.probes < index.count:
        found = _search(index, vectors, tuning, k)
        if _recall(vectors, tuning, found, truth) >= min(settings.recall + 0.01, 1):
            break
        index.probes = min(index.count, math.ceil(index.probes * 1.4))
    found = _search(index, vectors, everyone, k)
    short = np.flatnonzero((found < 0).any(axis=1))
    if len(short):  # FAISS divides by the number of queries
        found[short] = _search(exact, vectors, short, k)
    recall = _recall(vectors, checking, found[checking], _search(exact, vectors, checking, k))
    return Neighbours(found, f"IVF{index.count}, {index.probes} probes", recall)


def _search(
    index: faiss.Index | Cells, vectors: np.ndarray, rows: np.ndarray, k: int
) -> np.ndarray:
    found = index.search(vectors[rows], k + 1)[1]
    # Among duplicates, or by dot product, a row need not be its own best match, or any.
    itself_last = np.argsort(found == rows[:, None], axis=1, kind="stable")
    return np.take_along_axis(found, itself_last[:, :k], axis=1)


def _recall(vectors: np.ndarray, rows: np.ndarray, found: np.ndarray, truth: np.ndarray) -> float:
    """By similarity, not by identity: any of several equally near rows is a right answer."""
    similarity = np.einsum("qd,qkd->qk", vectors[rows], vectors[found])
    weakest = np.einsum("qd,qd->q", vectors[rows], vectors[truth[:, -1]])[:, None]
    return float(np.mean((found >= 0) & (similarity >= weakest - 1e-6 * np.abs(weakest))))
