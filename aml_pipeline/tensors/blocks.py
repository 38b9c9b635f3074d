"""One layer's share of a batch: its targets, their neighbours, and the rows that they read."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from aml_pipeline.tensors.graphs import Graph
from aml_pipeline.tensors.indexing import Cases, Device, locator, on_device, widened
from aml_pipeline.tensors.scaling import Scaler

# A hub's sum would overflow half precision, so it is taken of shrunken rows.
_HEADROOM = 256


@dataclass(frozen=True)
class Rows:
    """Vectors that are looked up by case, without gathering more than a batch needs."""

    table: Tensor
    locate: Callable[[Tensor], Tensor] = lambda cases: cases  # the table's row for each case
    present: Callable[[Tensor], Tensor] | None = None  # the others read as zeros

    @classmethod
    def of(cls, table: Tensor, cases: Cases, case_count: int) -> "Rows":
        """`table` holds one row for each of `cases`."""
        return cls(table, locator(on_device(cases, table.device).long(), case_count))

    @classmethod
    def scaled(cls, scaler: Scaler, table: np.ndarray, cases: Cases, device: Device) -> "Rows":
        """Only the given cases of a raw table are read, scaled and moved to the device."""
        rows = cases.cpu().numpy() if isinstance(cases, Tensor) else cases
        return cls.of(on_device(scaler.transform_rows(table, rows), device), cases, len(table))

    def get(self, cases: Cases) -> Tensor:
        cases = on_device(cases, self.table.device)
        rows = widened(self.table.index_select(0, self.locate(cases)))
        return rows.mul_(self.present(cases)[:, None]) if self.present else rows

    def sum(self, groups: Graph, weights: Tensor | None = None) -> Tensor:
        """The sum over each group of cases, weighted entry by entry."""
        shrink = weights is None and self.table.dtype == torch.float16
        if shrink:
            weights = self.table.new_full(groups.indices.shape, 1 / _HEADROOM)
        if self.present:
            present = self.present(groups.indices)
            weights = present if weights is None else weights * present
        sums = embedding_bag(
            self.locate(groups.indices).long(),
            self.table,
            groups.indptr[:-1],
            mode="sum",
            per_sample_weights=None if weights is None else weights.to(self.table.dtype),
        )
        return sums.float().mul_(_HEADROOM) if shrink else widened(sums)


@dataclass(frozen=True)
class GraphBlock:
    inputs: Rows
    targets: Tensor
    neighbours: Graph  # a row for each target

    def own(self) -> Tensor:
        return self.inputs.get(self.targets)

    def neighbour_sum(self, weights: Tensor | None = None) -> Tensor:
        return self.inputs.sum(self.neighbours, weights)

    def neighbour_mean(self) -> Tensor:
        return self.neighbour_sum() / self.neighbours.degrees.clamp(min=1)[:, None]
