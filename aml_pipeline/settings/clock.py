"""Time. Inside the pipeline it is always int64 microseconds since 1970, in UTC."""

import re
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from typing import Literal

from aml_pipeline.errors import UserError

TimeUnit = Literal["millisecond", "second", "minute", "hour", "day", "week"]

SECOND = 1_000_000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
WEEK = 7 * DAY
FOREVER = 2**61  # longer than any ledger, and safe to add to a time
UNIT_LENGTHS: dict[TimeUnit, int] = {
    "millisecond": 1_000,
    "second": SECOND,
    "minute": MINUTE,
    "hour": HOUR,
    "day": DAY,
    "week": WEEK,
}
_SUFFIX_LENGTHS = {"s": SECOND, "m": MINUTE, "h": HOUR, "d": DAY, "w": WEEK}
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def microseconds(duration: str) -> int:
    """The length of a duration such as `7d` or `12h`."""
    if duration == "0":
        return 0
    match = re.fullmatch(r"(\d{1,5})([smhdw])", duration)
    if not match:
        raise ValueError(f"{duration!r} is not a duration; write it as 30s, 15m, 12h, 7d or 2w")
    return int(match[1]) * _SUFFIX_LENGTHS[match[2]]


@dataclass(frozen=True)
class Clock:
    """How a dataset writes its times: as dates, or as a count of `unit`."""

    dated: bool
    unit: TimeUnit = "day"

    def read(self, moment: float | date, setting: str) -> int:
        """The time that a setting names. A date without a zone is in UTC."""
        if isinstance(moment, date) != self.dated:
            wanted = "a date such as 2022-09-07" if self.dated else "a number"
            raise UserError(f"{setting} is {moment}, but this dataset's times need {wanted}.")
        if not isinstance(moment, date):
            return round(moment * UNIT_LENGTHS[self.unit])
        if not isinstance(moment, datetime):
            moment = datetime(moment.year, moment.month, moment.day)
        zoned = moment if moment.tzinfo else moment.replace(tzinfo=UTC)
        return (zoned - _EPOCH) // timedelta(microseconds=1)

    def write(self, time: int) -> str:
        """A time as the user would write it."""
        if not self.dated:
            return f"{time / UNIT_LENGTHS[self.unit]:.15g}"
        moment = _EPOCH + timedelta(microseconds=time)
        return moment.strftime("%Y-%m-%d" if time % DAY == 0 else "%Y-%m-%d %H:%M:%S")


def parse_moment(value: object) -> float | date:
    """A number, or a date with or without its time of day and zone."""
    if isinstance(value, date):
        return value
    try:
        text = str(value)
        if re.fullmatch(r"\d{4}-\d\d-\d\d", text):  # as YAML reads it, so that both are one setting
            return date.fromisoformat(text)
        return datetime.fromisoformat(text) if "-" in text[1:] else float(text)
    except ValueError:
        raise ValueError("write it as 2022-09-07, as 2022-09-07 14:30, or as a number") from None
