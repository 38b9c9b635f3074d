"""The shapes that a link is part of: cycles, scatter-gather and their like.

The search follows each account's latest `max_links` links and goes two steps from either end, so
its work for one link is bounded however large the accounts are. Numba's cache does not notice
changes in `links.py`: after one, touch this file too.
"""

from typing import Any

import numpy as np
from numba import njit

from aml_pipeline.features.ledger.links import (
    EXPIRED,
    IN,
    OTHER,
    OUT,
    REPEAT,
    START,
    STOP,
    Links,
    admit,
    expire,
)
from aml_pipeline.features.ledger.prefetch import prefetch

# The four circles of accounts around a link, none of which holds the link's own two accounts.
SENDERS_PAYEES, SENDERS_PAYERS, RECEIVERS_PAYEES, RECEIVERS_PAYERS = range(4)
_TWO_STEPS_BACK = 4  # a fifth mark, for those who paid the sender's payers

# Name and words, in the order of `_measure`.
SHAPES = {
    "shortest_cycle": "accounts in the shortest cycle",
    "cycles_of_3": "cycles of 3 accounts",
    "cycles_of_4": "cycles of 4 accounts",
    "detours": "go-betweens that also lead from sender to receiver",
    "shared_payers": "accounts that paid both sender and receiver",
    "shared_payees": "accounts that both sender and receiver paid",
    "scatter_width": "other routes of a scatter-gather that starts at the sender",
    "gather_width": "other routes of a scatter-gather that ends at the receiver",
    "bipartite_routes": "links from the receiver's other payers to the sender's other payees",
    "sibling_fan_in": "links into the busiest of the sender's other payees",
    "upstream_fan_out": "links out of the busiest of the sender's payers",
    "downstream_fan_in": "links into the busiest of the receiver's payees",
    "sibling_fan_out": "links out of the busiest of the receiver's other payers",
}
_SHAPE_COUNT = len(SHAPES)
# Without Numba's reference counts, which every call and every view would change under a lock.
_UNCOUNTED: dict[str, Any] = {"_nrt": False, "cache": True}
_inner = njit(forceinline=True, **_UNCOUNTED)


def count_shapes(
    links: Links,
    senders: np.ndarray,
    receivers: np.ndarray,
    times: np.ndarray,
    length: int,
    hindsight: int,
    max_links: int,
) -> np.ndarray:
    """[SHAPES, questions], among links later than time - length and up to time + hindsight.

    Times must ascend. The sweep uses `links` up.
    """
    counts = np.full((_SHAPE_COUNT, len(times)), np.nan, np.float32)
    circles, sizes = np.empty((4, max_links), np.uint32), np.zeros(4, np.uint32)
    marks = np.zeros(len(links.cursors) // 2, np.uint8)  # a bit for each circle
    _sweep(links, senders, receivers, times, length, hindsight, circles, sizes, marks, counts)
    return counts


@njit(nogil=True, **_UNCOUNTED)
def _sweep(
    links: Links,
    senders: np.ndarray,
    receivers: np.ndarray,
    times: np.ndarray,
    length: int,
    hindsight: int,
    circles: np.ndarray,
    sizes: np.ndarray,
    marks: np.ndarray,
    counts: np.ndarray,
) -> None:
    cursors, entries = links.cursors, links.entries
    admitted = expired = 0
    for question in range(len(times)):
        if question == 0 or times[question] != times[question - 1]:
            admitted = admit(links, admitted, times[question] + hindsight)
            expired = expire(links, expired, times[question] - length)
        sender, receiver = senders[question], receivers[question]
        returned = _draw_circles(cursors, entries, sender, receiver, circles, sizes, marks)
        _prefetch_lists(cursors, entries, circles, sizes)
        _prefetch_questions(cursors, entries, senders, receivers, question)
        _measure(cursors, entries, circles, sizes, marks, counts[:, question])
        if returned:
            counts[0, question] = 2
        elif counts[1, question] or counts[2, question]:
            counts[0, question] = 3 if counts[1, question] else 4
        elif _has_cycle_of_5(cursors, entries, sender, receiver, circles, sizes, marks):
            counts[0, question] = 5
        for circle in range(4):
            for member in range(sizes[circle]):
                marks[circles[circle, member]] = 0


@_inner
def _prefetch_lists(
    cursors: np.ndarray, entries: np.ndarray, circles: np.ndarray, sizes: np.ndarray
) -> None:
    """In a large bank each list is a cache miss. Asked for together, the misses overlap."""
    for circle in range(4):
        for member in range(sizes[circle]):
            account = circles[circle, member]
            if circle != SENDERS_PAYEES:
                _prefetch_list(cursors, entries, 2 * account + OUT)
            if SENDERS_PAYERS <= circle <= RECEIVERS_PAYEES:
                _prefetch_list(cursors, entries, 2 * account + IN)


@_inner
def _prefetch_list(cursors: np.ndarray, entries: np.ndarray, owner: int) -> None:
    prefetch(entries, cursors[owner, START], 0)
    prefetch(entries, cursors[owner, STOP] - 1, 0)


@_inner
def _prefetch_questions(
    cursors: np.ndarray,
    entries: np.ndarray,
    senders: np.ndarray,
    receivers: np.ndarray,
    question: int,
) -> None:
    if question + 2 < len(senders):
        for account in (senders[question + 2], receivers[question + 2]):
            prefetch(cursors, 2 * account, 0)
        for account in (senders[question + 1], receivers[question + 1]):
            _prefetch_list(cursors, entries, 2 * account + OUT)
            _prefetch_list(cursors, entries, 2 * account + IN)


@_inner
def _draw_circles(
    cursors: np.ndarray,
    entries: np.ndarray,
    sender: int,
    receiver: int,
    circles: np.ndarray,
    sizes: np.ndarray,
    marks: np.ndarray,
) -> bool:
    """Fill and mark the circles. Returns whether the receiver has paid the sender."""
    returned = False
    for circle in range(4):
        owner = 2 * (sender if circle < RECEIVERS_PAYEES else receiver) + circle % 2
        size, stop = 0, cursors[owner, STOP]
        for entry in range(cursors[owner, START], stop):
            other = entries[entry, OTHER]
            if other in (sender, receiver):
                returned |= SENDERS_PAYERS <= circle <= RECEIVERS_PAYEES
                continue
            # A repeat is overwritten, since a branch on it could not be foreseen.
            circles[circle, size] = other
            size += entries[entry, REPEAT] >= stop
            marks[other] |= 1 << circle
            prefetch(cursors, 2 * other, 0)
        sizes[circle] = size
    return returned


@_inner
def _measure(
    cursors: np.ndarray,
    entries: np.ndarray,
    circles: np.ndarray,
    sizes: np.ndarray,
    marks: np.ndarray,
    counts: np.ndarray,
) -> None:
    siblings = circles[SENDERS_PAYEES, : sizes[SENDERS_PAYEES]]
    upstream = circles[SENDERS_PAYERS, : sizes[SENDERS_PAYERS]]
    downstream = circles[RECEIVERS_PAYEES, : sizes[RECEIVERS_PAYEES]]
    co_payers = circles[RECEIVERS_PAYERS, : sizes[RECEIVERS_PAYERS]]
    counts[1] = _members(downstream, marks, SENDERS_PAYERS)
    counts[3] = _members(siblings, marks, RECEIVERS_PAYERS)
    counts[4] = _members(upstream, marks, RECEIVERS_PAYERS)
    counts[5] = _members(downstream, marks, SENDERS_PAYEES)
    counts[2] = counts[6] = counts[7] = counts[8] = 0
    # No route reaches an empty circle, and most circles are empty.
    if len(upstream):
        counts[2] = _routes(cursors, entries, downstream, OUT, marks, SENDERS_PAYERS)[0]
    if len(co_payers):
        counts[7] = _routes(cursors, entries, upstream, OUT, marks, RECEIVERS_PAYERS)[1]
    if len(siblings):
        counts[6] = _routes(cursors, entries, downstream, IN, marks, SENDERS_PAYEES)[1]
        counts[8] = _routes(cursors, entries, co_payers, OUT, marks, SENDERS_PAYEES)[0]
    counts[9] = _busiest(cursors, siblings, IN)
    counts[10] = _busiest(cursors, upstream, OUT)
    counts[11] = _busiest(cursors, downstream, IN)
    counts[12] = _busiest(cursors, co_payers, OUT)


@_inner
def _members(accounts: np.ndarray, marks: np.ndarray, circle: int) -> int:
    count = 0
    for account in accounts:
        count += (marks[account] >> circle) & 1
    return count


@_inner
def _routes(
    cursors: np.ndarray,
    entries: np.ndarray,
    accounts: np.ndarray,
    way: int,
    marks: np.ndarray,
    circle: int,
) -> tuple[int, int]:
    """The links between `accounts` and a circle: in all, and the most that one account has."""
    total = most = 0
    for account in accounts:
        count, stop = 0, cursors[2 * account + way, STOP]
        for entry in range(cursors[2 * account + way, START], stop):
            count += (marks[entries[entry, OTHER]] >> circle) & (entries[entry, REPEAT] >= stop)
        total, most = total + count, max(most, count)
    return total, most


@_inner
def _busiest(cursors: np.ndarray, accounts: np.ndarray, way: int) -> int:
    most = 0
    for account in accounts:
        most = max(most, cursors[2 * account + way, STOP] - cursors[2 * account + way, EXPIRED])
    return most


@_inner
def _has_cycle_of_5(
    cursors: np.ndarray,
    entries: np.ndarray,
    sender: int,
    receiver: int,
    circles: np.ndarray,
    sizes: np.ndarray,
    marks: np.ndarray,
) -> bool:
    """Two steps on from the receiver meet two steps back from the sender."""
    upstream = circles[SENDERS_PAYERS, : sizes[SENDERS_PAYERS]]
    downstream = circles[RECEIVERS_PAYEES, : sizes[RECEIVERS_PAYEES]]
    if not len(upstream) or not len(downstream):
        return False
    _mark_payers(cursors, entries, upstream, marks, 1)
    marks[sender] = marks[receiver] = 0
    routes = _routes(cursors, entries, downstream, OUT, marks, _TWO_STEPS_BACK)[0]
    _mark_payers(cursors, entries, upstream, marks, 0)
    return routes > 0


@_inner
def _mark_payers(
    cursors: np.ndarray, entries: np.ndarray, accounts: np.ndarray, marks: np.ndarray, mark: int
) -> None:
    for account in accounts:
        for entry in range(cursors[2 * account + IN, START], cursors[2 * account + IN, STOP]):
            payer = entries[entry, OTHER]
            marks[payer] = (marks[payer] & ~(1 << _TWO_STEPS_BACK)) | (mark << _TWO_STEPS_BACK)
