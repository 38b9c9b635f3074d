"""Times as microseconds in UTC, from dates, timestamps or counts of `time_unit`."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from aml_pipeline.errors import UserError
from aml_pipeline.settings.clock import DAY, HOUR, SECOND, UNIT_LENGTHS, TimeUnit
from aml_pipeline.sources.raw_table import RawTable, UnsettledError
from aml_pipeline.sources.values import compact_dates, dates
from aml_pipeline.sources.values.numbers import cell_numbers, find_decimal_mark, parse_numbers
from aml_pipeline.sources.values.text import holds_value, only_where, per_distinct, read_text

_LATEST = 2_932_897 * DAY  # the end of the year 9999
_EARLIEST = -719_162 * DAY  # the start of the year 1
_SAMPLED_ROWS = 1_000


@dataclass
class TimeReader:
    """Reads all of a dataset's times, and holds them to one kind: dates or numbers."""

    unit: TimeUnit | None
    dated: bool | None = None

    def read(
        self, table: RawTable, columns: Sequence[str], required: bool = True, until: bool = False
    ) -> pl.Series:
        """One column, or the parts of a date and time. With `until`, a bare date means its end."""
        column = columns[0]
        dated = len(columns) > 1 or self._holds_dates(table, column)
        if dated:
            times = _read_moments(table, columns, DAY - 1 if until else 0)
        else:
            times = self._read_counts(table, column)
        times = only_where(times, times.is_between(_EARLIEST, _LATEST - 1))
        if times.count():
            self._agree(dated, table.place(column, times.is_not_null()))
        if times.has_nulls():
            self._reject(table, columns, times.is_null(), required, dated)
        return times

    def read_optional(self, table: RawTable, column: str | None, until: bool = False) -> pl.Series:
        """A column that may have blanks, or not be declared at all."""
        if not column:
            return table.nulls(pl.Int64)
        return self.read(table, [column], required=False, until=until)

    def read_ends(self, table: RawTable, column: str | None) -> pl.Series:
        """An end includes all of its day, second or unit, so that adjoining spans leave no gap."""
        ends = self.read_optional(table, column, until=True)
        length = UNIT_LENGTHS[self.unit] if self.unit and not self.dated else SECOND
        return ends + (ends % length == 0).cast(pl.Int64) * (length - 1)

    def _holds_dates(self, table: RawTable, column: str) -> bool:
        cells = table.cells[column]
        if table.spelling.date_format or cells.dtype.is_temporal():
            return True
        text = table.text(column).drop_nulls()
        sample = text.gather_every(len(text) // _SAMPLED_ROWS + 1)
        sample = table.with_earlier(("dates", column), sample.filter(holds_value(sample)))
        # As a count of days, 20220901 would be 55,000 years. It can be a count of seconds.
        is_compact = compact_dates.is_unambiguous(sample).sum() * 2 > len(sample)
        if is_compact and self.unit in (None, "day"):
            return True
        return max(parse_numbers(sample, mark).count() for mark in ".,") * 2 < len(sample)

    def _read_counts(self, table: RawTable, column: str) -> pl.Series:
        counts = cell_numbers(table, column, find_decimal_mark(table, [column]))
        if not counts.is_finite().any():
            return table.nulls(pl.Int64)
        if not self.unit:
            self._agree(False, table.place(column, counts.is_finite()))
            raise _missing_unit(table, column, counts.is_finite())
        length = UNIT_LENGTHS[self.unit]
        beyond = counts.is_finite() & (counts.abs() * length >= _LATEST)
        if beyond.sum() * 2 > counts.count():
            raise UserError(
                f"{table.place(column, beyond)} is too large for a count of {self.unit}s. "
                "Set `time_unit`, such as second or millisecond, or `date_format`."
            )
        # Whole and fraction apart, as the product can outgrow a float's digits.
        counts = only_where(counts, counts.is_finite() & ~beyond)
        whole = counts.floor()
        grain = min(length // 1_000, 1_000)  # a fraction of a day is not exact below this
        fraction = ((counts - whole) * (length // grain)).round().cast(pl.Int64) * grain
        return whole.cast(pl.Int64) * length + fraction

    def _agree(self, dated: bool, place: str) -> None:
        if self.dated not in (None, dated):
            found, others = ("a date", "numbers") if dated else ("a number", "dates")
            raise UserError(
                f"{place} is {found}, but the dataset's other times are {others}. "
                "Write them all in one way."
            )
        self.dated = dated

    def _reject(
        self,
        table: RawTable,
        columns: Sequence[str],
        unread: pl.Series,
        required: bool,
        dated: bool,
    ) -> None:
        if required:
            for column in columns:
                table.reject("time", column, table.text(column).is_null(), "the time is empty")
        reason = (
            "not a time that exists, such as 2022-09-01 14:30; `date_format` reads other spellings"
            if dated or not self.unit
            else f"not a count of {self.unit}s, as the other times are"
        )
        text = _joined_text(table, columns)
        unread = unread if required else unread & holds_value(text)
        lines, name = table.lines.filter(unread), " and ".join(columns)
        table.add_faults("time", lines, name, text.filter(unread), reason)


def _missing_unit(table: RawTable, column: str, is_number: pl.Series) -> UserError:
    numbers = table.text(column).filter(is_number).unique(maintain_order=True).head(_SAMPLED_ROWS)
    as_dates = compact_dates.advise_date_format(numbers)
    return UserError(
        f"{table.place(column, is_number)} is a number, and no setting says what it means. "
        + (f"If it spells a date, set {as_dates}. " if as_dates else "")
        + f"If it counts time, set `time_unit` to one of {', '.join(UNIT_LENGTHS)}. "
        "Unix times count seconds or milliseconds, and a spreadsheet's serial dates count days."
    )


def _joined_text(table: RawTable, columns: Sequence[str]) -> pl.Series:
    text = table.text(columns[0])
    if len(columns) == 1:
        return text
    if len(columns) > 2:
        return _joined_parts(table, columns)
    # Spreadsheets and pandas add midnight to a date.
    day = per_distinct(text, lambda days: days.str.replace(r"[ T]00:00(?::00(?:\.0+)?)?$", ""))
    return day + " " + table.text(columns[1])


def _joined_parts(table: RawTable, columns: Sequence[str]) -> pl.Series:
    """Year, month and day, and then a time of day or its hour, minute and second."""
    parts = [read_text(table, column) for column in columns]
    if len(parts) > 3 and not table.spelling.date_format:
        hour, *finer = parts[3:]
        clock = [hour, *(part.str.zfill(2) for part in finer)]
        time_of_day = pl.concat_str(clock, separator=":").str.replace(r"^\d\d?$", "${0}:00")
        parts = [*parts[:3], pl.select(time_of_day).to_series()]
    return pl.select(pl.concat_str(parts, separator=" ")).to_series()


def _read_moments(table: RawTable, columns: Sequence[str], bare_date_at: int) -> pl.Series:
    cells, zone = table.cells[columns[0]], table.spelling.time_zone
    if len(columns) == 1 and isinstance(cells.dtype, pl.Datetime):
        moments = cells.dt.epoch("us")
        return moments if cells.dtype.time_zone else _from_zone(moments, zone)
    text = _joined_text(table, columns)
    if table.spelling.date_format and not cells.dtype.is_temporal():
        return _parse_as_told(table, text, table.spelling.date_format, bare_date_at)
    return _parse_as_found(table, columns[0], text, bare_date_at)


def _parse_as_found(table: RawTable, column: str, text: pl.Series, bare_date_at: int) -> pl.Series:
    days, hours = _split(compact_dates.with_colons(text))
    order = table.spelling.date_order or _find_order(table, column, days)
    midnight = per_distinct(days, lambda days: dates.parse_dates(days, order))
    clock = per_distinct(hours, dates.parse_times_of_day).struct
    local = midnight + clock.field("since_midnight")
    moments = (local - clock.field("offset")).fill_null(_from_zone(local, table.spelling.time_zone))
    return moments.zip_with(hours.is_not_null(), _bare_dates(table, midnight, bare_date_at))


def _split(text: pl.Series) -> tuple[pl.Series, pl.Series]:
    """The date, and the time of day or null."""
    start = text.str.find(r"[Tt\s]\d{1,2}:")
    hours = only_where(text.str.slice(start + 1), start.is_not_null())
    return text.str.head(start).fill_null(text), hours


def _find_order(table: RawTable, column: str, days: pl.Series) -> str:
    own = days.unique()
    if not dates.needs_order(own).any():
        return "day_first"  # either will do
    orders = dates.possible_orders(table.with_earlier(("date order", column), own))
    if len(orders) > 1:
        place = table.place(column, per_distinct(days, dates.needs_order))
        raise UnsettledError(
            f"{place} may have the day or the month first, and the other dates do not settle it. "
            "Set `date_order` to day_first or month_first, or set `date_format`."
        )
    if not orders:
        return "day_first"
    table.shown["date_order"] = orders[0]
    return orders[0]


def _parse_as_told(table: RawTable, text: pl.Series, pattern: str, bare_date_at: int) -> pl.Series:
    text = compact_dates.with_leading_zero(text, pattern)
    try:
        moments = text.str.to_datetime(pattern.replace(".%f", "%.f"), time_unit="us", strict=False)
    except pl.exceptions.PolarsError as error:
        raise UserError(
            f"{table.file}: `date_format` {pattern!r} cannot be used "
            f"({str(error).splitlines()[0]}). Write it as %d.%m.%Y %H:%M."
        ) from None
    times = moments.dt.epoch("us")
    if "%z" in pattern or "%:z" in pattern or "%s" in pattern:
        return times
    if any(code in pattern for code in ("%H", "%I", "%T", "%R")):
        return _from_zone(times, table.spelling.time_zone)
    return _bare_dates(table, times, bare_date_at)


def _bare_dates(table: RawTable, midnights: pl.Series, bare_date_at: int) -> pl.Series:
    """The first or the last microsecond of each day."""
    zone, local = table.spelling.zone_of_dates, midnights + bare_date_at
    if zone == "UTC":
        return local
    # Where summer time skips midnight, the day begins an hour later.
    return _from_zone(local, zone).fill_null(_from_zone(local + HOUR, zone))


def _from_zone(local: pl.Series, zone: str) -> pl.Series:
    """The hour that autumn repeats is read as its first pass; the one that spring skips is null."""
    moments = local.cast(pl.Datetime("us"))
    zoned = moments.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")
    return zoned.dt.epoch("us")
