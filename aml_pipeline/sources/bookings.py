"""A table's rows as bookings: each is one own account's side of a payment.

A booking has the columns of a payment, with its account as the sender of a debit or the receiver
of a credit, and those of BOOKING. `pairing.py` and `sides.py` make payments of bookings.
"""

from dataclasses import replace

import polars as pl

from aml_pipeline.settings.bookings import NO_COUNTERPARTY, BookingsSource, DebitSign
from aml_pipeline.sources.accounts import read_accounts, without_quotes
from aml_pipeline.sources.directions import read_movements
from aml_pipeline.sources.layout import LedgerFormat
from aml_pipeline.sources.payments import assemble_rows, find_mark, read_currencies
from aml_pipeline.sources.raw_table import RawTable
from aml_pipeline.sources.values.text import holds_value, only_where, read_text
from aml_pipeline.sources.values.times import TimeReader

BOOKING = pl.Schema(
    {"reference": pl.String(), "is_debit": pl.Boolean(), "is_reversal": pl.Boolean()}
)
ACCOUNT = pl.when("is_debit").then("sender").otherwise("receiver").alias("account")
COUNTERPARTY = pl.when("is_debit").then("receiver").otherwise("sender").alias("counterparty")
_NO_REFERENCE = r"(?i)^(?:not ?provided|nonref|0+)$"  # what SEPA and SWIFT write for none


def read_bookings(
    table: RawTable, source: BookingsSource, times: TimeReader, debit_sign: DebitSign | None
) -> pl.DataFrame:
    """The sound rows. `debit_sign` is that of the dataset's earlier files."""
    columns, mark = source.columns, find_mark(table, source)
    time = times.read(table, columns.time)
    accounts = without_quotes(read_accounts(table, columns.account, source), source)
    others = _read_counterparties(table, source)
    amounts, is_debit, is_reversal = read_movements(table, source, mark, debit_sign)
    currencies = read_currencies(table, columns.currency, required=True)
    references = read_text(table, columns.payment)
    is_reference = holds_value(references) & ~references.str.contains(_NO_REFERENCE)
    fields = {
        "time": time,
        "sender": accounts.zip_with(is_debit, others),
        "receiver": others.zip_with(is_debit, accounts),
        "amount": amounts,
        "currency": currencies,
        # These differ only once a credit in another currency has joined its debit.
        "amount_received": only_where(amounts, currencies.is_not_null()),
        "currency_received": currencies,
        "reference": only_where(references, is_reference),
        "is_debit": is_debit,
    }
    return assemble_rows(table, source, times, mark, fields, {"is_reversal": is_reversal})


def _read_counterparties(table: RawTable, source: BookingsSource) -> pl.Series:
    columns = source.columns.counterparty
    if not columns:
        return table.nulls(pl.String).fill_null(NO_COUNTERPARTY)
    is_named = holds_value(table.text(columns[-1]))
    own = replace(table, faults=[])
    names = without_quotes(read_accounts(own, columns, source), source)
    named_lines = table.lines.filter(is_named).implode()
    faults = (found.filter(pl.col("line").is_in(named_lines)) for found in own.faults)
    table.faults += filter(len, faults)
    return only_where(names, is_named).fill_null(NO_COUNTERPARTY)


FORMAT = LedgerFormat(lambda source: source)
