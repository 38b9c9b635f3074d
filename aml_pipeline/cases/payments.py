"""A ledger's payments as cases."""

import numpy as np
import polars as pl
from numba import njit

from aml_pipeline.cases.ledger import EXTERNAL, Ledger
from aml_pipeline.cases.table import Cases
from aml_pipeline.settings.cases import CaseSettings
from aml_pipeline.settings.clock import microseconds
from aml_pipeline.tensors.csr import Csr
from aml_pipeline.tensors.slices import PADDING

_OUT, _IN = 0, 1
_STREAMS = 4  # out of and into each of two accounts
_NO_PAYMENT = -1


def payment_cases(ledger: Ledger, settings: CaseSettings | None) -> Cases:
    """The ledger's rows, each linked to the latest payments into and out of its two accounts.

    Without `settings` they have no links.
    """
    table = payment_table(ledger)
    if settings is None:
        return Cases(table, Csr(np.zeros(len(ledger) + 1, np.int64), np.zeros(0, np.int32)))
    depth = settings.recent_payments
    recent = np.empty((len(ledger), _STREAMS * depth), np.int32)
    find_recent_payments(ledger, microseconds(settings.look_back), depth, out=recent)
    return Cases(table, Csr(*_close_gaps(recent)))


def payment_table(ledger: Ledger) -> pl.DataFrame:
    """The table of cases. It names only own parties, since no other party is ever alerted."""
    columns = pl.selectors.by_name("id", "time", "sender_code", "receiver_code", require_all=False)
    return ledger.own.payments.select(columns).rename({"id": "case_id"}, strict=False)


@njit(cache=True)
def _close_gaps(recent: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """In place, since this is the largest array of the step."""
    indptr, entries, used = np.zeros(len(recent) + 1, np.int64), recent.reshape(-1), 0
    for row in range(len(recent)):
        for payment in recent[row]:
            if payment != PADDING:
                entries[used] = payment
                used += 1
        indptr[row + 1] = used
    return indptr, entries[:used]


def find_recent_payments(
    ledger: Ledger, look_back: int, depth: int, out: np.ndarray, first: int = 0
) -> None:
    """Fill row i of `out` with other payments of payment `first` + i's accounts.

    A row holds PADDING, then ascending payments.

    They lie from `look_back` before its time to its time, both inclusive. The four streams (out
    of and into the sender and the receiver) take turns to give their next latest payment, for
    `depth` turns or until the row is full, so that a busy stream cannot crowd out a quiet one.

    Every payment of one time looks back from the end of that time, not from its own row. Identical
    rows therefore see the same history, whichever of them the file listed first.
    """
    parties = np.stack([ledger.sender, ledger.receiver], axis=1)
    _find_recent(ledger.time, parties, ledger.account_count, look_back, depth, out, first)


@njit(cache=True)
def _find_recent(
    time: np.ndarray,
    parties: np.ndarray,
    account_count: int,
    look_back: int,
    depth: int,
    out: np.ndarray,
    first: int,
) -> None:
    # Each stream is a linked list, from its account's latest payment through the previous ones.
    latest = np.full((account_count, 2), _NO_PAYMENT, np.int32)
    previous = np.full((len(time), 2), _NO_PAYMENT, np.int32)
    cursors = np.empty(_STREAMS, np.int32)
    oldest = linked = 0
    for row in range(first, first + len(out)):
        while time[oldest] < time[row] - look_back:
            oldest += 1
        while linked < len(time) and time[linked] <= time[row]:
            for direction in (_OUT, _IN):
                account = parties[linked, direction]
                if account != EXTERNAL:
                    previous[linked, direction] = latest[account, direction]
                    latest[account, direction] = linked
            linked += 1
        for stream in range(_STREAMS):
            account = parties[row, stream % 2]
            cursors[stream] = _NO_PAYMENT if account == EXTERNAL else latest[account, stream // 2]
        _take_turns(row, cursors, previous, oldest, depth, out[row - first])


@njit(cache=True, inline="always")
def _take_turns(
    row: int, cursors: np.ndarray, previous: np.ndarray, oldest: int, depth: int, out: np.ndarray
) -> None:
    out[:] = PADDING
    free = len(out)
    for turn in range(depth * _STREAMS):
        if free == 0:
            break
        stream = turn % _STREAMS
        payment, direction = cursors[stream], stream // 2
        if payment == row:
            payment = previous[payment, direction]
        if payment >= oldest:
            cursors[stream] = previous[payment, direction]
            free = _insert(out, free, payment)


@njit(cache=True, inline="always")
def _insert(out: np.ndarray, free: int, payment: int) -> int:
    """Add a payment to the ascending `out[free:]` unless it is there; return the new `free`."""
    place = free
    while place < len(out) and out[place] < payment:
        place += 1
    if place < len(out) and out[place] == payment:
        return free
    for moved in range(free, place):
        out[moved - 1] = out[moved]
    out[place - 1] = payment
    return free - 1
