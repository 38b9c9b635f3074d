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
_WINDOW_NAME = re.compile(r"(.+)\+(\d+)([sd])")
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
        """The period or the trailing window that has this name."""

    @abstractmethod
    def window_before(self, stop: int) -> "TrailingWindows":
        """The latest trailing window that ends before `stop`."""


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
        if window := _WINDOW_NAME.fullmatch(name):
            start = self.clock.read(parse_moment(window[1]), name)
            return start, start + self.length - 1
        # A numeric time is written with fewer digits than it has, so aim at the period's middle.
        return self.span(self.clock.read(parse_moment(name), name) + self.length // 2)

    def window_before(self, stop: int) -> "TrailingWindows":
        length = f"{self.length // SECOND}s" if self.length % DAY else f"{self.length // DAY}d"
        name = f"{self.name(stop - self.length)}+{length}"
        return TrailingWindows(self.length, self.clock, stop, name)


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
        if window := _WINDOW_NAME.fullmatch(name):
            first = date.fromisoformat(window[1])
            return self._midnight(first), self._midnight(first + timedelta(int(window[2]))) - 1
        return self._span_of_day(date.fromisoformat(name))

    def window_before(self, stop: int) -> "TrailingWindows":
        """It has as many of the zone's days as the period before, so it holds one payday."""
        following = self._day(stop)
        start, end = self.span(self.span(self._midnight(following) - 1)[0] - 1)
        days = round((end - start) / DAY)
        first, origin = following - timedelta(days), self._midnight(following)
        length = origin - self._midnight(first)
        return TrailingWindows(length, Clock(dated=True), origin, f"{first}+{days}d")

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
    """Periods as long as one night's window, which is the one that ends before `origin`."""

    window_name: str = ""  # its start and its length, as in 2025-09-11+30d

    def name(self, start: int) -> str:
        return self.window_name if start + self.length == self.origin else super().name(start)
