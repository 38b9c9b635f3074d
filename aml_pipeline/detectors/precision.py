"""Chooses the precision of training. Scoring is always in float32, so that machines agree."""

import torch

from aml_pipeline.settings.detectors import Precision


def training_precision(precision: Precision, device: str) -> torch.autocast:
    """The context for a forward pass. The weights stay in float32."""
    lowered = has_bfloat16(device) if precision == "auto" else precision == "bfloat16"
    return torch.autocast(torch.device(device).type, torch.bfloat16, enabled=lowered)


def has_bfloat16(device: str) -> bool:
    """In hardware. Emulated, it is slower than float32."""
    if torch.device(device).type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    capabilities = torch.cpu.get_capabilities()
    return any(capabilities.get(name) for name in ("avx512_bf16", "amx_bf16"))
