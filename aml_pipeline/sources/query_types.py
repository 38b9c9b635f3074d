"""Types for a query's columns, from their values. What no type holds exactly becomes text."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any

import pyarrow as pa

_TYPES = {
    bool: pa.bool_(),
    int: pa.int64(),
    float: pa.float64(),
    str: pa.string(),
    date: pa.date32(),
}
_DECIMAL_DIGITS = 38
_EXACT_IN_A_FLOAT = 2**53


def as_array(values: Sequence[Any], decimal_mark: str) -> pa.Array:
    """One chunk of a column, in the type that suits this chunk."""
    with suppress(pa.ArrowException, ArithmeticError, TypeError, ValueError):
        if (array := _typed(values)) is not None:
            return array
    return _as_texts(values, decimal_mark)


def common_type(types: set[pa.DataType], has_long_integers: bool) -> pa.DataType:
    """The type that holds every chunk of a column. A column of nothing but NULL is text."""
    types = types - {pa.null()}
    if types and all(map(pa.types.is_decimal, types)):
        scale = max(one.scale for one in types)
        whole_digits = max(one.precision - one.scale for one in types)
        fits = whole_digits + scale <= _DECIMAL_DIGITS
        return pa.decimal128(_DECIMAL_DIGITS, scale) if fits else pa.string()
    if types == {pa.int64(), pa.float64()} and not has_long_integers:
        return pa.float64()
    return types.pop() if len(types) == 1 else pa.string()


def holds_long_integer(array: pa.Array) -> bool:
    """Whether it has an integer that a float would round."""
    if array.type != pa.int64():
        return False
    return bool((abs(array.drop_null().to_numpy().astype(float)) >= _EXACT_IN_A_FLOAT).any())


def converted(array: pa.Array, wanted: pa.DataType, decimal_mark: str) -> pa.Array:
    if wanted == pa.string() and array.type != wanted:
        return _as_texts(array.to_pylist(), decimal_mark)
    return array.cast(wanted)


def _typed(values: Sequence[Any]) -> pa.Array | None:
    kinds = set(map(type, values)) - {type(None)}
    if not kinds:
        return pa.nulls(len(values))
    if kinds == {int, float}:
        return pa.array(values, pa.float64())  # this refuses an integer that it would round
    if len(kinds) > 1:
        return None
    kind = kinds.pop()
    if kind is Decimal:
        # Arrow would turn NaN into an empty cell.
        is_finite = all(value is None or value.is_finite() for value in values)
        return pa.array(values) if is_finite else None
    if kind in (datetime, time):
        zoned = {value.tzinfo is not None for value in values if value is not None}
        if zoned == {False}:
            return pa.array(values)
        is_instant = kind is datetime and zoned == {True}
        return pa.array(values, pa.timestamp("us", "UTC")) if is_instant else None
    return pa.array(values, _TYPES[kind]) if kind in _TYPES else None


def _as_texts(values: Sequence[Any], decimal_mark: str) -> pa.Array:
    texts = [None if value is None else _as_text(value, decimal_mark) for value in values]
    return pa.array(texts, pa.string())


def _as_text(value: Any, decimal_mark: str) -> str:
    """The value as a CSV file would spell it."""
    if isinstance(value, bytes | bytearray | memoryview):
        return value.hex()
    if isinstance(value, Decimal):
        whole, _, fraction = f"{value:f}".partition(".")
        return decimal_mark.join(filter(None, [whole, fraction.rstrip("0")]))
    if isinstance(value, float):
        is_whole = value.is_integer() and abs(value) <= _EXACT_IN_A_FLOAT
        return str(int(value)) if is_whole else repr(value).replace(".", decimal_mark)
    return str(value)
