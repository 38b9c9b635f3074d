"""Numbers, with either decimal mark and any usual grouping of thousands."""

from collections.abc import Iterable

import polars as pl

from aml_pipeline.sources.raw_table import RawTable, UnsettledError
from aml_pipeline.sources.values.text import holds_value, normalise, only_where

_OTHER_MARK = {".": ",", ",": "."}
_EITHER_MARK = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"
_CURRENCY_SIGN = r"\s?(\p{Sc})\s?"
_EVIDENCE_ROWS = 10_000


def find_decimal_mark(table: RawTable, columns: Iterable[str | None]) -> str | None:
    """The mark that the first telling column shows; None where no number depends on it."""
    if table.spelling.decimal_mark:
        return table.spelling.decimal_mark
    doubt = None
    for column in columns:
        if column is None or table.cells[column].dtype.is_numeric():
            continue
        text, question = table.text(column), ("decimal mark", column)
        if len(table.with_earlier(question, text.clear())) >= _EVIDENCE_ROWS:
            text = text.clear()
        marked = text.filter(text.str.contains_any([".", ","]))
        either = _tidy(marked).str.contains(_EITHER_MARK)
        telling = table.with_earlier(question, marked.filter(~either)).head(_EVIDENCE_ROWS)
        points, commas = (parse_numbers(telling, mark).count() for mark in ".,")
        if points or commas:
            table.shown["decimal_mark"] = "." if points >= commas else ","
            return table.shown["decimal_mark"]
        # Where commas part the fields, nobody groups thousands with points.
        has_commas = marked.filter(either).str.contains(",", literal=True).any()
        if either.any() and not has_commas and table.delimiter in (",", None):
            return "."
        if either.any() and not doubt:
            doubt = table.place(column, text == marked.filter(either)[0])
    if doubt:
        raise UnsettledError(
            f"{doubt} may have decimals or thousands, and no other number shows which. "
            'Set `decimal_mark` to "." or ",".'
        )
    return None


def parse_numbers(text: pl.Series, mark: str | None) -> pl.Series:
    """Float64, and null for what is not a number."""
    if mark != ",":
        plain = text.cast(pl.Float64, strict=False)
        if plain.null_count() == text.null_count():
            return plain
    mark = mark or "."
    group = rf"[{_OTHER_MARK[mark]}\s'\u2019]"
    whole = rf"\d*|[1-9]\d{{0,2}}(?:{group}\d{{3}})+|[1-9]\d?(?:{group}\d\d)+{group}\d{{3}}"
    number = rf"(?i)^[+-]?(?:(?:{whole})(?:[{mark}]\d*)?(?:e[+-]?\d+)?|nan|inf|infinity)$"
    tidy = _tidy(text)
    digits = tidy.str.replace_all(group, "").str.replace(",", ".", literal=True)
    numbers = digits.cast(pl.Float64, strict=False)
    return only_where(numbers, tidy.str.contains(number))


def cell_numbers(table: RawTable, column: str, mark: str | None) -> pl.Series:
    """The column as Float64, and null for what is not a number."""
    cells = table.cells[column]
    if cells.dtype == pl.String:
        return parse_numbers(table.text(column), mark)
    if cells.dtype == pl.Float32:
        # By way of text, so that 163.3 is the 163.3 of a CSV file.
        return cells.cast(pl.String).cast(pl.Float64)
    if cells.dtype.is_numeric() or cells.dtype == pl.Boolean:
        return cells.cast(pl.Float64)
    return parse_numbers(table.text(column), mark)


def read_numbers(table: RawTable, column: str, mark: str | None, kind: str) -> pl.Series:
    """Float64, and null where the cell is empty or a placeholder. Other text is rejected."""
    numbers = cell_numbers(table, column, mark)
    if numbers.has_nulls():
        example = "1234,5" if mark == "," else "1234.5"
        unread = numbers.is_null() & holds_value(table.text(column))
        table.reject(kind, column, unread, f"not a number such as {example}")
    return numbers


def drop_currency_sign(table: RawTable, column: str) -> None:
    """Take the sign off amounts that all have the same. With several, they stay unreadable."""
    cells = table.cells[column]
    if cells.dtype != pl.String or not cells.str.contains(_CURRENCY_SIGN).any():
        return
    signs = cells.str.extract(_CURRENCY_SIGN).drop_nulls().unique()
    if table.with_earlier(("currency sign", column), signs).n_unique() == 1:
        table.cells = table.cells.with_columns(cells.str.replace(_CURRENCY_SIGN, ""))
        table.shown.setdefault("currency_sign", signs[0])


def _tidy(text: pl.Series) -> pl.Series:
    """Plain digits, and a leading minus for the accountant's (5) and 5-."""
    text = normalise(text).str.replace("\u2212", "-", literal=True)
    if not text.str.contains(r"[)-]$").any():
        return text
    return text.str.replace(r"^\((\d.*)\)$|^(\d.*)-$", "-${1}${2}")
