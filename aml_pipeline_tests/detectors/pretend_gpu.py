"""A second device on a machine that has one, to catch what would fail or stall on a GPU."""

from collections import Counter

import numpy as np
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

PRETEND_GPU = "cpu:1"

_MAY_MIX = {"copy_", "__set__", "_has_compatible_shallow_copy_type"}
_READ_ON_HOST = {"item", "tolist", "__int__", "__float__", "__bool__", "__index__"}
_SIZED_BY_DATA = {"nonzero", "unique", "masked_select", "bincount", "isin"}


def _is_there(tensor):
    return getattr(tensor.untyped_storage(), "on_pretend_gpu", False)


def _put_there(result):
    for tensor in tree_leaves(result):
        if isinstance(tensor, Tensor):
            tensor.untyped_storage().on_pretend_gpu = True
    return result


class PretendGpu(TorchFunctionMode):
    """Follows which memory is on PRETEND_GPU, and refuses an operation that mixes devices.

    It is stricter than CUDA, which lets an index on the host pass by copying it.
    """

    def __init__(self):
        super().__init__()
        self.counts = Counter()  # of "copies" between the devices, and of "waits" for a number

    def __torch_function__(self, function, types, args=(), kwargs=None):
        name, kwargs = function.__name__, kwargs or {}
        leaves = tree_leaves((args, kwargs))
        tensors = [leaf for leaf in leaves if isinstance(leaf, Tensor)]
        there = any(map(_is_there, tensors))
        if name == "__get__" and function.__self__ is Tensor.device and there:
            return torch.device(PRETEND_GPU)
        named = {str(leaf) for leaf in leaves if isinstance(leaf, str | torch.device)}
        goes_there = PRETEND_GPU in named or (there and "cpu" not in named and name != "cpu")
        if name in ("to", "cpu"):
            result = function(*args, **kwargs)
            # Gradient clipping learns the device from C++, and moves its factor "to the CPU".
            goes_there |= there and name == "to" and not result.dim()
            if goes_there != _is_there(args[0]):
                self.counts["copies"] += 1
                result = result.clone()
            return _put_there(result) if goes_there else result
        if there and name not in _MAY_MIX:
            self._check(name, leaves, tensors, kwargs)
        self.counts["copies"] += goes_there and name in ("tensor", "as_tensor", "new_tensor")
        result = function(*args, **kwargs)
        return _put_there(result) if goes_there and name not in _MAY_MIX else result

    def _check(self, name, leaves, tensors, kwargs):
        on_host = [tensor for tensor in tensors if tensor.dim() and not _is_there(tensor)]
        arrays = [leaf for leaf in leaves if isinstance(leaf, np.ndarray)]
        if on_host or arrays or name in ("numpy", "__array__"):
            raise RuntimeError(f"{name} mixes the host with the device")
        masked = name == "__getitem__" and any(t.dtype == torch.bool for t in tensors[1:])
        unsized = name == "repeat_interleave" and "output_size" not in kwargs
        self.counts["waits"] += masked or unsized or name in _READ_ON_HOST | _SIZED_BY_DATA
