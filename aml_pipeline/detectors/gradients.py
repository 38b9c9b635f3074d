"""A network's attributions, by integrated gradients (Sundararajan et al. 2017)."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from aml_pipeline.tensors.blocks import Rows
from aml_pipeline.tensors.contexts import separate_contexts
from aml_pipeline.tensors.slices import Slice

_STEPS = 8
_TARGETS_AT_ONCE = 64

# Gives a slice's scaled features, and the function from them to its targets' logits.
Differentiable = Callable[[Slice], tuple[Rows, Callable[[Rows], Tensor]]]


def integrated_gradients(data: Slice, hops: int, prepare: Differentiable) -> np.ndarray:
    """What each own feature adds to the logit, against a typical value, with the context fixed."""
    parts = []
    for start in range(0, len(data.targets), _TARGETS_AT_ONCE):
        chunk = separate_contexts(
            data.aimed_at(data.targets[start : start + _TARGETS_AT_ONCE]), hops
        )
        scaled, logits = prepare(chunk)
        features, targets = scaled.table.float(), scaled.locate(torch.tensor(chunk.targets))
        own, total = features[targets], torch.zeros(())
        for step in range(_STEPS):
            between = (own * (step + 0.5) / _STEPS).requires_grad_()
            summed = logits(replace(scaled, table=features.index_put((targets,), between))).sum()
            total = total + torch.autograd.grad(summed, between, materialize_grads=True)[0]
        parts.append((own * total / _STEPS).numpy())
    return np.concatenate(parts)
