"""Sparse rows on a device, where batches are cut from them."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor
from torch.nn.functional import pad

from aml_pipeline.tensors.csr import Csr
from aml_pipeline.tensors.indexing import Device, on_device, uniform


@dataclass(frozen=True)
class Graph:
    """A `Csr` as tensors. A GPU is waited for only to learn the size of a result."""

    indptr: Tensor
    indices: Tensor

    @classmethod
    def of(cls, edges: Csr, device: Device = "cpu") -> "Graph":
        return cls(on_device(edges.indptr, device), on_device(edges.indices, device))

    def __len__(self) -> int:
        return len(self.indptr) - 1

    @property
    def device(self) -> torch.device:
        return self.indptr.device

    @cached_property
    def degrees(self) -> Tensor:
        return self.indptr.diff()

    def owners(self) -> Tensor:
        """The row of each entry."""
        return torch.repeat_interleave(self.degrees, output_size=len(self.indices))

    def take(self, rows: Tensor) -> "Graph":
        """The given rows, in that order. Neighbours keep their numbers."""
        starts, counts = self._extents(rows)
        indptr = _running_total(counts)
        total = int(indptr[-1])
        entries = (starts - indptr[:-1]).repeat_interleave(counts, output_size=total)
        entries += torch.arange(total, device=self.device)
        return Graph(indptr, self.indices.index_select(0, entries).long())

    def keep(self, mask: Tensor) -> "Graph":
        """Only the entries where `mask` is true."""
        return Graph(_running_total(mask).index_select(0, self.indptr), self.indices[mask])

    def sample(self, rows: Tensor, count: int, salt: int) -> "Graph":
        """`count` neighbours of each given row, drawn with replacement; none of an empty row."""
        starts, counts = self._extents(rows)
        linked = counts.nonzero()[:, 0]
        keys = rows[linked, None].long() * count + torch.arange(count, device=self.device)
        entries = starts[linked, None] + (uniform(keys, salt).double() * counts[linked, None])
        drawn = self.indices.index_select(0, entries.long().flatten())
        return Graph(_running_total((counts > 0) * count), drawn.long())

    def _extents(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        starts = self.indptr.index_select(0, rows)
        return starts, self.indptr[1:].index_select(0, rows) - starts


def _running_total(counts: Tensor) -> Tensor:
    return pad(counts.cumsum(0), (1, 0))
