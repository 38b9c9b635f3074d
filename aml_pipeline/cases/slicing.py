"""Cuts cases, which are in time order, into slices that fit in memory.

Each slice derives its look-back again, so slices are as few as their limit allows.
"""

from collections.abc import Mapping
from itertools import pairwise


def even_slices(count: int, most: int) -> list[range]:
    """At least one."""
    slices = max(-(-count // most), 1)
    bounds = (count * number // slices for number in range(slices + 1))
    return [range(*ends) for ends in pairwise(bounds)]


def slices_of_time(
    periods: Mapping[int, int], first: int, last: int, most: int
) -> list[tuple[int, int]]:
    """Inclusive spans that cover `first` to `last`, from the rows of each period by its start.

    A period is never cut, however many rows it has, since its cases are ranked together.
    """
    starts, held = [first], 0
    for start, rows in sorted(periods.items()):
        if start <= first:
            held = rows
        elif start <= last:
            if held and held + rows > most:
                starts.append(start)
                held = 0
            held += rows
    return [(start, stop - 1) for start, stop in pairwise([*starts, last + 1])]
