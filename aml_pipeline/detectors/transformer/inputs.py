"""What the Transformer reads of a slice, scaled and on its device."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from aml_pipeline.errors import UserError
from aml_pipeline.settings.detectors import Scaling
from aml_pipeline.tensors.blocks import Rows
from aml_pipeline.tensors.graphs import Graph
from aml_pipeline.tensors.histories import Histories
from aml_pipeline.tensors.scaling import Scaler
from aml_pipeline.tensors.slices import PADDING, Sequences, Slice

_CHUNK_ROWS = 100_000


@dataclass(frozen=True)
class Inputs:
    edges: Graph
    histories: Histories
    features: Rows
    tokens: Rows  # the same object as `features` where the tokens are the cases

    @classmethod
    def of(cls, data: Slice, scalers: Mapping[str, Scaler], length: int, device: str) -> "Inputs":
        """As far as the slice's targets reach."""
        sequences, used = _sequences(data), _tokens_of(data, data.edges.reach(data.targets, 1))
        if sequences.tokens is None:
            features = tokens = Rows.scaled(scalers["features"], data.features, used, device)
        else:
            features = Rows.scaled(scalers["features"], data.features, data.targets, device)
            tokens = Rows.scaled(scalers["tokens"], sequences.tokens, used, device)
        histories = Histories.of(sequences, length, device)
        return cls(Graph.of(data.edges, device), histories, features, tokens)


def fit_scalers(data: Slice, scaling: Scaling) -> dict[str, Scaler]:
    """There is one for "tokens" only where they are not the cases."""
    scalers, tokens = {"features": Scaler.fit(data.features, scaling)}, _sequences(data).tokens
    if tokens is not None:
        scalers["tokens"] = Scaler.fit(tokens, scaling, _tokens_of(data, np.arange(len(data))))
    return scalers


def _sequences(data: Slice) -> Sequences:
    if data.sequences is None:
        raise UserError("The Transformer needs sequences, and this input has none.")
    return data.sequences


def _tokens_of(data: Slice, cases: np.ndarray) -> np.ndarray:
    """The rows of the token table that the cases' sequences hold."""
    sequences = _sequences(data)
    used = np.zeros(len(data if sequences.tokens is None else sequences.tokens) + 1, bool)
    for start in range(0, len(cases), _CHUNK_ROWS):
        used[sequences.indices[cases[start : start + _CHUNK_ROWS]]] = True
    return np.flatnonzero(used[:PADDING])
