"""An inverted index that is searched cell by cell.

FAISS's own searches query by query, and so reads each cell from memory once for each. With all of
a cell's queries in hand, one matrix product serves them all.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager

import faiss
import numpy as np

_PRODUCTS_AT_ONCE = 2**19  # they stay in the cache


class Cells:
    """Vectors, grouped by the centroid with which they have the largest inner product."""

    def __init__(self, vectors: np.ndarray) -> None:
        self.count = max(1, min(round(2 * math.sqrt(len(vectors))), len(vectors) // 40))
        self.probes = 1  # the cells that a query searches
        self._vectors = vectors
        self._centroids = faiss.Kmeans(
            vectors.shape[1],
            self.count,
            niter=8,
            spherical=True,
            max_points_per_centroid=48,
            min_points_per_centroid=1,
        )
        self._centroids.train(vectors)
        self._members = self._by_cell(vectors, 1)

    def search(self, queries: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
        """As a FAISS index: inner products and rows, best first, and -1 where too few are found."""
        best, asking = faiss.ResultHeap(len(queries), k, True), self._by_cell(queries, self.probes)
        with _one_faiss_thread():
            for members, askers in zip(self._members, asking, strict=True):
                if not len(members):
                    continue
                cell, step = self._vectors[members].T, _PRODUCTS_AT_ONCE // len(members) + 1
                for start in range(0, len(askers), step):
                    rows = askers[start : start + step]
                    best.add_result_subset(rows, queries[rows] @ cell, members)
        best.finalize()
        return best.D, best.I

    def _by_cell(self, vectors: np.ndarray, probes: int) -> list[np.ndarray]:
        """For each cell, the rows that have it among their `probes` nearest."""
        nearest = self._centroids.index.search(vectors, probes)[1].ravel()
        ends = np.cumsum(np.bincount(nearest, minlength=self.count))
        return np.split(np.argsort(nearest, kind="stable") // probes, ends[:-1])


@contextmanager
def _one_faiss_thread() -> Iterator[None]:
    """Its idle threads would spin on the cores that NumPy's products need."""
    threads = faiss.omp_get_max_threads()
    faiss.omp_set_num_threads(1)
    try:
        yield
    finally:
        faiss.omp_set_num_threads(threads)
