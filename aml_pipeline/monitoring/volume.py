"""Notices missing days and half-empty files."""

from collections.abc import Mapping
from statistics import median

from aml_pipeline.settings.clock import WEEK

_EARLIER_PERIODS, _LONG_GAP = 8, 14


def usual_rows(rows: Mapping[int, int], period: int, length: int) -> float | None:
    """The median of earlier periods: of the same weekday, where there are two, or else of any."""
    first = min(rows)
    for stride in (WEEK, length) if WEEK % length == 0 else (length,):
        earlier = [period - stride * back for back in range(1, _EARLIER_PERIODS + 1)]
        counts = [rows.get(start, 0) for start in earlier if start >= first]
        if len(counts) >= 2:
            return median(counts)
    return None


def missing_before(rows: Mapping[int, int], period: int, length: int) -> list[int]:
    """The empty periods that end with `period` or just before it, and that usually have rows."""
    start, empty = period - length * (period in rows), []
    while start not in rows and start > min(rows):
        empty.append(start)
        start -= length
    return [start for start in reversed(empty) if usual_rows(rows, start, length) != 0]


def stray_periods(rows: Mapping[int, int], length: int) -> list[int]:
    """The thin periods at the end that follow a long gap. `rows` is in time order."""
    starts, thin = list(rows), median(rows.values()) / 10
    stray_from = len(starts)
    for index in reversed(range(1, len(starts))):
        if rows[starts[index]] > thin:
            break
        if starts[index] - starts[index - 1] > _LONG_GAP * length:
            stray_from = index
    return starts[stray_from:]
