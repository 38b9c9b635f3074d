"""One file's rows as payments, each with its label beside it."""

from collections.abc import Iterable

import polars as pl

from aml_pipeline.settings.sources import LedgerSource, column_key
from aml_pipeline.sources.accounts import apart_from_senders, read_accounts
from aml_pipeline.sources.attributes import NUMBER, read_attribute
from aml_pipeline.sources.payment_ids import hash_content, make_ids
from aml_pipeline.sources.raw_table import RawTable, UnsettledError
from aml_pipeline.sources.tables import ATTRIBUTE
from aml_pipeline.sources.values.labels import read_labels
from aml_pipeline.sources.values.numbers import drop_currency_sign, find_decimal_mark, read_numbers
from aml_pipeline.sources.values.text import per_distinct, read_ids, read_text
from aml_pipeline.sources.values.times import TimeReader


def declared_columns(source: LedgerSource) -> list[str]:
    named = [column for _, column in source.columns if column]
    spread = [[column] if isinstance(column, str) else column for column in named]
    return [column for columns in spread for column in columns] + source.attributes


def read_file(
    batches: Iterable[RawTable], source: LedgerSource, times: TimeReader
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """One file's payments, each with an id, and its rejected rows."""
    read, waiting = {}, {}
    for number, table in enumerate(batches):
        try:
            read[number] = read_payments(table, source, times), table.rejected()
        except UnsettledError:
            waiting[number] = table
    for number, table in waiting.items():
        read[number] = read_payments(table, source, times), table.rejected()
    payments, rejected = (pl.concat(read[n][side] for n in sorted(read)) for side in (0, 1))
    if not source.columns.id:
        payments = payments.insert_column(0, make_ids(payments))
    return payments, rejected


def read_payments(table: RawTable, source: LedgerSource, times: TimeReader) -> pl.DataFrame:
    """The sound rows. Attributes have both their readings until `settle_attributes`."""
    columns = source.columns
    for column in filter(None, [columns.amount, columns.amount_received]):
        drop_currency_sign(table, column)
    numeric = [name for name in source.attributes if name not in source.text_attributes]
    mark = find_decimal_mark(table, [columns.amount, columns.amount_received, *numeric])
    fields = _read_fields(table, source, times, mark)
    attributes = {name: read_attribute(table, name, mark) for name in source.attributes}
    verdicts = _read_verdicts(table, source, times)
    ids = {"id": read_ids(table, [columns.id])} if columns.id else {}
    content = list(fields.values())
    for name in sorted(attributes, key=column_key):
        content += attributes[name].content()
    fields |= {ATTRIBUTE + name: readings.text for name, readings in attributes.items()}
    fields |= {NUMBER + name: readings.number for name, readings in attributes.items()}
    fields |= {"tie": hash_content(content)} | verdicts
    # This follows the hash, so that `parties` changes no payment's id.
    fields["receiver"] = apart_from_senders(fields["receiver"], source)
    return table.assemble(ids | fields)


def _read_fields(
    table: RawTable, source: LedgerSource, times: TimeReader, mark: str | None
) -> dict[str, pl.Series]:
    """In the order in which they are hashed."""
    columns = source.columns
    return {
        "time": times.read(table, columns.time),
        "sender": read_accounts(table, columns.sender, source),
        "receiver": read_accounts(table, columns.receiver, source),
        "amount": _read_amounts(table, columns.amount, mark, required=True),
        "currency": _read_currencies(table, columns.currency, required=True),
        "amount_received": _read_amounts(table, columns.amount_received, mark, required=False),
        "currency_received": _read_currencies(table, columns.currency_received, required=False),
    }


def _read_verdicts(
    table: RawTable, source: LedgerSource, times: TimeReader
) -> dict[str, pl.Series]:
    label, known_at, typology = (
        source.columns.label,
        source.columns.known_at,
        source.columns.typology,
    )
    return {
        "label": read_labels(table, label, source.missing) if label else table.nulls(pl.Int8),
        "known_at": times.read_optional(table, known_at),
        "typology": read_text(table, typology),
    }


def _read_amounts(
    table: RawTable, column: str | None, mark: str | None, required: bool
) -> pl.Series:
    if not column:
        return table.nulls(pl.Float64)
    amounts = read_numbers(table, column, mark, "amount").fill_nan(None)
    table.reject("amount", column, amounts.is_infinite(), "the amount is infinite")
    if required:
        table.reject("amount", column, amounts.is_null(), "the amount is missing")
    return amounts


def _read_currencies(table: RawTable, column: str | None, required: bool) -> pl.Series:
    if not column:
        return table.nulls(pl.String)

    def capitalise_codes(names: pl.Series) -> pl.Series:
        return names.str.to_uppercase().zip_with(names.str.contains("^[a-z]{3}$"), names)

    currencies = per_distinct(read_text(table, column), capitalise_codes)
    if required:
        table.reject("amount", column, currencies.is_null(), "the currency is missing")
    return currencies
