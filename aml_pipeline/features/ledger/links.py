"""Who has lately paid whom, as lists of bounded length that a sweep through time keeps current."""

from typing import NamedTuple

import numpy as np
from numba import njit

from aml_pipeline.cases.ledger import Ledger
from aml_pipeline.features.ledger.timeline import Timeline

OUT, IN = 0, 1
START, STOP, EXPIRED = 0, 1, 2
OTHER, REPEAT = 0, 1


class Links(NamedTuple):
    """A link is a sender, a receiver and a time. List 2a + OUT holds account a's receivers."""

    times: np.ndarray  # [links], ascending
    lists: np.ndarray  # [links, 2]: the two lists that each link joins
    places: np.ndarray  # [links, 2]: its entries in them
    floors: np.ndarray  # [links, 2]: the oldest entries that they keep once it has joined
    entries: np.ndarray  # [2 * links, 2]: OTHER account, and the entry that will REPEAT it
    cursors: np.ndarray  # [lists, 3]: current entries from START to STOP; EXPIRED ones end here


def build_links(ledger: Ledger, rows: np.ndarray, max_links: int) -> Links:
    """From ascending rows that hold no link twice. Every list starts empty."""
    ends = np.stack([ledger.sender[rows], ledger.receiver[rows]], axis=1)
    lists = 2 * ends + np.array([OUT, IN], np.int32)
    timeline = Timeline.of(lists.ravel(), np.arange(lists.size))
    places = np.empty(lists.size, np.int32)
    places[timeline.rows] = np.arange(lists.size, dtype=np.int32)
    times = ledger.time[rows]
    floors = _floors(timeline.gaps(times.repeat(2)), max_links)[places]
    sizes = np.bincount(lists.ravel(), minlength=2 * ledger.account_count)
    cursors = (np.cumsum(sizes) - sizes).astype(np.uint32).repeat(3).reshape(-1, 3)
    entries = np.empty((lists.size, 2), np.uint32)
    entries[:, OTHER] = ends.ravel()[timeline.rows ^ 1]
    _mark_repeats(entries, ledger.account_count)
    return Links(times, lists, places.reshape(-1, 2), floors.reshape(-1, 2), entries, cursors)


def _floors(gaps: np.ndarray, max_links: int) -> np.ndarray:
    """A full list drops whole timestamps, since a cut within one would depend on names or order."""
    begins = gaps > 0
    timestamp_stops = np.flatnonzero(begins)[np.cumsum(begins[:-1], dtype=np.int32)]
    floors = np.zeros(len(timestamp_stops), np.int32)
    floors[max_links:] = timestamp_stops[:-max_links]
    return floors


@njit(cache=True)
def _mark_repeats(entries: np.ndarray, account_count: int) -> None:
    # A repeat in a later list lies beyond this list's STOP, so lists need no separating.
    next_entry = np.full(account_count, len(entries), np.int32)
    for entry in range(len(entries) - 1, -1, -1):
        entries[entry, REPEAT] = next_entry[entries[entry, OTHER]]
        next_entry[entries[entry, OTHER]] = entry


@njit(cache=True, inline="always")
def admit(links: Links, link: int, until: int) -> int:
    """Add links from `link` on, up to the time `until` inclusive. Returns the next to add."""
    while link < len(links.times) and links.times[link] <= until:
        for way in (OUT, IN):
            owner = links.lists[link, way]
            links.cursors[owner, STOP] = links.places[link, way] + 1
            links.cursors[owner, START] = max(links.cursors[owner, START], links.floors[link, way])
        link += 1
    return link


@njit(cache=True, inline="always")
def expire(links: Links, link: int, until: int) -> int:
    """Drop links from `link` on, up to the time `until` inclusive. Returns the next to drop."""
    while link < len(links.times) and links.times[link] <= until:
        for way in (OUT, IN):
            owner, stop = links.lists[link, way], links.places[link, way] + 1
            links.cursors[owner, EXPIRED] = stop
            links.cursors[owner, START] = max(links.cursors[owner, START], stop)
        link += 1
    return link
