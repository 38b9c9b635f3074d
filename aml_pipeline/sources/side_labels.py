"""Labels of payments that were made of bookings. A verdict on either side is on the payment."""

import polars as pl

from aml_pipeline.sources.overlap import RANK


def under_payment_ids(rows: pl.DataFrame, pairs: pl.DataFrame) -> pl.DataFrame:
    """With each absorbed side's `id` replaced by its payment's."""
    joined = pairs.filter("is_joined")
    return rows.with_columns(pl.col("id").replace(joined["id"], joined["payment"]))


def labels_of_payments(rows: pl.DataFrame, pairs: pl.DataFrame) -> pl.DataFrame:
    """Of the rows of a payment's two sides, those of the side with the graver label.

    `rows` has a label column's rows in all their versions, each with the RANK of its batch.
    """
    rows = under_payment_ids(rows.sort(RANK, "line").with_columns(side="id"), pairs)
    gravity = pl.col("label").drop_nulls().last().over("side").fill_null(-1)
    rows = rows.with_columns(gravity=2 * gravity + (pl.col("side") == pl.col("id")))
    return rows.filter(pl.col("gravity") == pl.max("gravity").over("id")).drop("side", "gravity")


def name_payments(
    labels: pl.DataFrame, bookings: pl.LazyFrame, pairs: pl.DataFrame
) -> pl.DataFrame:
    """With a payment's `id` for that of its second side, or for its reference.

    A reference that several payments share names none of them.
    """
    labels = under_payment_ids(labels, pairs)
    known = bookings.select("id").filter(pl.col("id").is_in(labels["id"].implode())).collect()
    others = labels.join(known, on="id", how="anti")["id"]
    if others.is_empty():
        return labels
    named = bookings.filter(pl.col("reference").is_in(others.implode()))
    payments = under_payment_ids(named.select("id", "reference").collect(), pairs).unique()
    sole = payments.unique("reference", keep="none")
    return labels.with_columns(pl.col("id").replace(sole["reference"], sole["id"]))
