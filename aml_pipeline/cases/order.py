"""The order of nodes and accounts, in which a position tells nothing but time."""

from hashlib import blake2b

import numpy as np
import polars as pl
from numba import njit

_FEW = 32  # rows, which are sorted by insertion


def shuffled_order(ids: pl.Series) -> np.ndarray:
    """The positions of `ids`, sorted by a hash that is the same in every file and version.

    Sorting by the ids themselves would not do: they are often issued class by class.
    """
    digests = b"".join(blake2b(text.encode(), digest_size=8).digest() for text in ids)
    keys = pl.DataFrame({"hash": np.frombuffer(digests, "<u8"), "id": ids})
    return keys.select(pl.arg_sort_by("hash", "id")).to_series().to_numpy()


def in_order(payments: pl.DataFrame) -> pl.DataFrame:
    """By time, tie and id, in one chunk. Payments that are so already are not copied."""
    time, tie = payments["time"].to_numpy(), payments["tie"].to_numpy()
    order = np.argsort(time, kind="stable")  # quick for a ledger, which is mostly in order
    _sort_ties(order, time, tie)
    # Only rows that are otherwise identical need their ids compared, which is slow.
    twins = _twins(order, time, tie)
    if len(twins):
        found = payments.select("time", "tie", "id")[order[twins]].with_columns(row=order[twins])
        order[twins] = found.sort("time", "tie", "id", maintain_order=True)["row"].to_numpy()
    if (order[1:] > order[:-1]).all():
        return payments.rechunk()
    rows = pl.Series(order, dtype=pl.UInt32)
    return pl.DataFrame([column.rechunk().gather(rows) for column in payments])


@njit(cache=True)
def _sort_ties(order: np.ndarray, time: np.ndarray, tie: np.ndarray) -> None:
    start = 0
    for stop in range(1, len(order) + 1):
        if stop < len(order) and time[order[stop]] == time[order[start]]:
            continue
        rows, start = order[start:stop], stop
        if len(rows) > _FEW:
            rows[:] = rows[np.argsort(tie[rows], kind="mergesort")]
            continue
        for last in range(1, len(rows)):
            row, place = rows[last], last
            while place and tie[rows[place - 1]] > tie[row]:
                rows[place] = rows[place - 1]
                place -= 1
            rows[place] = row


@njit(cache=True)
def _twins(order: np.ndarray, time: np.ndarray, tie: np.ndarray) -> np.ndarray:
    """The places in `order` of the rows that share their time and tie with another."""
    is_twin = np.zeros(len(order), np.bool_)
    for place in range(1, len(order)):
        row, before = order[place], order[place - 1]
        if tie[row] == tie[before] and time[row] == time[before]:
            is_twin[place - 1] = is_twin[place] = True
    return np.flatnonzero(is_twin)
