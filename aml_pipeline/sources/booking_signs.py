"""Tells an export of bookings from a ledger of payments.

A payment's row says who paid whom. A booking's row holds an account and its counterparty, and
something else in the row says which of them paid. Read as payments, its credits run backwards.
"""

import re
from contextlib import suppress
from dataclasses import replace

import polars as pl

from aml_pipeline.errors import UserError
from aml_pipeline.settings.sources import LedgerSource, column_key
from aml_pipeline.sources.data_file import DataFile
from aml_pipeline.sources.directions import FLAGS
from aml_pipeline.sources.raw_table import RawTable, column_names, read_pieces, read_table
from aml_pipeline.sources.values.numbers import cell_numbers, drop_currency_sign

_FLAG_PAIRS = [set(pair) for pair in FLAGS]
_FLAG_NAME = re.compile(r"debit.*credit|credit.*debit|cdtdbt|dr\W?cr|cr\W?dr|^is(debit|credit)$")
_SAMPLED_ROWS = 5_000
_FEWEST_SIGNED_ROWS = 50
_MOST_REFUNDS = 0.25  # as a share of the amounts
_RARE = 0.05


def refuse_bookings(files: list[DataFile], source: LedgerSource) -> None:
    """Looks at every column of the largest file, since the telling one is seldom declared."""
    if source.sender_always_pays or source.format != "ledger":  # known layouts hold payments
        return
    file, sign = max(files, key=lambda file: file.path.stat().st_size), None
    # Trouble with a declared column is reported by the reader, and the others may hold anything.
    with suppress(UserError):
        sign = _find_sign(file, files, source)
    if sign:
        sender, receiver = ", ".join(source.columns.sender), ", ".join(source.columns.receiver)
        raise UserError(
            f"{file}: {sign}. So its rows seem to be bookings, in which money goes either way "
            f"between {sender!r} and {receiver!r}. Read them with `format: bookings`, which "
            f"`aml add` proposes. If {sender!r} does pay in every row, set "
            "`sender_always_pays: true`."
        )


def _find_sign(file: DataFile, files: list[DataFile], source: LedgerSource) -> str | None:
    """What shows that the rows are bookings, or None."""
    amount = source.columns.amount
    names = [name for name in column_names(file, source) if name]
    others = [name for name in names if column_key(name) != column_key(amount)]
    piece = next(read_pieces(file, source, [amount, *others]))
    # Evenly spaced rows could all be debits, since a payment's two sides often take turns.
    count = len(piece.lines)
    rows = pl.int_range(count, eager=True).sample(min(count, _SAMPLED_ROWS), seed=0)
    sample = replace(piece, cells=piece.cells[rows], lines=piece.lines[rows])
    for column in others:
        if flags := _flags(sample, column, files):
            return f"column {column!r} is a debit or credit flag, with the values {flags}"
    amounts = _amounts(sample, amount)
    for column in others:
        if _take_turns(amounts, _amounts(sample, column)):
            return (
                f"column {amount!r} is empty or 0 where column {column!r} has an amount, so one "
                "holds the money that goes out and the other the money that comes in"
            )
    negative, positive = (amounts < 0).sum(), (amounts > 0).sum()
    has_both_signs = negative > _MOST_REFUNDS * len(amounts) and positive > _RARE * len(amounts)
    if has_both_signs and len(amounts) >= _FEWEST_SIGNED_ROWS:
        share = negative / len(amounts)
        return f"{share:.0%} of column {amount!r} is negative, which is too much for refunds"
    return None


def _flags(sample: RawTable, column: str, files: list[DataFile]) -> str | None:
    """The two values of a column that says which way the money went, or None."""

    def words(table: RawTable) -> set[str]:
        return set(table.text(column).drop_nulls().unique().str.to_lowercase())

    found = words(sample)
    if column in sample.file.partition:
        values = [file.partition.get(column) for file in files]
        found = {str(value).lower() for value in values if value is not None}
    elif len(found) == 1 and any(found < pair for pair in _FLAG_PAIRS):
        # The file may hold all of its debits before its first credit.
        found = words(read_table(sample.file, sample.spelling, [column]))
    return " and ".join(map(repr, sorted(found))) if are_flags(column, found) else None


def are_flags(column: str, words: set[str]) -> bool:
    """Whether a column with these values, in lower case, says which way the money went."""
    name = column_key(column)
    if "card" in name:  # a card may be a debit or a credit card
        return False
    return words in _FLAG_PAIRS or (len(words) == 2 and bool(_FLAG_NAME.search(name)))


def _amounts(sample: RawTable, column: str) -> pl.Series:
    """With 0 for what is not a number. Only signs matter here, so either decimal mark will do."""
    drop_currency_sign(sample, column)
    numbers = cell_numbers(sample, column, ".").fill_null(cell_numbers(sample, column, ","))
    return numbers.fill_nan(0).fill_null(0)


def _take_turns(amounts: pl.Series, others: pl.Series) -> bool:
    """Whether nearly every row has one of the two amounts, and hardly any has both."""
    beside_none, beside_some = others.filter(amounts == 0), others.filter(amounts != 0)
    # A column of 0s and 1s is no amount, though it may say why a row has none.
    is_amount = beside_none.filter(beside_none != 0).n_unique() > 1
    fills_gaps = (beside_none == 0).sum() <= _RARE * len(beside_none)
    stays_out = (beside_some != 0).sum() < _RARE * len(beside_some)
    return is_amount and fills_gaps and stays_out
