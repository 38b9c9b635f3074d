"""Arrays in safetensors files, mapped rather than read, since features run to gigabytes."""

import json
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

from aml_pipeline.batches.csr import Csr

_TYPES = {"F64": "<f8", "F32": "<f4", "F16": "<f2", "I64": "<i8", "I32": "<i4", "I8": "i1"}


def write_arrays(path: Path, arrays: Mapping[str, np.ndarray]) -> None:
    save_file({name: np.ascontiguousarray(array) for name, array in arrays.items()}, path)


def map_arrays(path: Path) -> dict[str, np.ndarray]:
    """Read-only views. The library's own NumPy loader would copy each array."""
    content = np.asarray(np.memmap(path, mode="r"))
    start = 8 + int.from_bytes(content[:8].tobytes(), "little")
    header, body = json.loads(content[8:start].tobytes()), content[start:]
    return {
        name: body[slice(*info["data_offsets"])].view(_TYPES[info["dtype"]]).reshape(info["shape"])
        for name, info in header.items()
    }


def write_graph(path: Path, graph: Csr) -> None:
    write_arrays(path, {"indptr": graph.indptr, "indices": graph.indices})


def map_graph(path: Path) -> Csr:
    return Csr(**map_arrays(path))
