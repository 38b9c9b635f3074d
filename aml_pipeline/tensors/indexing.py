"""Index arithmetic that runs alike on every device, at a cost that follows the batch."""

import warnings
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

Device = str | torch.device
Cases = np.ndarray | Tensor

# A table over all cases beats sorting once a set holds one case in so many.
_DENSE_FROM = 32
_MULTIPLIERS = (0xBF58476D1CE4E5B9 - 2**64, 0x94D049BB133111EB - 2**64)  # SplitMix64's, signed


def on_device(values: np.ndarray | Tensor, device: Device) -> Tensor:
    """On a CPU the result shares the array's memory, so it must not be written to."""
    if isinstance(values, np.ndarray):
        forwards = values if min(values.strides, default=0) >= 0 else values.copy()
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "The given NumPy array is not writable")
            values = torch.from_numpy(forwards)
    return values.to(device)


def is_accelerator(device: Device) -> bool:
    return str(device) != "cpu"


def widened(values: Tensor) -> Tensor:
    """Half precision as single; other types as they are."""
    return values.float() if values.dtype in (torch.float16, torch.bfloat16) else values


def distinct(cases: Tensor, case_count: int) -> Tensor:
    """In ascending order."""
    if len(cases) * _DENSE_FROM < case_count:
        return cases.unique().long()
    seen = cases.new_zeros(case_count, dtype=torch.bool)
    return seen.index_fill_(0, cases.long(), True).nonzero()[:, 0]


def locator(cases: Tensor, case_count: int) -> Callable[[Tensor], Tensor]:
    """Maps members of `cases` to their positions in it."""
    if len(cases) * _DENSE_FROM < case_count:
        ascending, order = cases.sort()
        return lambda wanted: order.index_select(0, torch.searchsorted(ascending, wanted))
    positions = cases.new_empty(case_count, dtype=torch.int32)
    positions[cases] = torch.arange(len(cases), dtype=torch.int32, device=cases.device)
    return lambda wanted: positions.index_select(0, wanted)


def uniform(keys: Tensor, salt: int) -> Tensor:
    """A number in [0, 1) for each int64 key. Unlike a generator, a hash agrees across devices."""
    mixed = keys ^ (salt * 0x9E3779B97F4A7C15 % 2**63)
    for multiplier in _MULTIPLIERS:
        mixed = (mixed ^ (mixed >> 31)) * multiplier
    return ((mixed >> 40) + 2**23) / 2**24
