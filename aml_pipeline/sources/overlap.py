"""Payments that stand in several files count once, as the last of those files has them."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from aml_pipeline.sources.matching import is_repeated, without_rows
from aml_pipeline.sources.payment_ids import LABEL_FIELDS, recount_parts
from aml_pipeline.sources.values.labels import label_table
from aml_pipeline.sources.verdicts import count_disputes

_FILE_NUMBER = "file_number"


@dataclass(frozen=True)
class Merged:
    """The payments of all files, their labels, and what was merged on the way."""

    payments: pl.DataFrame
    labels: pl.DataFrame
    counts: dict[str, int]


def number_files(frames: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """The frames end to end, remembering which came later."""
    numbered = (
        frame.with_columns(pl.lit(number, pl.Int32).alias(_FILE_NUMBER))
        for number, frame in enumerate(frames)
    )
    return pl.concat(numbered, how="vertical_relaxed")


def keep_parts_apart(rows: pl.DataFrame, exports: Sequence[int]) -> pl.DataFrame:
    """Gives equal payments in several parts of one export different made ids, so that all stay."""
    recounted = recount_parts(rows, rows[_FILE_NUMBER], exports)
    if recounted.is_empty():
        return rows
    return rows.with_columns(rows["id"].scatter(recounted["place"], recounted["id"]))


def keep_latest(rows: pl.DataFrame, key: Sequence[str]) -> pl.DataFrame:
    """Of the rows that share `key`, those of the last file."""
    if rows[_FILE_NUMBER].min() != rows[_FILE_NUMBER].max():
        shared = rows.select(*key, _FILE_NUMBER).with_row_index("place")
        shared = shared.filter(is_repeated(rows[key[0]]))
        replaced = shared.filter(pl.col(_FILE_NUMBER) < pl.col(_FILE_NUMBER).max().over(key))
        rows = without_rows(rows, replaced["place"])
    return rows.drop(_FILE_NUMBER)


def merge_files(rows: pl.DataFrame, blank_is_licit: bool) -> Merged:
    """Rows with one id that differ within a file all stay, for validation to report."""
    shared = rows.with_row_index().filter(is_repeated(rows["id"]))
    distinct = shared.unique([_FILE_NUMBER, "id", "tie", *LABEL_FIELDS], keep="first")
    latest = keep_latest(distinct, ["id"])
    replaced = distinct.join(latest, on="index", how="anti")
    corrected = replaced.join(latest, on=["id", "tie"], how="anti")
    # A later file without a verdict does not take back an earlier one.
    judged = distinct if blank_is_licit else distinct.drop_nulls("label")
    # Verdicts of different dates all stay, since `known_at` decides between them.
    verdicts = keep_latest(judged, ["id", "known_at"])

    def only(kept: pl.DataFrame, columns: pl.DataFrame) -> pl.DataFrame:
        return without_rows(columns, shared.join(kept, on="index", how="anti")["index"])

    said = label_table(judged.with_columns(pl.col("label").fill_null(0)))
    counts = {
        "repeated_rows": len(shared) - len(distinct),
        "overlapping_payments": len(replaced) - len(corrected),
        "corrected_payments": len(corrected),
        "corrected_labels": count_disputes(said),
    }
    payments = only(latest, rows.drop(_FILE_NUMBER, *LABEL_FIELDS))
    labels = only(verdicts, rows.select("id", *LABEL_FIELDS, "file", "line"))
    return Merged(payments, label_table(labels), counts)
