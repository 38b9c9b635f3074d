"""A payment's sequence: the latest payments of both its accounts."""

import numpy as np
from numba import njit

from aml_pipeline.cases.ledger import EXTERNAL, Ledger
from aml_pipeline.cases.payments import find_recent_payments
from aml_pipeline.features.sequences.layout import Role, time_gaps
from aml_pipeline.tensors.slices import PADDING, Sequences


def payment_sequences(
    ledger: Ledger, length: int, look_back: int, rows: range | None = None
) -> Sequences:
    """Oldest first and the payment itself last, with places shared between its two accounts.

    `look_back` is in microseconds and inclusive. The tokens are the cases. With `rows`, only
    those consecutive payments get a sequence.
    """
    rows = range(len(ledger)) if rows is None else rows
    indices = np.empty((len(rows), length), np.int32)
    find_recent_payments(ledger, look_back, length - 1, indices[:, :-1], rows.start)
    indices[:, -1] = np.arange(rows.start, rows.stop)
    roles = _roles(indices, np.stack([ledger.sender, ledger.receiver], axis=1))
    gaps = time_gaps(indices, ledger.time[rows.start : rows.stop], ledger.time)
    return Sequences(indices, roles, gaps)


@njit(cache=True)
def _roles(indices: np.ndarray, parties: np.ndarray) -> np.ndarray:
    roles = np.full(indices.shape, Role.NONE.value, np.int8)
    for row in range(len(indices)):
        own = indices[row, -1]
        for place in range(indices.shape[1] - 1):
            token = indices[row, place]
            if token != PADDING:
                roles[row, place] = _role(
                    parties[own, 0], parties[own, 1], parties[token, 0], parties[token, 1]
                )
        roles[row, -1] = Role.OWN.value
    return roles


@njit(cache=True)
def _role(sender: int, receiver: int, token_sender: int, token_receiver: int) -> int:
    if sender != EXTERNAL and token_sender == sender:
        same_pair = receiver != EXTERNAL and token_receiver == receiver
        return Role.SAME_PAIR.value if same_pair else Role.OUT_OF_SENDER.value
    if sender != EXTERNAL and token_receiver == sender:
        reverse_pair = receiver != EXTERNAL and token_sender == receiver
        return Role.REVERSE_PAIR.value if reverse_pair else Role.INTO_SENDER.value
    return Role.INTO_RECEIVER.value if token_receiver == receiver else Role.OUT_OF_RECEIVER.value
