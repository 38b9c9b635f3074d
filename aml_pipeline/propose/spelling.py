"""Proposing the settings for times and numbers that a file's values leave open."""

import re
import time
from dataclasses import replace
from typing import Any

import polars as pl

from aml_pipeline.errors import UserError
from aml_pipeline.propose.columns import examples, is_numeric
from aml_pipeline.propose.interview import Interview, Question, blank
from aml_pipeline.propose.layouts import Layout
from aml_pipeline.propose.names import snake_case
from aml_pipeline.settings.clock import DAY, SECOND, UNIT_LENGTHS, TimeUnit
from aml_pipeline.sources.raw_table import RawTable, UnsettledError
from aml_pipeline.sources.values import compact_dates
from aml_pipeline.sources.values.numbers import drop_currency_sign, find_decimal_mark, parse_numbers
from aml_pipeline.sources.values.times import TimeReader

_YEAR = 365 * DAY
YEAR_2000 = 946_684_800 * SECOND
_UNIX_UNITS: tuple[TimeUnit, ...] = ("second", "millisecond")


def propose_time_spelling(
    layout: Layout, columns: list[str], interview: Interview
) -> dict[str, Any]:
    """`time_unit`, `date_format` or `date_order`, where the times cannot be read without."""
    if len(columns) == 1 and _is_bare_number(layout, columns[0]):
        return _propose_for_numbers(layout, columns[0], interview)
    try:
        TimeReader(None).read(_fresh_sample(layout), columns)
    except UnsettledError:
        shown = examples(layout, columns[0])
        wanted = f"the order of dates such as {shown} (if the year is first, set `date_format`)"
        choices = {"day_first": "03/04 is in April", "month_first": "03/04 is in March"}
        return {"date_order": interview.decide(Question("date_order", wanted, choices))}
    except UserError:
        pass  # The summary reads the times again, and shows the reason.
    return {}


def propose_decimal_mark(layout: Layout, column: str, interview: Interview) -> dict[str, Any]:
    sample = _fresh_sample(layout)
    drop_currency_sign(sample, column)
    try:
        find_decimal_mark(sample, [column])
    except UnsettledError:
        wanted = f"the mark before the decimals in {examples(layout, column)}"
        choices = {".": "1,234 is over a thousand", ",": "1.234 is over a thousand"}
        return {"decimal_mark": interview.decide(Question("decimal_mark", wanted, choices))}
    return {}


def _fresh_sample(layout: Layout) -> RawTable:
    """Readers change the table that they are given."""
    return replace(layout.sample, faults=[], evidence={})


def _is_bare_number(layout: Layout, column: str) -> bool:
    values = layout.values(column)
    is_date = compact_dates.is_unambiguous(values).sum() * 2 > len(values)
    return is_numeric(values) and not is_date and not layout.spelling.date_format


def _propose_for_numbers(layout: Layout, column: str, interview: Interview) -> dict[str, Any]:
    numbers = layout.values(column).unique(maintain_order=True)
    formats = re.findall(r'"(%.+?)"', compact_dates.advise_date_format(numbers) or "")
    if not formats and (unit := _evident_unit(column, parse_numbers(numbers, None))):
        return {"time_unit": unit}
    choices = dict.fromkeys(formats, "spells a date") | dict.fromkeys(UNIT_LENGTHS, "")
    kind = "date format or the unit" if formats else "unit"
    wanted = f"the {kind} of the column {column!r} ({examples(layout, column)})"
    question = Question("date_format or time_unit" if formats else "time_unit", wanted, choices)
    if not formats:
        interview.stand_ins["time_unit"] = "millisecond"  # the unit in which any count fits
        return {"time_unit": interview.decide(question)}
    if chosen := interview.ask(question):
        return {"date_format" if chosen[0] in formats else "time_unit": chosen[0]}
    quoted = " or ".join(f'"{pattern}"' for pattern in formats)
    return {
        "date_format": blank(
            f"{quoted} if {column!r} spells a date, or else `time_unit` in place of this line"
        )
    }


def _evident_unit(column: str, counts: pl.Series) -> TimeUnit | None:
    """The unit that the column is named for, or that puts every count between 2000 and now."""
    if snake_case(column) == "day":
        return "day"
    latest = time.time() * SECOND + _YEAR  # a payment may be scheduled ahead
    for unit in _UNIX_UNITS:
        moments = counts.drop_nulls() * UNIT_LENGTHS[unit]
        if len(moments) and moments.is_between(YEAR_2000, latest).all():
            return unit
    return None
