"""Attributes: whether one holds numbers or categories is settled over all of a ledger's files."""

from dataclasses import dataclass

import polars as pl

from aml_pipeline.settings.sources import LedgerSource
from aml_pipeline.sources.matching import without_rows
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


def settle_attributes(
    payments: pl.DataFrame, source: LedgerSource
) -> tuple[pl.DataFrame, list[pl.DataFrame]]:
    """The payments with one reading of each attribute, and the rows that this rejects."""
    rejected = []
    for name in source.attributes:
        text, number = payments[ATTRIBUTE + name], payments[NUMBER + name]
        payments = payments.drop(NUMBER + name)
        words = only_where(text, number.is_null())
        strays = per_distinct(words, holds_value).fill_null(False)
        is_numeric = number.count() >= NUMERIC_SHARE * (number.count() + int(strays.sum()))
        if (
            name in source.text_attributes
            or not is_numeric
            or words.unique().str.contains(_CODE).any()
        ):
            continue
        rejected.append(_as_rejected(payments.filter(strays), name))
        payments = payments.with_columns(number.alias(ATTRIBUTE + name))
        payments = without_rows(payments, strays.arg_true())
    return payments, rejected


def _as_rejected(rows: pl.DataFrame, name: str) -> pl.DataFrame:
    reason = "not a number, as the other values are; correct it, or add to `text_attributes`"
    return rows.select(
        kind=pl.lit("attribute"),
        file="file",
        line="line",
        column=pl.lit(name),
        value=pl.col(ATTRIBUTE + name).str.head(SHOWN_LENGTH),
        reason=pl.lit(reason),
    ).cast(REJECTED_SCHEMA)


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
