"""The ways in which a suite may see a column. Each gives the same values from CSV and Parquet."""

from collections.abc import Callable

import polars as pl

from aml_pipeline.settings.sources import LedgerSource, column_key
from aml_pipeline.sources.attributes import read_attribute
from aml_pipeline.sources.raw_table import RawTable, UnsettledError
from aml_pipeline.sources.values.numbers import cell_numbers, drop_currency_sign, find_decimal_mark
from aml_pipeline.sources.values.text import only_where, read_text
from aml_pipeline.sources.values.times import TimeReader

# A reading gives null for each cell that it cannot read.
Reading = Callable[[RawTable, str, LedgerSource], pl.Series]

_TOO_LONG_FOR_A_FLOAT = r"^-?\d{16,}$"
_ISO_DATE = r"^\d{4}-\d\d-\d\d"


def declared_reading(column: str, source: LedgerSource) -> Reading | None:
    """How the settings say to read the column, or None where its values must show it."""
    columns = source.columns
    # The first of two columns is a whole date, unless one pattern spans them both.
    has_date_column = len(columns.time) == 1 or (len(columns.time) == 2 and not source.date_format)
    declared: dict[Reading, list[str | None]] = {
        _as_amounts: [*columns.amounts],
        _as_times: [columns.time[0] if has_date_column else None, columns.known_at],
        as_text: [*columns.ids, *source.text_attributes],
    }
    for reading, names in declared.items():
        if column_key(column) in [column_key(name) for name in names if name]:
            return reading
    return None


def as_text(table: RawTable, column: str, source: LedgerSource) -> pl.Series:
    return read_text(table, column)


def _as_amounts(table: RawTable, column: str, source: LedgerSource) -> pl.Series:
    drop_currency_sign(table, column)
    return cell_numbers(table, column, find_decimal_mark(table, [column])).fill_nan(None)


def _as_times(table: RawTable, column: str, source: LedgerSource) -> pl.Series:
    """Timestamps in UTC. A time that counts steps has no date, so it stays a number."""
    reader = TimeReader(source.time_unit)
    times = reader.read_optional(table, column)
    if reader.dated is False:
        return _as_numbers(table, column, source)
    return times.cast(pl.Datetime("us"))


def _as_numbers(table: RawTable, column: str, source: LedgerSource) -> pl.Series:
    try:
        mark = find_decimal_mark(table, [column])
    except UnsettledError:
        return table.nulls(pl.Float64)
    readings = read_attribute(table, column, mark)
    return only_where(readings.number, ~readings.text.str.contains(_TOO_LONG_FOR_A_FLOAT))


def _as_whole_numbers(table: RawTable, column: str, source: LedgerSource) -> pl.Series:
    numbers = _as_numbers(table, column, source)
    return only_where(numbers, numbers == numbers.floor()).cast(pl.Int64, strict=False)


def _as_booleans(table: RawTable, column: str, source: LedgerSource) -> pl.Series:
    words = table.text(column).str.to_lowercase()
    return only_where(words == "true", words.is_in(["true", "false"]))


def _as_iso_times(table: RawTable, column: str, source: LedgerSource) -> pl.Series:
    """Parquet's timestamps have no spelling, so they can equal CSV's only as timestamps."""
    is_iso = table.text(column).str.contains(_ISO_DATE)
    if not is_iso.any():
        return table.nulls(pl.Datetime)
    # The dataset's `date_format` describes only its declared times.
    spelling = source.model_copy(update={"date_format": None, "date_order": "day_first"})
    cells = only_where(table.cells[column], is_iso).to_frame(column)
    dates = RawTable(table.file, spelling, table.delimiter, cells, table.lines)
    return TimeReader(None).read_optional(dates, column).cast(pl.Datetime("us"))


# A column that is not declared gets the first of these that reads all its values, or stays text.
GUESSES: list[Reading] = [_as_whole_numbers, _as_numbers, _as_booleans, _as_iso_times]
# A suite that looks for "7995" must find it, also in a file whose codes all look like numbers.
GUESSES_FOR_QUOTED: list[Reading] = [_as_iso_times]
