"""Which way a booking's money went: by a flag, by the amount's sign, or by its column."""

import polars as pl

from aml_pipeline.errors import UserError
from aml_pipeline.settings.bookings import BookingsSource, DebitSign
from aml_pipeline.sources.payments import read_amounts
from aml_pipeline.sources.raw_table import RawTable
from aml_pipeline.sources.values.text import per_distinct, read_text

# Each pair has the flag of money going out, and then that of money coming in.
FLAGS = [
    *(("d", "c"), ("dr", "cr"), ("db", "cr"), ("dbt", "cdt"), ("dbit", "crdt")),
    *(("debit", "credit"), ("débit", "crédit"), ("debet", "kredit"), ("d", "k")),
    *(("s", "h"), ("soll", "haben"), ("af", "bij"), ("-", "+")),
    *(("out", "in"), ("outgoing", "incoming"), ("outbound", "inbound"), ("outflow", "inflow")),
    *(("withdrawal", "deposit"), ("sent", "received")),
    ("rc", "rd"),  # MT940's reversals of a credit and of a debit
]
TELLING_ROWS = 20  # fewer debits than this may all be reversals
_MOST_REVERSALS = 0.25  # as a share of the debits


def read_movements(
    table: RawTable, source: BookingsSource, mark: str | None, usual_sign: DebitSign | None
) -> pl.DataFrame:
    """For each row: its `amount` without a sign, `is_debit` and `is_reversal`.

    A reversal moves the money back, so a reversed debit is a credit.
    """
    columns = source.columns
    is_debit: pl.Series | None
    if columns.debit and columns.credit:
        amounts, is_debit = _read_two_columns(table, columns.debit, columns.credit, mark)
    else:
        amounts = read_amounts(table, columns.amount, mark, required=True)
        is_debit = _read_flags(table, columns.direction, source) if columns.direction else None
    if is_debit is None:
        is_debit, is_reversal = amounts < 0, amounts.is_null() & False
    else:
        sign = source.debit_sign or _debit_sign(table, amounts.filter(is_debit), usual_sign)
        is_reversal = (amounts < 0).zip_with(~is_debit | (sign == "positive"), amounts > 0)
    movements = {"amount": amounts.abs(), "is_debit": is_debit ^ is_reversal}
    return pl.DataFrame(movements | {"is_reversal": is_reversal})


def why_unsigned(file: object, source: BookingsSource) -> str:
    """The message for a file in which nothing tells debits from credits."""
    return (
        f"{file}: no amount in column {source.columns.amount!r} is negative, so nothing shows "
        "which bookings are debits. Name the column of the flag in `columns.direction`, or export "
        "debits with a minus."
    )


def _read_flags(table: RawTable, column: str, source: BookingsSource) -> pl.Series:
    meanings = {flag: flag == debit for debit, credit in FLAGS for flag in (debit, credit)}
    meanings |= {flag.lower(): True for flag in source.debit_values}
    meanings |= {flag.lower(): False for flag in source.credit_values}

    def meaning(flags: pl.Series) -> pl.Series:
        plain = flags.str.to_lowercase().str.strip_suffix(".")
        return plain.replace_strict(meanings, default=None, return_dtype=pl.Boolean)

    flags = read_text(table, column)
    is_debit = per_distinct(flags, meaning)
    table.reject("direction", column, flags.is_null(), "the direction is missing")
    reason = "not a flag such as D or C; add it to `debit_values` or `credit_values`"
    table.reject("direction", column, is_debit.is_null(), reason)
    if source.debit_values and is_debit.all():
        _reject_deposits(table, column, flags, source)
    return is_debit


def _reject_deposits(
    table: RawTable, column: str, flags: pl.Series, source: BookingsSource
) -> None:
    """Where W stands for a withdrawal, D stands for a deposit and not for a debit."""
    listed, flags = [flag.lower() for flag in source.debit_values], flags.str.to_lowercase()
    if "d" not in listed and flags.is_in(listed).any():
        reason = "it may mean debit or deposit here; add it to `debit_values` or `credit_values`"
        table.reject("direction", column, flags.eq_missing("d"), reason)


def _read_two_columns(
    table: RawTable, debit: str, credit: str, mark: str | None
) -> tuple[pl.Series, pl.Series]:
    """The unused column may be empty or hold 0."""
    debits, credits = (read_amounts(table, name, mark, required=False) for name in (debit, credit))
    has_debit, has_credit = debits.fill_null(0) != 0, credits.fill_null(0) != 0
    reason = f"column {credit!r} has an amount too, so the direction is unclear"
    table.reject("direction", debit, has_debit & has_credit, reason)
    table.reject("amount", debit, debits.is_null() & credits.is_null(), "the amount is missing")
    is_debit = has_debit | credits.is_null()
    return debits.zip_with(is_debit, credits), is_debit


def _debit_sign(table: RawTable, debits: pl.Series, usual: DebitSign | None) -> DebitSign:
    """The sign that most debits have. A few rows cannot overrule the dataset's earlier files."""
    positive, negative = int((debits > 0).sum()), int((debits < 0).sum())
    count = positive + negative
    if not count or (usual and count < TELLING_ROWS):
        return usual or "positive"
    if min(positive, negative) > _MOST_REVERSALS * count:
        if usual:
            return usual
        raise UserError(
            f"{table.file}: {positive:,} debits are positive and {negative:,} are negative, so it "
            "is unclear which are reversals. Set `debit_sign` to the sign of an ordinary debit."
        )
    sign: DebitSign = "negative" if negative > positive else "positive"
    table.shown["debit_sign"] = sign
    return sign
