"""One layer's share of a batch: its targets, their neighbours, and the rows that they read."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from aml_pipeline.batches.csr import Csr


@dataclass(frozen=True)
class Rows:
    """Vectors that are looked up by case, without gathering more than a batch needs."""

    table: Tensor
    position: np.ndarray | None = None  # the table's row for each case, where they differ
    present: Callable[[np.ndarray], np.ndarray] | None = None  # the others read as zeros

    @classmethod
    def of(cls, table: Tensor, cases: np.ndarray, case_count: int) -> "Rows":
        """`table` holds one row for each of `cases`."""
        position = np.empty(case_count, np.int64)
        position[cases] = np.arange(len(cases))
        return cls(table, position)

    def tensor(self, array: np.ndarray) -> Tensor:
        """An array on the table's device."""
        return torch.tensor(array, device=self.table.device)

    def get(self, cases: np.ndarray) -> Tensor:
        rows = _widened(self.table.index_select(0, self._locate(cases)))
        return rows * self.tensor(self.present(cases))[:, None] if self.present else rows

    def sum(self, groups: Csr, weights: np.ndarray | None = None) -> Tensor:
        """The sum over each group of cases, weighted entry by entry."""
        if self.present:
            present = self.present(groups.indices)
            groups, weights = groups.keep(present), None if weights is None else weights[present]
        scale = None if weights is None else self.tensor(weights).to(self.table.dtype)
        starts = self.tensor(groups.indptr[:-1])
        return _widened(
            embedding_bag(
                self._locate(groups.indices),
                self.table,
                starts,
                mode="sum",
                per_sample_weights=scale,
            )
        )

    def _locate(self, cases: np.ndarray) -> Tensor:
        return self.tensor(cases if self.position is None else self.position[cases]).long()


def _widened(values: Tensor) -> Tensor:
    return values.float() if values.dtype == torch.float16 else values


@dataclass(frozen=True)
class Block:
    inputs: Rows
    targets: np.ndarray
    neighbours: Csr  # a row for each target

    def own(self) -> Tensor:
        return self.inputs.get(self.targets)

    def neighbour_sum(self, weights: np.ndarray | None = None) -> Tensor:
        return self.inputs.sum(self.neighbours, weights)

    def neighbour_mean(self) -> Tensor:
        counts = self.inputs.tensor(np.maximum(self.neighbours.degrees, 1))
        return self.neighbour_sum() / counts[:, None]
