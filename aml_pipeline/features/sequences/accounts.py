"""An account's sequence: its latest payments in the period."""

import numpy as np
from numba import njit

from aml_pipeline.cases.accounts import party_rows
from aml_pipeline.cases.ledger import EXTERNAL, Ledger
from aml_pipeline.cases.table import Cases
from aml_pipeline.features.sequences.layout import Role, time_gaps
from aml_pipeline.tensors.slices import PADDING, Sequences


def account_sequences(ledger: Ledger, cases: Cases, length: int) -> Sequences:
    """Ledger rows, oldest first. The caller attaches a token table with a row for each payment."""
    indices, roles = _latest_payments(party_rows(ledger, cases.table), len(cases.table), length)
    gaps = time_gaps(indices, cases.table["time"].to_numpy(), ledger.time)
    return Sequences(indices, roles, gaps)


@njit(cache=True)
def _latest_payments(parties: np.ndarray, size: int, length: int) -> tuple[np.ndarray, np.ndarray]:
    indices = np.full((size, length), PADDING, np.int32)
    roles = np.full((size, length), Role.NONE.value, np.int8)
    free = np.full(size, length, np.int32)
    for payment in range(len(parties) - 1, -1, -1):
        sender, receiver = parties[payment, 0], parties[payment, 1]
        for case in (sender, receiver):
            if case != EXTERNAL and free[case] > 0:
                free[case] -= 1
                indices[case, free[case]] = payment
                roles[case, free[case]] = _role(case, sender, receiver)
            if sender == receiver:
                break
    return indices, roles


@njit(cache=True)
def _role(case: int, sender: int, receiver: int) -> int:
    if sender == receiver:
        return Role.TO_ITSELF.value
    if case == sender:
        return Role.TO_OUTSIDE.value if receiver == EXTERNAL else Role.OUTGOING.value
    return Role.FROM_OUTSIDE.value if sender == EXTERNAL else Role.INCOMING.value
