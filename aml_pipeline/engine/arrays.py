"""Arrays in safetensors files, mapped rather than read, since features run to gigabytes.

The library's own NumPy functions would copy each array, and cannot write one piece by piece.
"""

import fcntl
import json
import math
import mmap
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from aml_pipeline.tensors.csr import Csr

_TYPES = {"F64": "<f8", "F32": "<f4", "F16": "<f2", "I64": "<i8", "I32": "<i4", "I8": "i1"}
_TYPE_NAMES = {np.dtype(code): name for name, code in _TYPES.items()}
_PAGE = 4096
_MOST_RESIDENT = 2**27  # bytes of a file that one gather keeps in memory


def create_arrays(path: Path, like: Mapping[str, np.ndarray], rows: int | None = None) -> None:
    """A file with room for arrays like these, or for `rows` rows of each."""
    header, end = {}, 0
    for name, array in sorted(like.items(), key=lambda item: -item[1].itemsize):  # keeps alignment
        shape = [len(array) if rows is None else rows, *array.shape[1:]]
        start, end = end, end + math.prod(shape) * array.itemsize
        dtype = _TYPE_NAMES[array.dtype]
        header[name] = {"dtype": dtype, "shape": shape, "data_offsets": [start, end]}
    text = json.dumps(header).encode()
    text += b" " * (-(8 + len(text)) % _PAGE)
    with path.open("wb") as file:
        file.write(len(text).to_bytes(8, "little") + text)
        file.truncate(file.tell() + end)


def write_rows(path: Path, arrays: Mapping[str, np.ndarray], first: int) -> None:
    """Into a created file, from row `first` on. Processes may write other rows meanwhile."""
    header, body = _read_header(path)
    with path.open("r+b") as file:
        # A network file system writes whole pages back, which would undo a neighbour's rows.
        fcntl.flock(file, fcntl.LOCK_EX)
        for name, array in arrays.items():
            row_bytes = math.prod(array.shape[1:]) * array.itemsize
            file.seek(body + header[name]["data_offsets"][0] + first * row_bytes)
            file.write(np.ascontiguousarray(array).reshape(-1).data)


def write_arrays(path: Path, arrays: Mapping[str, np.ndarray]) -> None:
    create_arrays(path, arrays)
    write_rows(path, arrays, 0)


def map_arrays(path: Path) -> dict[str, np.ndarray]:
    """Read-only views."""
    header, start = _read_header(path)
    with path.open("rb") as file:
        body = np.frombuffer(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ), "u1")[start:]
    return {
        name: body[slice(*info["data_offsets"])].view(_TYPES[info["dtype"]]).reshape(info["shape"])
        for name, info in header.items()
    }


def _read_header(path: Path) -> tuple[dict[str, Any], int]:
    with path.open("rb") as file:
        length = int.from_bytes(file.read(8), "little")
        return json.loads(file.read(length)), 8 + length


def map_table(path: Path, name: str) -> np.ndarray:
    """One array, whose rows can be gathered without the file coming to stay in memory."""
    table = map_arrays(path)[name]
    return table.view(_Releasing) if table.nbytes > 4 * _MOST_RESIDENT else table


class _Releasing(np.ndarray):
    """A mapped page counts as the process's memory from its first use, until it is released."""

    def __getitem__(self, index: Any) -> Any:
        pages = _pages_under(self)
        if pages is None or not _names_rows(index) or self.ndim != 2:
            return super().__getitem__(index)
        table, stretch = np.asarray(self), index // max(_MOST_RESIDENT // self.strides[0], 1)
        if stretch.min() == stretch.max():
            gathered = table[index]
            pages.madvise(mmap.MADV_DONTNEED)
            return gathered
        gathered = np.empty((len(index), self.shape[1]), self.dtype)
        order = np.argsort(stretch, kind="stable")
        for places in np.split(order, np.flatnonzero(np.diff(stretch[order])) + 1):
            gathered[places] = self[index[places]]
        return gathered

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar else array


def _names_rows(index: Any) -> bool:
    is_array = isinstance(index, np.ndarray)
    return is_array and index.ndim == 1 and index.dtype.kind in "iu" and len(index) > 0


def _pages_under(array: Any) -> mmap.mmap | None:
    while isinstance(array, np.ndarray):
        array = array.base
    return array.obj if isinstance(getattr(array, "obj", None), mmap.mmap) else None


def write_graph(path: Path, graph: Csr) -> None:
    write_arrays(path, {"indptr": graph.indptr, "indices": graph.indices})


def map_graph(path: Path) -> Csr:
    return Csr(**map_arrays(path))
