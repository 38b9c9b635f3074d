"""Attributes: whether one holds numbers or categories is settled once for a dataset."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass

import polars as pl

from aml_pipeline.settings.parties import CustomersFile
from aml_pipeline.settings.sources import LedgerSource
from aml_pipeline.sources.conventions import Conventions
from aml_pipeline.sources.raw_table import SHOWN_LENGTH, RawTable
from aml_pipeline.sources.tables import ATTRIBUTE, REJECTED_SCHEMA
from aml_pipeline.sources.values.numbers import cell_numbers, parse_numbers
from aml_pipeline.sources.values.text import holds_value, only_where, per_distinct, read_text

NUMBER = "number:"
NUMERIC_SHARE = 0.9  # of the values; the rest are then mistakes and not categories
_CODE = r"^0\d+$"


@dataclass(frozen=True)
class AttributeReadings:
    """One file's attribute, read both ways."""

    text: pl.Series
    number: pl.Series

    def content(self) -> list[pl.Series]:
        """What to hash. It depends on each value alone, and not on the column's other values."""
        words = only_where(self.text, self.number.is_null())
        # A category such as 1.5 stays so in a file with decimal commas.
        number = self.number.fill_null(per_distinct(words, _any_number))
        return [number, only_where(per_distinct(words, _word), number.is_null())]


def read_attribute(table: RawTable, column: str, mark: str | None) -> AttributeReadings:
    text = read_text(table, column)
    if table.cells[column].dtype.is_numeric():
        return AttributeReadings(text, _finite(cell_numbers(table, column, mark)))
    text = per_distinct(text, _with_plain_booleans)
    return AttributeReadings(text, per_distinct(text, lambda words: _number(words, mark)))


def tally(payments: pl.DataFrame, names: list[str]) -> Counter[tuple[str, str]]:
    """How many numbers, words and codes each attribute has. The tallies of chunks add up."""
    found: Counter[tuple[str, str]] = Counter()
    for name in names:
        words = _words(payments, name)
        found[name, "numbers"] = payments[NUMBER + name].count()
        found[name, "words"] = words.count()
        found[name, "codes"] = int(words.unique().str.contains(_CODE).sum())
    return found


def settle(conventions: Conventions, found: Counter[tuple[str, str]]) -> None:
    """Decides for each attribute that has its first values whether it holds numbers."""
    for name in sorted({name for name, _ in found} - conventions.is_numeric.keys()):
        numbers, words = found[name, "numbers"], found[name, "words"]
        if numbers or words:
            is_mostly_numbers = numbers >= NUMERIC_SHARE * (numbers + words)
            conventions.is_numeric[name] = is_mostly_numbers and not found[name, "codes"]


def numeric_attributes(source: LedgerSource | CustomersFile, conventions: Conventions) -> list[str]:
    undeclared = (name for name in source.attributes if name not in source.text_attributes)
    return [name for name in undeclared if conventions.is_numeric.get(name, True)]


def with_one_reading(payments: pl.LazyFrame, numeric: Collection[str]) -> pl.LazyFrame:
    numbers = {ATTRIBUTE + name: pl.col(NUMBER + name) for name in numeric}
    return payments.with_columns(**numbers).drop(pl.selectors.starts_with(NUMBER))


def stray_words(payments: pl.DataFrame, numeric: Collection[str]) -> pl.DataFrame:
    """The rows with a word where a number belongs, in REJECTED_SCHEMA and with their `index`."""
    reason = "not a number, as the other values are; correct it, or add to `text_attributes`"
    found = [REJECTED_SCHEMA.to_frame().with_row_index()]
    for name in numeric:
        rows = payments.select("file", "line", value=_words(payments, name)).with_row_index()
        faults = rows.drop_nulls("value").with_columns(
            pl.col("value").str.head(SHOWN_LENGTH),
            kind=pl.lit("attribute"),
            column=pl.lit(name),
            reason=pl.lit(reason),
        )
        found.append(faults.select("index", *REJECTED_SCHEMA))
    return pl.concat(found).unique("index", keep="first", maintain_order=True)


def _words(payments: pl.DataFrame, name: str) -> pl.Series:
    """The attribute's values that are neither numbers nor placeholders, and null elsewhere."""
    text = only_where(payments[ATTRIBUTE + name], payments[NUMBER + name].is_null())
    return per_distinct(text, _word)


def _with_plain_booleans(words: pl.Series) -> pl.Series:
    """Spreadsheets write TRUE, pandas True and Parquet true."""
    return words.str.replace("(?i)^true$", "true").str.replace("(?i)^false$", "false")


def _number(words: pl.Series, mark: str | None) -> pl.Series:
    """007 is a code and not a number."""
    numbers = _finite(parse_numbers(words, mark))
    return only_where(numbers, ~words.str.contains(_CODE))


def _any_number(words: pl.Series) -> pl.Series:
    return _number(words, ".").fill_null(_number(words, ","))


def _word(words: pl.Series) -> pl.Series:
    return only_where(words, holds_value(words))


def _finite(numbers: pl.Series) -> pl.Series:
    return only_where(numbers, numbers.is_finite())
