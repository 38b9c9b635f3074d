"""Payments that stand in several files count once, as the last of those files has them."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from aml_pipeline.sources.payment_ids import LABEL_FIELDS
from aml_pipeline.sources.values.labels import label_table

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


def keep_latest(rows: pl.DataFrame, key: Sequence[str]) -> pl.DataFrame:
    """Of the rows that share `key`, those of the last file."""
    if rows[_FILE_NUMBER].n_unique() > 1:
        rows = rows.filter(pl.col(_FILE_NUMBER) == pl.col(_FILE_NUMBER).max().over(key))
    return rows.drop(_FILE_NUMBER)


def merge_files(rows: pl.DataFrame, blank_is_licit: bool) -> Merged:
    """Rows with one id that differ within a file all stay, for validation to report."""
    shared = rows.with_row_index().filter(rows["id"].is_duplicated())
    distinct = shared.unique([_FILE_NUMBER, "id", "tie", *LABEL_FIELDS], keep="first")
    latest = keep_latest(distinct, ["id"])
    replaced = distinct.join(latest, on="index", how="anti")
    corrected = replaced.join(latest, on=["id", "tie"], how="anti")
    # A later file without a verdict does not take back an earlier one.
    verdicts = latest if blank_is_licit else keep_latest(distinct.drop_nulls("label"), ["id"])
    relabelled = replaced.drop_nulls("label").join(verdicts, on=["id", "label"], how="anti")

    def only(kept: pl.DataFrame) -> pl.DataFrame:
        dropped = shared.join(kept, on="index", how="anti")["index"]
        if dropped.is_empty():
            return rows
        return rows.filter(~pl.int_range(pl.len(), dtype=pl.UInt32).is_in(dropped.implode()))

    counts = {
        "repeated_rows": len(shared) - len(distinct),
        "overlapping_payments": len(replaced) - len(corrected),
        "corrected_payments": len(corrected),
        "corrected_labels": len(relabelled),
    }
    payments = only(latest).drop(_FILE_NUMBER, *LABEL_FIELDS)
    return Merged(payments, label_table(only(verdicts)), counts)
