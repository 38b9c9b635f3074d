"""A network's weights and scalers in one safetensors file."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import torch
from safetensors.numpy import load_file, save_file
from torch import nn

from aml_pipeline.tensors.scaling import Scaler

_FILE = "weights.safetensors"


def save_weights(folder: Path, network: nn.Module, scalers: Mapping[str, Scaler]) -> None:
    arrays = {f"network.{name}": t.cpu().numpy() for name, t in network.state_dict().items()}
    for name, scaler in scalers.items():
        arrays |= scaler.to_arrays(name)
    save_file(arrays, folder / _FILE)


def read_weights(folder: Path) -> dict[str, np.ndarray]:
    return load_file(folder / _FILE)


def restore(network: nn.Module, arrays: Mapping[str, np.ndarray]) -> None:
    network.load_state_dict({n: torch.tensor(arrays[f"network.{n}"]) for n in network.state_dict()})
    network.eval()
