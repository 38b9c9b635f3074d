"""Labels that are kept apart from the payments."""

import re
from dataclasses import replace
from typing import Literal

import polars as pl

from aml_pipeline.errors import UserError
from aml_pipeline.settings.sources import LabelFile, LedgerSource, Spelling
from aml_pipeline.sources.files import DataFile, find_tables
from aml_pipeline.sources.header import find_named_header, locate_columns
from aml_pipeline.sources.overlap import keep_latest, number_files
from aml_pipeline.sources.raw_table import RawTable, read_table
from aml_pipeline.sources.values.labels import label_table, read_labels
from aml_pipeline.sources.values.text import read_ids, read_text
from aml_pipeline.sources.values.times import TimeReader

Labelled = Literal["payment", "account"]
_GUARDED = r"^'([=+\-@])"  # our own CSV exports put an apostrophe before such ids


def read_label_files(
    settings: LabelFile, source: LedgerSource, times: TimeReader
) -> list[list[pl.DataFrame]]:
    """Three lists: each file's labels, its rejected rows, and what those rows are about."""
    inherited = {name: getattr(source, name) for name in Spelling.model_fields}
    own = settings.model_dump(include=set(inherited), exclude_unset=True, exclude_none=True)
    spelling = Spelling(**inherited | own)
    files = find_tables(settings.path)
    read = [_read_file(file, settings, spelling, source.missing, times) for file in files]
    return [list(frames) for frames in zip(*read, strict=True)]


def merge_labels(tables: list[pl.DataFrame], labelled: Labelled) -> tuple[pl.DataFrame, int]:
    """A later table's label replaces an earlier one's. Also counts the labels that this changed."""
    key = ["id"] if labelled == "payment" else ["id", "active_from", "active_to"]
    rows = number_files(tables)
    said = [name for name in tables[0].columns if name not in ("file", "line")]
    latest = keep_latest(rows, key)
    changed = rows.join(latest, on=[*key, "label"], how="anti", nulls_equal=True)
    # A verdict that a later-dated one replaces still says what was known until then.
    dated = latest.drop_nulls("known_at").group_by(key).agg(replaced_at=pl.max("known_at"))
    earlier = changed.join(dated, on=key, nulls_equal=True).filter(
        (pl.col("known_at") < pl.col("replaced_at")).fill_null(True)
    )
    history = pl.concat([keep_latest(earlier.drop("replaced_at"), key), latest])
    labels = history.unique(said, keep="first", maintain_order=True)
    return labels, len(changed)


def find_labelled(
    settings: LabelFile, source: LedgerSource, ids: pl.Series, payments: pl.DataFrame
) -> Labelled:
    """Whether the label file names payments or accounts. A use that would mislead is refused."""
    labelled = settings.of or _guess_labelled(settings, source.unit, ids.unique(), payments)
    if labelled == "account" and source.unit == "payment":
        raise UserError(
            f"{settings.path} labels accounts, and an account's label says nothing of any one "
            "payment. Set `unit: account`, or `labels.of: payment` if these are payment ids."
        )
    if labelled == "account" and source.columns.label:
        raise UserError(
            f"{settings.path} labels accounts, but column {source.columns.label!r} labels "
            "payments. Remove `labels` or `columns.label`."
        )
    return labelled


def _guess_labelled(
    settings: LabelFile, unit: Labelled, ids: pl.Series, payments: pl.DataFrame
) -> Labelled:
    def found_in(*columns: str) -> int:
        listed = [payments[name].filter(payments[name].is_in(ids.implode())) for name in columns]
        return pl.concat(listed).n_unique()

    as_payments, as_accounts = found_in("id"), found_in("sender", "receiver")
    # Where both are numbered from 1, the ids fit both.
    if as_accounts and re.search("(?i)account|acct|iban", " ".join(settings.id)):
        return "account"
    if unit == "payment":
        return "account" if as_accounts > 2 * as_payments else "payment"
    return "payment" if as_payments > 2 * as_accounts else "account"


def _read_file(
    file: DataFile, settings: LabelFile, spelling: Spelling, missing: str, times: TimeReader
) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame]:
    label, typology = settings.label, settings.typology
    dates = [settings.known_at, settings.active_from, settings.active_to]
    table = read_table(file, spelling, [*settings.id, label, typology, *dates])
    start = times.read_optional(table, settings.active_from)
    end = times.read_optional(table, settings.active_to, until=True)
    if settings.active_to:
        table.reject("time", settings.active_to, end < start, "the activity ends before it begins")
    ids = _read_ids(table, settings)
    columns: dict[str, pl.Series | pl.Expr] = {
        "id": ids,
        "label": read_labels(table, label, missing) if label else pl.lit(1),
        "known_at": times.read_optional(table, settings.known_at),
        "active_from": start,
        "active_to": end,
        "typology": read_text(table, typology),
    }
    about = pl.DataFrame({"id": ids, "active_from": start, "active_to": end}).filter(~table.sound())
    # Dates that run backwards say nothing about when.
    dates_hold = (pl.col("active_from") <= pl.col("active_to")).fill_null(True)
    about = about.with_columns(pl.when(dates_hold).then(pl.exclude("id")).name.keep())
    guessed = _ids_in_misshapen_rows(table, settings).to_frame("id")
    about = pl.concat([about, guessed], how="diagonal")
    return label_table(table.assemble(columns)), table.rejected(), about


def _read_ids(table: RawTable, settings: LabelFile) -> pl.Series:
    return read_ids(table, settings.id).str.replace(_GUARDED, "$1")


def _ids_in_misshapen_rows(table: RawTable, settings: LabelFile) -> pl.Series:
    """Their fields may have moved, so any that are as far apart as the id's columns could be it."""
    fields = table.rejected().filter(kind="shape")["value"].str.split(table.delimiter or ",")
    if fields.is_empty():
        return pl.Series(dtype=pl.String)
    header = find_named_header(table.file, table.spelling, table.cells.columns)
    positions = locate_columns(table.file, header.names, table.cells.columns)
    flat, first = fields.explode(), positions[settings.id[0]]
    cells = pl.DataFrame({name: flat.shift(first - positions[name]) for name in settings.id})
    lines = pl.int_range(len(cells), eager=True)
    return _read_ids(replace(table, cells=cells, lines=lines, faults=[]), settings)
