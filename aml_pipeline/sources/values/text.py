"""Ids, categories and the ways of writing "no value"."""

from collections.abc import Callable, Sequence

import polars as pl

from aml_pipeline.errors import UserError
from aml_pipeline.settings.sources import LetterCase
from aml_pipeline.sources.raw_table import RawTable

ID_SEPARATOR = "/"
_ESCAPES = {"%": "%25", ID_SEPARATOR: "%2F"}
_NO_ID = r"-|null|nan|none|#?n/a|<na>|\\n|#(?:ref!|value!|div/0!|name\?|num!)"
_NO_VALUE = rf"(?i)^(?:{_NO_ID}|na|nat)$"  # NA is also Namibia, so it may be part of an id
# 1.23E+19 or 1,234 from a spreadsheet, or a float too long to have kept its last digits.
_SAVED_AS_NUMBER = (
    r"(?i)^-?(?:\d(?:[.,]\d+)?e\+\d+|\d[.,]\d+e\d\d|\d{16,}\.0|[1-9]\d{0,2}(?:,\d{3})+)$"
)
_WHOLE_FLOAT = r"^-?\d+\.0$"


def per_distinct(values: pl.Series, read: Callable[[pl.Series], pl.Series]) -> pl.Series:
    """`read(values)`, at the cost of the distinct values only."""
    distinct = values.drop_nulls().unique()
    results = read(distinct)
    if not results.count():
        return results.clear(len(values))
    if results.dtype == values.dtype and results.equals(distinct):
        return values
    return values.replace_strict(distinct, results, default=None, return_dtype=results.dtype)


def only_where(values: pl.Series, mask: pl.Series) -> pl.Series:
    """The values, and null where `mask` is not true."""
    return pl.select(pl.when(mask).then(values)).to_series()


def holds_value(text: pl.Series) -> pl.Series:
    """False for an empty cell and for a placeholder such as N/A."""
    return text.is_not_null() & ~_matches(text, _NO_VALUE)


def normalise(text: pl.Series) -> pl.Series:
    """One spelling for each accent and each wide letter. That is slow, and ASCII needs none."""
    is_ascii = text.str.len_bytes().equals(text.str.len_chars())
    return text if is_ascii else text.str.normalize("NFKC")


def read_text(table: RawTable, column: str | None) -> pl.Series:
    """Text, with 7 for the 7.0 of a column that held floats. Null where it is not declared."""
    if not column:
        return table.nulls(pl.String)
    text = normalise(table.text(column))
    if text.str.ends_with(".0").any():
        return text.str.strip_suffix(".0").zip_with(_matches(text, _WHOLE_FLOAT), text)
    return text


def in_case(text: pl.Series, case: LetterCase | None) -> pl.Series:
    if case == "lower":
        return text.str.to_lowercase()
    return text.str.to_uppercase() if case == "upper" else text


def read_ids(
    table: RawTable,
    columns: Sequence[str],
    allowed: Sequence[str] = (),
    case: LetterCase | None = None,
    advice: str = "",
) -> pl.Series:
    """Ids as text, with the parts of one that spans columns joined by ID_SEPARATOR.

    An id in `allowed` passes even if it is empty or a placeholder. Other such ids are rejected,
    with `advice` after the reason.
    """
    parts = [in_case(read_text(table, column), case).fill_null("") for column in columns]
    ids = parts[0] if len(parts) == 1 else _join(parts)
    checked = ~ids.is_in(list(allowed))
    for column, part in zip(columns, parts, strict=True):
        faults = {
            f"the id is empty{advice}": part == "",
            f"a placeholder stands for the id{advice}": _matches(part, rf"(?i)^(?:{_NO_ID})$"),
            "the id was saved as a number and may have lost digits; export the column as text": (
                _matches(table.text(column), _SAVED_AS_NUMBER)
            ),
        }
        for reason, where in faults.items():
            table.reject("id", column, where & checked, reason)
    return ids


def split_ids(ids: pl.Series, columns: Sequence[str]) -> list[pl.Series]:
    """The cells from which `read_ids` would make these ids."""
    if len(columns) == 1:
        return [ids]
    parts = ids.str.split(ID_SEPARATOR)
    if (misfits := ids.filter(parts.list.len() != len(columns))).len():
        raise UserError(
            f"The id {misfits[0]!r} does not have one part for each of {', '.join(columns)}. "
            "Name as many columns in `labels.id` as the ledger's ids have."
        )
    unescaped = {escape: text for text, escape in _ESCAPES.items()}
    return [parts.list.get(place).str.replace_many(unescaped) for place in range(len(columns))]


def _join(parts: list[pl.Series]) -> pl.Series:
    # Escaped, so that a/b with c is not a with b/c.
    if any(part.str.contains_any(list(_ESCAPES)).any() for part in parts):
        parts = [part.str.replace_many(_ESCAPES) for part in parts]
    return pl.select(pl.concat_str(parts, separator=ID_SEPARATOR)).to_series()


def _matches(text: pl.Series, pattern: str) -> pl.Series:
    return text.str.contains(pattern).fill_null(False)
