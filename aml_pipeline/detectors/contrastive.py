"""InfoNCE with several positives (GCPAL, equation 8)."""

from torch import Tensor
from torch.nn.functional import normalize

from aml_pipeline.tensors.indexing import widened


def info_nce(anchors: Tensor, candidates: Tensor, positives: Tensor, temperature: float) -> Tensor:
    """The mean over anchors [a, d] against candidates [c, d].

    `positives` [2, pairs] lists (anchor, candidate) once each, with at least one for every anchor.
    """
    anchors, candidates = normalize(widened(anchors)) / temperature, normalize(widened(candidates))
    # Cosines are bounded, so the exponentials cannot overflow and need no running maximum.
    everything = widened(anchors @ candidates.T).exp_().sum(1)
    rows, columns = positives
    pairs = (anchors.index_select(0, rows) * candidates.index_select(0, columns)).sum(1).exp()
    wanted = everything.new_zeros(len(anchors)).index_add(0, rows, pairs)
    return (everything.log() - wanted.log()).mean()
