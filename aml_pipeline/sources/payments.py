"""A table's rows as payments, each with its label beside it."""

from dataclasses import replace

import polars as pl

from aml_pipeline.errors import UserError
from aml_pipeline.settings.sources import LedgerSource, column_key
from aml_pipeline.sources.accounts import apart_from_senders, read_accounts, without_quotes
from aml_pipeline.sources.attributes import NUMBER, read_attribute
from aml_pipeline.sources.payment_ids import LABEL_FIELDS, hash_content
from aml_pipeline.sources.raw_table import RawTable
from aml_pipeline.sources.tables import ATTRIBUTE
from aml_pipeline.sources.values.labels import read_labels
from aml_pipeline.sources.values.numbers import drop_currency_sign, find_decimal_mark, read_numbers
from aml_pipeline.sources.values.text import per_distinct, read_ids, read_text
from aml_pipeline.sources.values.times import TimeReader

# A label that could not be read is unknown, also where a missing one would be licit.
DOUBTFUL = "label_unread"
LABEL_TEXT = "label_text"  # as it was written, since its meaning may change after its file has gone
LABEL_COLUMNS = (*LABEL_FIELDS, LABEL_TEXT, DOUBTFUL)


def declared_columns(source: LedgerSource) -> list[str]:
    named = [column for _, column in source.columns if column]
    spread = [[column] if isinstance(column, str) else column for column in named]
    return [column for columns in spread for column in columns] + source.attributes


def without_labels(source: LedgerSource) -> LedgerSource:
    columns = source.columns.model_copy(update=dict.fromkeys(LABEL_FIELDS))
    return source.model_copy(update={"columns": columns, "labels": None})


def read_payments(table: RawTable, source: LedgerSource, times: TimeReader) -> pl.DataFrame:
    """The sound rows. Attributes have both their readings, and ids are null unless declared.

    A payment whose label cannot be read stays, since scoring needs no label.
    """
    mark = find_mark(table, source)
    fields = _read_fields(table, source, times, mark)
    # These are not hashed, so that they change no payment's id.
    parties = {
        "sender": without_quotes(fields["sender"], source),
        "receiver": apart_from_senders(without_quotes(fields["receiver"], source), source),
    }
    return assemble_rows(table, source, times, mark, fields, parties)


def find_mark(table: RawTable, source: LedgerSource) -> str | None:
    """The decimal mark. It first takes any currency sign off the amounts."""
    for column in source.columns.amounts:
        drop_currency_sign(table, column)
    numeric = [name for name in source.attributes if name not in source.text_attributes]
    return find_decimal_mark(table, [*source.columns.amounts, *numeric])


def assemble_rows(
    table: RawTable,
    source: LedgerSource,
    times: TimeReader,
    mark: str | None,
    fields: dict[str, pl.Series],
    unhashed: dict[str, pl.Series],
) -> pl.DataFrame:
    """The sound rows of these fields, with their ids, attributes, ties and labels."""
    columns = source.columns
    attributes = {name: read_attribute(table, name, mark) for name in source.attributes}
    ids = read_ids(table, [columns.id]) if columns.id else table.nulls(pl.String)
    verdicts, label_faults = _read_verdicts(table, source, times)
    content = list(fields.values())
    for name in sorted(attributes, key=column_key):
        content += attributes[name].content()
    fields |= {ATTRIBUTE + name: readings.text for name, readings in attributes.items()}
    fields |= {NUMBER + name: readings.number for name, readings in attributes.items()}
    fields |= {"tie": hash_content(content)} | verdicts
    payments = table.assemble({"id": ids} | fields | unhashed)
    table.faults += label_faults
    return payments


def _read_fields(
    table: RawTable, source: LedgerSource, times: TimeReader, mark: str | None
) -> dict[str, pl.Series]:
    """In the order in which they are hashed."""
    columns = source.columns
    return {
        "time": times.read(table, columns.time),
        "sender": read_accounts(table, columns.sender, source),
        "receiver": read_accounts(table, columns.receiver, source),
        "amount": read_amounts(table, columns.amount, mark, required=True),
        "currency": read_currencies(table, columns.currency, required=True),
        "amount_received": read_amounts(table, columns.amount_received, mark, required=False),
        "currency_received": read_currencies(table, columns.currency_received, required=False),
    }


def _read_verdicts(
    table: RawTable, source: LedgerSource, times: TimeReader
) -> tuple[dict[str, pl.Series], list[pl.DataFrame]]:
    """The label's columns, and their faults."""
    columns, own = source.columns, replace(table, faults=[], shown={})
    verdicts = {
        "label": table.nulls(pl.Int8),
        "known_at": table.nulls(pl.Int64),
        "typology": table.nulls(pl.String),
        LABEL_TEXT: table.nulls(pl.String),
    }
    is_unread = pl.repeat(columns.label is not None, len(table.lines), eager=True)
    if not columns.label or columns.label not in table.cells.columns:
        return verdicts | {DOUBTFUL: is_unread}, []
    verdicts["label"] = read_labels(own, columns.label, source.missing)
    verdicts[LABEL_TEXT] = own.text(columns.label)
    verdicts["typology"] = read_text(own, columns.typology)
    try:
        verdicts["known_at"] = times.read_optional(own, columns.known_at)
    except UserError as error:
        assert columns.known_at
        own.reject("label", columns.known_at, own.text(columns.known_at).is_not_null(), str(error))
    is_unread = ~own.sound()
    verdicts["label"] = verdicts["label"].set(is_unread, None)
    faults = [found.with_columns(kind=pl.lit("label")) for found in own.faults]
    return verdicts | {DOUBTFUL: is_unread}, faults


def read_amounts(
    table: RawTable, column: str | None, mark: str | None, required: bool
) -> pl.Series:
    if not column:
        return table.nulls(pl.Float64)
    amounts = read_numbers(table, column, mark, "amount").fill_nan(None)
    table.reject("amount", column, amounts.is_infinite(), "the amount is infinite")
    if required:
        table.reject("amount", column, amounts.is_null(), "the amount is missing")
    return amounts


def read_currencies(table: RawTable, column: str | None, required: bool) -> pl.Series:
    if not column:
        return table.nulls(pl.String)

    def capitalise_codes(names: pl.Series) -> pl.Series:
        return names.str.to_uppercase().zip_with(names.str.contains("^[a-z]{3}$"), names)

    currencies = per_distinct(read_text(table, column), capitalise_codes)
    if required:
        table.reject("amount", column, currencies.is_null(), "the currency is missing")
    return currencies
