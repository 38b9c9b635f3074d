"""Chooses the device for a neural step."""

import socket

from aml_pipeline.errors import PlacementError


def resolve_device(requested: str) -> str:
    if requested == "cpu":
        return requested
    import torch

    count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    if requested == "auto":
        return "cuda" if count else "cpu"
    if (torch.device(requested).index or 0) >= count:
        raise PlacementError(
            f"This step asks for {requested}, but {socket.gethostname()} has {count} CUDA devices. "
            "Set compute.device to cpu, or install a CUDA build of torch."
        )
    return requested
