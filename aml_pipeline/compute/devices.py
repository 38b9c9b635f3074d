"""Chooses the device for a neural step."""

from aml_pipeline.errors import UserError


def resolve_device(requested: str) -> str:
    if requested == "cpu":
        return requested
    import torch

    count = torch.cuda.device_count() if torch.cuda.is_available() else 0
    if requested == "auto":
        return "cuda" if count else "cpu"
    if (torch.device(requested).index or 0) >= count:
        raise UserError(
            f"compute.device is {requested}, but this machine has {count} CUDA devices. "
            "Set it to cpu or auto, or install a CUDA build of torch."
        )
    return requested
