"""Ids, categories and the ways of writing "no value"."""

from collections.abc import Callable, Sequence
from typing import Literal

import polars as pl

from aml_pipeline.sources.raw_table import RawTable

ID_SEPARATOR = "/"
_ESCAPES = {"%": "%25", ID_SEPARATOR: "%2F"}
_NO_ID = r"null|nan|none|#?n/a|<na>|\\n|#(?:ref!|value!|div/0!|name\?|num!)"
NO_VALUE = rf"(?i)^(?:{_NO_ID}|na|nat|-)$"
# 1.23E+19 from a spreadsheet, or a float too long to have kept its last digits.
_ROUNDED = r"(?i)^-?(?:\d(?:[.,]\d+)?e\+\d+|\d[.,]\d+e\d\d|\d{16,}\.0)$"
_WHOLE_FLOAT = r"^-?\d+\.0$"


def per_distinct(values: pl.Series, read: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """`read(values)`, at the cost of the distinct values only."""
    distinct = values.drop_nulls().unique()
    results = read(distinct)
    if distinct.is_empty():
        return results.extend_constant(None, len(values))
    return values.replace_strict(distinct, results, default=None, return_dtype=results.dtype)


def normalise(text: pl.Series, form: Literal["NFC", "NFKC"]) -> pl.Series:
    """Normalising is slow, and ASCII does not need it."""
    is_ascii = text.str.len_bytes().equals(text.str.len_chars())
    return text if is_ascii else text.str.normalize(form)


def read_text(table: RawTable, column: str) -> pl.Series:
    """Text with one spelling for each accent, and 7 for the 7.0 of a column that held floats."""
    text = normalise(table.text(column), "NFC")
    if text.str.ends_with(".0").any():
        return text.str.strip_suffix(".0").zip_with(_matches(text, _WHOLE_FLOAT), text)
    return text


def read_ids(table: RawTable, columns: Sequence[str], blank_allowed: bool = False) -> pl.Series:
    """Ids as text, with the parts of one that spans columns joined by ID_SEPARATOR."""
    parts = [_read_id_part(table, column) for column in columns]
    blank = pl.select(pl.all_horizontal(part.is_null() for part in parts)).to_series()
    for column, part in zip(columns, parts, strict=True):
        table.reject("id", column, part.is_null() & ~(blank & blank_allowed), "the id is empty")
    if len(parts) == 1:
        return parts[0].fill_null("")
    # Escaped, so that a/b with c is not a with b/c.
    if any(part.str.contains_any(list(_ESCAPES)).any() for part in parts):
        parts = [part.str.replace_many(_ESCAPES) for part in parts]
    return pl.select(pl.concat_str(parts, separator=ID_SEPARATOR)).to_series().fill_null("")


def _read_id_part(table: RawTable, column: str) -> pl.Series:
    written = table.text(column)
    table.reject(
        "id",
        column,
        _matches(written, _ROUNDED),
        "the id was rounded as a number and lost digits; export the column as text",
    )
    table.reject(
        "id", column, _matches(written, rf"(?i)^(?:{_NO_ID})$"), "a placeholder stands for the id"
    )
    return read_text(table, column)


def _matches(text: pl.Series, pattern: str) -> pl.Series:
    return text.str.contains(pattern).fill_null(False)


def holds_value(text: pl.Series) -> pl.Series:
    """False for an empty cell and for a placeholder such as N/A."""
    return text.is_not_null() & ~_matches(text, NO_VALUE)
