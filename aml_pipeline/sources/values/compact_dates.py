"""Dates that are written in digits alone, such as 930101, and so look like numbers."""

import re
from datetime import datetime

import polars as pl

_DATE = r"(?:19|20)\d{6}"
# Up to 201212..., twelve digits may also begin with a short year and end in seconds.
_TO_THE_MINUTE = r"^((?:19|20)(?:1[3-9]|[2-9]\d)\d{4})(\d\d)(\d\d)$"
_TO_THE_SECOND = rf"^({_DATE})[Tt ]?(\d\d)(\d\d)(\d\d)([.,]\d+)?([Zz]|[+-]\d\d(?::?\d\d)?)?$"
_WITH_TIME_OF_DAY = f"{_TO_THE_MINUTE}|{_TO_THE_SECOND}"
_FORMATS_BY_LENGTH = {
    6: ["%y%m%d", "%d%m%y", "%m%d%y"],
    8: ["%Y%m%d", "%d%m%Y", "%m%d%Y"],
    10: ["%y%m%d%H%M"],
    12: ["%Y%m%d%H%M", "%y%m%d%H%M%S"],
    14: ["%Y%m%d%H%M%S", "%d%m%Y%H%M%S", "%m%d%Y%H%M%S"],
    17: ["%Y%m%d%H%M%S%3f"],
}
_FITTING_SHARE = 0.95  # a few mistyped dates do not make the others counts
_PLAUSIBLE_YEARS = (1900, 2099)


def is_unambiguous(text: pl.Series) -> pl.Series:
    """Which values begin with a year in full, as 20240131 and 20240131004919 do."""
    return text.str.contains(f"^{_DATE}$|{_WITH_TIME_OF_DAY}")


def with_colons(text: pl.Series) -> pl.Series:
    """20240131004919 becomes 20240131 00:49:19. Other spellings stay as they are."""
    if not text.str.contains(_WITH_TIME_OF_DAY).any():
        return text
    text = text.str.replace(_TO_THE_MINUTE, "${1} ${2}:${3}")
    return text.str.replace(_TO_THE_SECOND, "${1} ${2}:${3}:${4}${5}${6}")


def with_leading_zero(text: pl.Series, pattern: str) -> pl.Series:
    """A column of numbers holds 050131 as 50131, which %y%m%d would read as a day in 2050."""
    if not re.fullmatch(r"(%[dmyYHMS])+", pattern):
        return text
    length = len(datetime(2000, 1, 1).strftime(pattern))
    return text.str.replace(rf"^\d{{{length - 1}}}$", "0${0}")


def advise_date_format(numbers: pl.Series) -> str | None:
    """The setting that would read these distinct numbers as dates, or None if none would."""
    length = max(numbers.str.len_chars(), default=0)
    fitting = [pattern for pattern in _FORMATS_BY_LENGTH.get(length, []) if _fits(numbers, pattern)]
    return " or ".join(f'`date_format: "{pattern}"`' for pattern in fitting) or None


def _fits(numbers: pl.Series, pattern: str) -> bool:
    text = with_leading_zero(numbers, pattern)
    years = text.str.to_datetime(pattern, strict=False).dt.year()
    return years.is_between(*_PLAUSIBLE_YEARS).sum() >= _FITTING_SHARE * len(numbers)
