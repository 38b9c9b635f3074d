"""Labels that are kept apart from the payments."""

import re
from typing import Literal

import polars as pl

from aml_pipeline.errors import UserError
from aml_pipeline.settings.sources import LabelFile, LedgerSource, Spelling
from aml_pipeline.sources.files import DataFile, find_tables
from aml_pipeline.sources.overlap import keep_latest, number_files
from aml_pipeline.sources.raw_table import read_table
from aml_pipeline.sources.values.labels import label_table, read_labels
from aml_pipeline.sources.values.text import read_ids, read_text
from aml_pipeline.sources.values.times import TimeReader

Labelled = Literal["payment", "account"]
_GUARDED = r"^'([=+\-@])"  # our own CSV exports put an apostrophe before such ids


def read_label_files(
    settings: LabelFile, source: LedgerSource, times: TimeReader
) -> tuple[list[pl.DataFrame], list[pl.DataFrame]]:
    """Each file's labels, and each file's rejected rows."""
    inherited = {name: getattr(source, name) for name in Spelling.model_fields}
    own = settings.model_dump(include=set(inherited), exclude_unset=True, exclude_none=True)
    spelling = Spelling(**inherited | own)
    files = find_tables(settings.path)
    read = [_read_file(file, settings, spelling, source.missing, times) for file in files]
    return [labels for labels, _ in read], [rejected for _, rejected in read]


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
) -> tuple[pl.DataFrame, pl.DataFrame]:
    label, typology = settings.label, settings.typology
    dates = [settings.known_at, settings.active_from, settings.active_to]
    table = read_table(file, spelling, [*settings.id, label, typology, *dates])
    start = times.read_optional(table, settings.active_from)
    end = times.read_optional(table, settings.active_to, until=True)
    if settings.active_to:
        table.reject("time", settings.active_to, end < start, "the activity ends before it begins")
    columns: dict[str, pl.Series | pl.Expr] = {
        "id": read_ids(table, settings.id).str.replace(_GUARDED, "$1"),
        "label": read_labels(table, label, missing) if label else pl.lit(1),
        "known_at": times.read_optional(table, settings.known_at),
        "active_from": start,
        "active_to": end,
        "typology": read_text(table, typology),
    }
    return label_table(table.assemble(columns)), table.rejected()
