"""Review periods: the stretches of time that the case of an account or a customer covers."""

import re
from abc import ABC, abstractmethod
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from typing import Literal
from zoneinfo import ZoneInfo

from aml_pipeline.settings.clock import DAY, HOUR, SECOND, WEEK, Clock, microseconds, parse_moment

CalendarUnit = Literal["month", "week"]
CALENDAR_PERIODS: tuple[CalendarUnit, ...] = ("month", "week")
_LONGEST = {"month": 31 * DAY, "week": WEEK}
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def checked_review_period(text: str) -> str:
    if text not in CALENDAR_PERIODS:
        try:
            length = microseconds(text)
        except ValueError:
            length = 0
        if not length:
            raise ValueError("write month, week, or a duration longer than 0, such as 7d")
    return text


def longest_review(setting: str) -> int:
    """The length of the longest period that this value of `review_period` gives."""
    return _LONGEST[setting] if setting in _LONGEST else microseconds(setting)


class ReviewPeriods(ABC):
    """A way to cut time into periods that follow one another without a gap."""

    @property
    @abstractmethod
    def longest(self) -> int:
        """No period is longer than this."""

    @abstractmethod
    def span(self, time: int) -> tuple[int, int]:
        """The first and the last microsecond of the period that holds `time`."""

    @abstractmethod
    def name(self, start: int) -> str:
        """How a case's id writes the period that begins at `start`."""

    @abstractmethod
    def span_named(self, name: str) -> tuple[int, int]:
        """The period that has this name."""


@dataclass(frozen=True)
class EvenPeriods(ReviewPeriods):
    """Periods of one length. They are counted from `origin`, so they do not move with the data."""

    length: int
    clock: Clock
    origin: int = 0

    @property
    def longest(self) -> int:
        return self.length

    def span(self, time: int) -> tuple[int, int]:
        start = time - (time - self.origin) % self.length
        return start, start + self.length - 1

    def name(self, start: int) -> str:
        return self.clock.write(start)

    def span_named(self, name: str) -> tuple[int, int]:
        # A numeric time is written with fewer digits than it has, so aim at the period's middle.
        return self.span(self.clock.read(parse_moment(name), name) + self.length // 2)


@dataclass(frozen=True)
class CalendarPeriods(ReviewPeriods):
    """The months, or the weeks from Monday, of one time zone."""

    unit: CalendarUnit
    time_zone: str

    @property
    def longest(self) -> int:
        end_of_summer_time = 0 if self.time_zone == "UTC" else HOUR
        return _LONGEST[self.unit] + end_of_summer_time

    def span(self, time: int) -> tuple[int, int]:
        return self._span_of_day(self._day(time))

    def name(self, start: int) -> str:
        return self._day(start).isoformat()

    def span_named(self, name: str) -> tuple[int, int]:
        return self._span_of_day(date.fromisoformat(name))

    def _span_of_day(self, day: date) -> tuple[int, int]:
        if self.unit == "month":
            first = day.replace(day=1)
            following = (first + timedelta(days=31)).replace(day=1)
        else:
            first = day - timedelta(days=day.weekday())
            following = first + timedelta(days=7)
        return self._midnight(first), self._midnight(following) - 1

    def _day(self, time: int) -> date:
        return (_EPOCH + timedelta(microseconds=time)).astimezone(ZoneInfo(self.time_zone)).date()

    def _midnight(self, day: date) -> int:
        local = datetime(day.year, day.month, day.day, tzinfo=ZoneInfo(self.time_zone))
        return (local - _EPOCH) // timedelta(microseconds=1)


@dataclass(frozen=True)
class TrailingWindows(EvenPeriods):
    """Windows that end with one night. A name has the start and the length: `2025-09-11+30d`."""

    def name(self, start: int) -> str:
        count, unit = (
            (self.length // SECOND, "s") if self.length % DAY else (self.length // DAY, "d")
        )
        return f"{super().name(start)}+{count}{unit}"


def window_named(name: str, clock: Clock) -> tuple[int, int] | None:
    """The span of a trailing window, or None if that is the name of a review period."""
    found = re.fullmatch(r"(.+)\+(\d+)([sd])", name)
    if not found:
        return None
    start = clock.read(parse_moment(found[1]), name)
    return start, start + int(found[2]) * (DAY if found[3] == "d" else SECOND) - 1
