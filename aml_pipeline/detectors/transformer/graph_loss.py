"""The graph term, which draws the embeddings of linked cases together."""

import torch
from torch import Tensor
from torch.nn.functional import normalize

from aml_pipeline.detectors.contrastive import info_nce
from aml_pipeline.tensors.blocks import GraphBlock

_TEMPERATURE = 0.5


def smoothing_loss(block: GraphBlock) -> Tensor:
    """The mean squared distance along edges. Unit length stops shrinking from lowering it."""
    ends = (block.targets[block.neighbours.owners()], block.neighbours.indices)
    here, there = (normalize(block.inputs.get(end)) for end in ends)
    return (here - there).square().sum() / max(len(here), 1)


def contrastive_loss(block: GraphBlock) -> Tensor:
    """InfoNCE in which a case's neighbours are positive and the others' neighbours negative."""
    if not len(block.neighbours.indices):
        return block.inputs.table.new_zeros(())
    linked, anchors = block.neighbours.owners().unique(return_inverse=True)
    candidates, columns = block.neighbours.indices.unique(return_inverse=True)
    pairs = (anchors * len(candidates) + columns).unique()
    positives = torch.stack([pairs // len(candidates), pairs % len(candidates)])
    anchor_rows = block.inputs.get(block.targets[linked])
    return info_nce(anchor_rows, block.inputs.get(candidates), positives, _TEMPERATURE)


GRAPH_LOSSES = {"smoothing": smoothing_loss, "contrastive": contrastive_loss}
