"""A node's sequence: the path of money into it."""

import numpy as np
from numba import njit

from aml_pipeline.features.sequences.layout import Role, time_gaps
from aml_pipeline.tensors.csr import Csr
from aml_pipeline.tensors.slices import PADDING, Sequences


def node_sequences(time: np.ndarray, parents: Csr, length: int) -> Sequences:
    """Oldest ancestor first and the node last. Each step takes the latest unvisited parent."""
    indices = _walk_back(parents.indptr, parents.indices, length)
    roles = np.where(indices == PADDING, np.int8(Role.NONE), np.int8(Role.ANCESTOR))
    roles[:, -1] = Role.OWN
    return Sequences(indices, roles, time_gaps(indices, time, time))


@njit(cache=True)
def _walk_back(indptr: np.ndarray, parents: np.ndarray, length: int) -> np.ndarray:
    paths = np.full((len(indptr) - 1, length), PADDING, np.int32)
    for start in range(len(paths)):
        path, node = paths[start], start
        for place in range(length - 1, -1, -1):
            path[place] = node
            node = _latest_unvisited(parents[indptr[node] : indptr[node + 1]], path[place:])
            if node == PADDING:
                break
    return paths


@njit(cache=True)
def _latest_unvisited(parents: np.ndarray, visited: np.ndarray) -> int:
    for parent in parents[::-1]:
        if parent not in visited:
            return parent
    return PADDING
