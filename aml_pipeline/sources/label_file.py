"""Labels that are kept apart from the payments or the nodes."""

from dataclasses import replace
from pathlib import Path

import polars as pl

from aml_pipeline.errors import UserError
from aml_pipeline.settings.sources import (
    GraphSource,
    LabelFile,
    Labelled,
    LedgerLabelFile,
    LedgerSource,
    Spelling,
    column_key,
)
from aml_pipeline.sources.accounts import without_quotes
from aml_pipeline.sources.files import DataFile, find_paths, find_tables, list_files
from aml_pipeline.sources.header import find_named_header, locate_columns
from aml_pipeline.sources.parties import Parties, known_customers
from aml_pipeline.sources.raw_table import RawTable, column_names, read_table
from aml_pipeline.sources.tables import LABEL_SCHEMA
from aml_pipeline.sources.values.labels import label_table, read_labels
from aml_pipeline.sources.values.origins import ALERT_ID, read_origins
from aml_pipeline.sources.values.text import read_ids, read_text
from aml_pipeline.sources.values.times import TimeReader

_GUARDED = r"(^|/)'([=+\-@])"  # our own CSV exports put an apostrophe before such ids


def listed_label_files(labels: LabelFile | None) -> set[Path]:
    """They are only listed, since trouble with a label file must not stop scoring."""
    return list_files(labels.path).files if labels else set()


def find_label_paths(labels: LabelFile | None) -> list[Path]:
    """A folder may be empty, since it waits for its first sheet."""
    return find_paths(labels.path, required=not labels.path.is_dir()) if labels else []


def read_label_files(
    settings: LabelFile, source: LedgerSource | GraphSource, times: TimeReader
) -> list[list[pl.DataFrame]]:
    """Three lists: each file's labels, its rejected rows, and what those rows are about."""
    files = find_tables(settings.path, required=not settings.path.is_dir())
    if not files:
        about = LABEL_SCHEMA.to_frame().select("id", "active_from", "active_to")
        return [[LABEL_SCHEMA.to_frame()], [], [about]]
    read = [_read_file(file, settings, source, times) for file in files]
    return [list(frames) for frames in zip(*read, strict=True)]


def check_labelled(
    settings: LedgerLabelFile,
    source: LedgerSource,
    ids: pl.Series,
    payments: pl.DataFrame,
    parties: Parties,
) -> None:
    """Refuse label files that name another kind of thing than the settings lead one to expect."""
    found = settings.of or _what_ids_name(source, ids.unique(), payments, parties)
    if found == "account" and source.unit == "payment":
        raise UserError(
            f"{settings.path} labels accounts, and an account's label says nothing of any one "
            "payment. Set `unit: account`, or `labels.of: payment` if these are payment ids."
        )
    if found == "customer" and source.unit != "customer":
        raise UserError(
            f"{settings.path} labels customers, and a customer's label says nothing of any one "
            f"{source.unit}. Set `unit: customer`, or `labels.of: {source.unit}` if these are "
            f"{source.unit} ids."
        )
    if found != "payment" and source.columns.label:
        raise UserError(
            f"{settings.path} labels {found}s, but column {source.columns.label!r} labels "
            "payments. Remove `labels` or `columns.label`, or set `labels.of: payment` if these "
            "are payment ids."
        )
    if found != source.labelled:
        raise UserError(
            f"The ids in {settings.path} look like those of {found}s, not {source.labelled}s. "
            f"Set `labels.of: {found}`, or `labels.of: {source.labelled}` if that is wrong."
        )


def _what_ids_name(
    source: LedgerSource, ids: pl.Series, payments: pl.DataFrame, parties: Parties
) -> Labelled:
    def found_in(*columns: str) -> int:
        listed = [payments[name].filter(payments[name].is_in(ids.implode())) for name in columns]
        return pl.concat(listed).n_unique()

    as_payments, as_accounts = found_in("id"), found_in("sender", "receiver")
    as_customers, named = (
        ids.is_in(known_customers(parties).implode()).sum(),
        source.labels_named_after,
    )
    if not (as_payments or as_accounts or as_customers):
        return source.labelled
    # Where two kinds are numbered from 1, the ids fit both.
    if as_accounts and named == "account":
        return "account"
    as_others = max(as_payments, as_accounts)
    is_expected = source.labelled == "customer" and 2 * as_customers >= as_others
    if is_expected or as_customers > 2 * as_others or (as_customers and named == "customer"):
        return "customer"
    if (named or source.unit) == "payment":
        return "account" if as_accounts > 2 * as_payments else "payment"
    return "payment" if as_payments > 2 * as_accounts else "account"


def _read_file(
    file: DataFile, settings: LabelFile, source: LedgerSource | GraphSource, times: TimeReader
) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame]:
    label, typology = settings.label, settings.typology
    dates = [settings.known_at, settings.active_from, settings.active_to]
    declared = [*settings.id, label, typology, settings.origin, *dates]
    spelling = settings.spelling(source)
    if _has_alert_ids(file, spelling, [name for name in declared if name]):
        declared.append(ALERT_ID)
    table = read_table(file, spelling, declared)
    start, end = read_activity(table, settings.active_from, settings.active_to, times)
    ids = _read_ids(table, settings, source)
    columns: dict[str, pl.Series | pl.Expr] = {
        "id": ids,
        "label": read_labels(table, label, source.missing) if label else pl.lit(1),
        "known_at": times.read_optional(table, settings.known_at),
        "active_from": start,
        "active_to": end,
        "typology": read_text(table, typology),
        "origin": read_origins(table, settings.origin),
    }
    about = pl.DataFrame({"id": ids, "active_from": start, "active_to": end}).filter(~table.sound())
    # Dates that run backwards say nothing about when.
    dates_hold = (pl.col("active_from") <= pl.col("active_to")).fill_null(True)
    about = about.with_columns(pl.when(dates_hold).then(pl.exclude("id")).name.keep())
    guessed = _ids_in_misshapen_rows(table, settings, source).to_frame("id")
    about = pl.concat([about, guessed], how="diagonal")
    return label_table(table.assemble(columns)), table.rejected(), about


def _has_alert_ids(file: DataFile, spelling: Spelling, declared: list[str]) -> bool:
    """Whether the file has the column of our verdict sheets, and no setting gives it a meaning."""
    if file.is_parquet:
        names = column_names(file, spelling)
    else:
        names = find_named_header(file, spelling, declared).names
    return [column_key(name) for name in (*names, *declared)].count(column_key(ALERT_ID)) == 1


def read_activity(
    table: RawTable, first: str | None, last: str | None, times: TimeReader
) -> tuple[pl.Series, pl.Series]:
    """When each row's activity began and ended, from the columns `first` and `last`."""
    start, end = times.read_optional(table, first), times.read_ends(table, last)
    if last:
        table.reject("time", last, end < start, "the activity ends before it begins")
    return start, end


def read_named_ids(
    table: RawTable, columns: list[str], source: LedgerSource | GraphSource, of: str
) -> pl.Series:
    """The ids of things of the kind `of`, as the dataset spells them."""
    if isinstance(source, LedgerSource) and of == "account":
        ids = without_quotes(read_ids(table, columns, case=source.account_case), source)
    else:
        ids = read_ids(table, columns)
    return ids.str.replace_all(_GUARDED, "$1$2")


def _read_ids(
    table: RawTable, settings: LabelFile, source: LedgerSource | GraphSource
) -> pl.Series:
    of = source.labelled if isinstance(source, LedgerSource) else "node"
    return read_named_ids(table, settings.id, source, of)


def _ids_in_misshapen_rows(
    table: RawTable, settings: LabelFile, source: LedgerSource | GraphSource
) -> pl.Series:
    """Their fields may have moved, so any that are as far apart as the id's columns could be it."""
    fields = table.rejected().filter(kind="shape")["value"].str.split(table.delimiter or ",")
    if fields.is_empty():
        return pl.Series(dtype=pl.String)
    header = find_named_header(table.file, table.spelling, table.cells.columns)
    positions = locate_columns(table.file, header.names, table.cells.columns)
    flat, first = fields.explode(), positions[settings.id[0]]
    cells = pl.DataFrame({name: flat.shift(first - positions[name]) for name in settings.id})
    lines = pl.int_range(len(cells), eager=True)
    return _read_ids(replace(table, cells=cells, lines=lines, faults=[]), settings, source)
