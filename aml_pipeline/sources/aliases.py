"""An account's other names, such as its IBAN, and the id that each of them stands for.

`accounts` is the canonical table of that name (see `tables.py`), or None where there is none.
"""

from collections.abc import Sequence

import polars as pl

_IBAN = r"^[A-Z]{2}\d\d[A-Z\d]{11,30}$"


def plain_name(names: pl.Expr) -> pl.Expr:
    """An IBAN is the same in any case and spacing. Any other name stays as it is written."""
    compact = names.str.replace_all(r"[\s\x00]", "").str.to_uppercase()
    return pl.when(compact.str.contains(_IBAN)).then(compact).otherwise(names).name.keep()


def is_iban(names: pl.Series) -> pl.Series:
    return plain_names(names).str.contains(_IBAN)


def plain_names(names: pl.Series) -> pl.Series:
    return names.to_frame("name").select(plain_name(pl.col("name"))).to_series().alias(names.name)


def is_own(names: pl.Series, accounts: pl.DataFrame) -> pl.Series:
    """Whether each name is the id or an alias of one of the bank's accounts."""
    return plain_names(names).is_in(accounts["name"].implode())


def account_ids(names: pl.Series, accounts: pl.DataFrame | None) -> pl.Series:
    rows = with_account_ids(names.to_frame("party").lazy(), accounts, ["party"])
    return rows.collect().to_series().alias(names.name)


def with_account_ids(
    rows: pl.LazyFrame,
    accounts: pl.DataFrame | None,
    columns: Sequence[str] = ("sender", "receiver"),
) -> pl.LazyFrame:
    """With ids in place of aliases. An outside party's IBAN gets one spelling too."""
    if accounts is None:
        return rows
    for column in columns:
        ids = accounts.lazy().select(pl.col("name").alias(column), own_id="id")
        rows = (
            rows.with_columns(plain_name(pl.col(column)))
            .join(ids, on=column, how="left", maintain_order="left")
            .with_columns(pl.coalesce("own_id", column).alias(column))
            .drop("own_id")
        )
    return rows
