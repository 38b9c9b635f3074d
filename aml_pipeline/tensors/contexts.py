"""Cuts out the context of target cases."""

from dataclasses import replace

import numpy as np

from aml_pipeline.tensors.csr import Csr
from aml_pipeline.tensors.slices import PADDING, Slice


def separate_contexts(data: Slice, hops: int) -> Slice:
    """A slice in which each target has its own copy of all that it sees, and scores as before.

    Then a change to one target's features reaches no other target's score.
    """
    size, sequences = len(data), data.sequences
    # A copy is named by one number: its target's position times `size`, plus its row.
    wanted = np.arange(len(data.targets)) * size + data.targets

    def neighbours(copies: np.ndarray) -> tuple[Csr, np.ndarray]:
        found = data.edges.take(copies % size)
        return found, np.repeat(copies - copies % size, found.degrees) + found.indices

    def tokens(copies: np.ndarray) -> np.ndarray:
        assert sequences
        rows = sequences.indices[copies % size]
        return np.where(rows == PADDING, PADDING, (copies - copies % size)[:, None] + rows)

    copies = wanted
    for _ in range(hops):
        copies = np.union1d(copies, neighbours(copies)[1])
    tokens_are_cases = sequences is not None and sequences.tokens is None
    if tokens_are_cases:
        copies = np.setdiff1d(np.union1d(copies, tokens(copies)), [PADDING])
    rows, (found, linked) = copies % size, neighbours(copies)
    edges = Csr(found.indptr, np.searchsorted(copies, linked).astype(np.int32))
    if sequences:
        indices = sequences.indices[rows]
        if tokens_are_cases:
            # The outermost copies are only tokens, and their own sequences are never read.
            places = np.searchsorted(copies, tokens(copies)).clip(max=len(copies) - 1)
            indices = np.where(indices == PADDING, PADDING, places).astype(np.int32)
        sequences = replace(
            sequences, indices=indices, roles=sequences.roles[rows], gaps=sequences.gaps[rows]
        )
    edges, targets = edges.keep(np.isin(linked, copies)), np.searchsorted(copies, wanted)
    times = None if data.times is None else data.times[rows]
    return Slice(data.features[rows], data.feature_names, edges, targets, sequences, times)
