"""Saves and resumes a network and its optimiser between epochs."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor, nn
from torch.optim import Optimizer


@dataclass
class FitState:
    """How far a fit has come."""

    epoch: int = 0
    best_epoch: int = 0
    best_score: float = -1.0
    best_weights: dict[str, Tensor] = field(default_factory=dict)


def epoch_generator(seed: int, epoch: int) -> np.random.Generator:
    """Seeds torch too. An epoch's draws depend on no earlier ones, so none need be saved."""
    rng = np.random.default_rng([seed, epoch])
    # `torch.manual_seed` formats a stack trace for each absent device, which outlasts a small step.
    torch.default_generator.manual_seed(drawn := int(rng.integers(2**63)))
    if torch.cuda.is_initialized():
        torch.cuda.manual_seed_all(drawn)
    return rng


def save_checkpoint(
    path: Path | None, network: nn.Module, optimiser: Optimizer, fit_state: FitState
) -> None:
    if path is None:
        return
    counters = [fit_state.epoch, fit_state.best_epoch, fit_state.best_score]
    groups = optimiser.state_dict()["state"] | {
        "network": network.state_dict(),
        "best": fit_state.best_weights,
        "fit_state": {"counters": torch.tensor(counters, dtype=torch.float64)},
    }
    tensors = {
        f"{group}/{name}": value.cpu().clone(memory_format=torch.contiguous_format)
        for group, values in groups.items()
        for name, value in values.items()
    }
    draft = path.with_name(f"{path.name}-draft")
    draft.write_bytes(save(tensors))
    draft.replace(path)


def resume(path: Path | None, network: nn.Module, optimiser: Optimizer) -> FitState:
    """Without a readable checkpoint, the fit stands at its start."""
    if path is None:
        return FitState()
    try:
        tensors = load_file(path)
    except (FileNotFoundError, SafetensorError):
        return FitState()
    groups: dict[str, dict[str, Tensor]] = defaultdict(dict)
    for key, value in tensors.items():
        group, name = key.split("/")
        groups[group][name] = value.clone()
    epoch, best_epoch, best_score = groups.pop("fit_state")["counters"].tolist()
    fit_state = FitState(int(epoch), int(best_epoch), best_score, groups.pop("best", {}))
    network.load_state_dict(groups.pop("network"))
    state = {int(index): values for index, values in groups.items()}
    optimiser.load_state_dict(optimiser.state_dict() | {"state": state})
    return fit_state
