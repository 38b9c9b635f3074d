"""Saves and resumes a network and its optimiser between epochs."""

from collections import defaultdict
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor, nn
from torch.optim import Optimizer


def save_checkpoint(
    path: Path | None, network: nn.Module, optimiser: Optimizer, epoch: int
) -> None:
    if path is None:
        return
    tensors = {f"network/{name}": value for name, value in network.state_dict().items()}
    for index, state in optimiser.state_dict()["state"].items():
        tensors |= {f"{index}/{name}": value for name, value in state.items()}
    draft = path.with_name(f"{path.name}-draft")
    draft.write_bytes(save(tensors | {"progress/epoch": torch.tensor(epoch)}))
    draft.replace(path)


def resume(path: Path | None, network: nn.Module, optimiser: Optimizer) -> int:
    """The epochs already done: 0 without a readable checkpoint."""
    if path is None:
        return 0
    try:
        tensors = load_file(path)
    except (FileNotFoundError, SafetensorError):
        return 0
    groups: dict[str, dict[str, Tensor]] = defaultdict(dict)
    for key, value in tensors.items():
        group, name = key.split("/")
        groups[group][name] = value.clone()
    epoch = int(groups.pop("progress")["epoch"])
    network.load_state_dict(groups.pop("network"))
    state = {int(index): values for index, values in groups.items()}
    optimiser.load_state_dict(optimiser.state_dict() | {"state": state})
    return epoch
