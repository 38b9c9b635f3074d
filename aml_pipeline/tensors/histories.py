"""Cases' sequences on a device, and how a batch of them is laid out for attention."""

from dataclasses import dataclass

import torch
from torch import Tensor

from aml_pipeline.tensors.indexing import Device, on_device
from aml_pipeline.tensors.slices import PADDING, Sequences


@dataclass(frozen=True)
class Packed:
    """The tokens of a batch of sequences, end to end.

    Sequences of one length attend as one dense group, so no work goes to padding. Where launching
    a kernel costs more than running it, there is one group instead, padded and masked.
    """

    tokens: Tensor  # rows of the token table
    steps_back: Tensor  # from the sequence's latest token
    roles: Tensor
    gaps: Tensor
    groups: list[tuple[int, int]]  # how many sequences, and of what length
    places: Tensor | None = None  # where each case's sequence lies, if they were reordered
    real: Tensor | None = None  # [sequences, length], if padded

    def split(self, values: Tensor) -> list[Tensor]:
        """[tokens, width] as one [sequences, length, width] for each group."""
        pieces = values.split([count * length for count, length in self.groups])
        return [piece.unflatten(0, group) for piece, group in zip(pieces, self.groups, strict=True)]

    def in_case_order(self, values: Tensor) -> Tensor:
        return values if self.places is None else values.index_select(0, self.places)


@dataclass(frozen=True)
class Histories:
    """The last `length` columns of `Sequences`, as tensors."""

    indices: Tensor
    roles: Tensor
    gaps: Tensor

    @classmethod
    def of(cls, sequences: Sequences, length: int, device: Device = "cpu") -> "Histories":
        arrays = (sequences.indices, sequences.roles, sequences.gaps)
        return cls(*(on_device(array[:, -length:], device) for array in arrays))

    def lengths(self, cases: Tensor) -> Tensor:
        return (self.indices.index_select(0, cases) != PADDING).sum(1)

    def packed(self, cases: Tensor) -> Packed:
        """Shortest first, without padding."""
        lengths, order = self.lengths(cases).sort(stable=True)
        width = self.indices.shape[1]
        counts = lengths.new_zeros(width + 1).index_add_(0, lengths, torch.ones_like(lengths))
        groups = [(count, length) for length, count in enumerate(counts.tolist()) if count]
        total = sum(count * length for count, length in groups)
        owners = torch.repeat_interleave(lengths, output_size=total)
        steps_back = lengths.cumsum(0)[owners] - 1 - torch.arange(total, device=cases.device)
        at = (cases[order][owners], width - 1 - steps_back)
        tokens, roles = self.indices[at].long(), self.roles[at].long()
        return Packed(tokens, steps_back, roles, self.gaps[at].float(), groups, order.argsort())

    def padded(self, cases: Tensor) -> Packed:
        """In the cases' order. Padding repeats the latest token, which is sure to exist."""
        indices, width = self.indices[cases], self.indices.shape[1]
        real = indices != PADDING
        return Packed(
            indices.where(real, indices[:, -1:]).flatten().long(),
            torch.arange(width - 1, -1, -1, device=cases.device).repeat(len(cases)),
            self.roles[cases].flatten().long(),
            self.gaps[cases].flatten().float(),
            [(len(cases), width)],
            real=real,
        )
