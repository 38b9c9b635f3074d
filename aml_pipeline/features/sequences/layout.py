"""What all sequences share: the roles of their tokens, and their time gaps."""

from enum import IntEnum

import numpy as np

from aml_pipeline.settings.clock import HOUR
from aml_pipeline.tensors.slices import PADDING

_ROWS_AT_ONCE = 1 << 14  # bounds the 64-bit temporaries


class Role(IntEnum):
    """How a token relates to its case. Trained models depend on these numbers."""

    NONE = 0  # padding
    OWN = 1
    # In a node's sequence.
    ANCESTOR = 2
    # In a payment's sequence.
    INTO_SENDER = 3
    OUT_OF_SENDER = 4
    INTO_RECEIVER = 5
    OUT_OF_RECEIVER = 6
    SAME_PAIR = 7
    REVERSE_PAIR = 8
    # In an account's sequence.
    INCOMING = 9
    OUTGOING = 10
    TO_ITSELF = 11
    FROM_OUTSIDE = 12
    TO_OUTSIDE = 13


def time_gaps(indices: np.ndarray, case_time: np.ndarray, token_time: np.ndarray) -> np.ndarray:
    """log1p of the hours from each token to its case; 0 for padding."""
    gaps = np.empty(indices.shape, np.float16)
    for start in range(0, len(indices), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        elapsed = (case_time[rows, None] - token_time[indices[rows]]) * (indices[rows] != PADDING)
        gaps[rows] = np.log1p(elapsed / HOUR)
    return gaps
