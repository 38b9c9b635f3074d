"""Payments that stand in several batches count once, as the last of those batches has them.

The rows here have the column RANK: their batch's place in the order in which batches count.
"""

from collections.abc import Sequence

import polars as pl

from aml_pipeline.sources.matching import is_repeated, without_rows
from aml_pipeline.sources.payment_ids import LABEL_FIELDS
from aml_pipeline.sources.payments import DOUBTFUL
from aml_pipeline.sources.values.labels import label_table
from aml_pipeline.sources.verdicts import count_disputes

RANK = "rank"


def replaced_rows(rows: pl.DataFrame) -> pl.Series:
    """The places of the rows that their own batch repeats, or that a later batch has too.

    Rows with one id that differ within a batch all stay, for validation to report.
    """
    shared = rows.select("id", "tie", RANK).with_row_index().filter(is_repeated(rows["id"]))
    is_first = pl.struct("id", "tie", RANK).is_first_distinct()
    return shared.filter(~(is_first & _is_latest(["id"])))["index"]


def merge_labels(rows: pl.DataFrame, blank_is_licit: bool) -> tuple[pl.DataFrame, dict[str, int]]:
    """The labels of rows that may overlap, and counts of what was merged on the way."""
    shared = rows.with_row_index().filter(is_repeated(rows["id"]))
    distinct = shared.unique([RANK, "id", "tie", *LABEL_FIELDS], keep="first")
    latest, replaced = distinct.filter(_is_latest(["id"])), distinct.filter(~_is_latest(["id"]))
    corrected = replaced.join(latest, on=["id", "tie"], how="anti")
    # A later batch without a verdict does not take back an earlier one.
    is_judged = pl.col("label").is_not_null() | (blank_is_licit & ~pl.col(DOUBTFUL))
    judged = distinct.filter(is_judged)
    # Verdicts of different dates all stay, since `known_at` decides between them.
    verdicts = judged.filter(_is_latest(["id", "known_at"]))
    said = label_table(judged.with_columns(pl.col("label").fill_null(0)))
    counts = {
        "repeated_rows": len(shared) - len(distinct),
        "overlapping_payments": len(replaced) - len(corrected),
        "corrected_payments": len(corrected),
        "corrected_labels": count_disputes(said),
    }
    overruled = shared.join(verdicts, on="index", how="anti")["index"]
    labels = without_rows(rows.select("id", *LABEL_FIELDS, "file", "line"), overruled)
    return label_table(labels), counts


def _is_latest(key: Sequence[str]) -> pl.Expr:
    return pl.col(RANK) == pl.col(RANK).max().over(key)
