"""Makes the canonical `accounts`, `owners` and `customers` from the rows of their files."""

from collections.abc import Collection, Mapping, Sequence

import polars as pl

from aml_pipeline.settings.clock import FOREVER
from aml_pipeline.sources.aliases import plain_name, with_account_ids
from aml_pipeline.sources.attributes import NUMBER
from aml_pipeline.sources.tables import ATTRIBUTE

Parties = dict[str, pl.DataFrame]  # those of the three canonical tables that a dataset has

STARTS = pl.col("valid_from").fill_null(-FOREVER)
ENDS = pl.col("valid_to").fill_null(FOREVER)


def account_rows(rows: Mapping[str, pl.DataFrame]) -> pl.DataFrame | None:
    """The bank's own accounts with their places. Without `accounts`, they are those of `owners`."""
    if "accounts" in rows:
        return rows["accounts"]
    if "owners" not in rows:
        return None
    named = rows["owners"].select("file", "line", id="account", name="account")
    named = named.with_columns(plain_name(pl.col("name")))
    return named.unique("name", keep="first", maintain_order=True)


def owner_rows(rows: Mapping[str, pl.DataFrame]) -> pl.DataFrame:
    """The rows of `owners`, with ids in place of aliases."""
    return with_account_ids(rows["owners"].lazy(), account_rows(rows), ["account"]).collect()


def party_tables(
    rows: Mapping[str, pl.DataFrame], attributes: Sequence[str], numeric: Collection[str]
) -> Parties:
    """`attributes` are the customers', of which those in `numeric` are read as numbers."""
    accounts = account_rows(rows)
    if accounts is None:
        return {}
    tables = {"accounts": accounts.select("id", "name").sort("id", "name")}
    if "owners" in rows:
        known = owner_rows(rows).filter(pl.col("account").is_in(accounts["id"].implode()))
        tables["owners"] = _joined_holdings(known)
    if "customers" in rows:
        values = (
            pl.col((NUMBER if name in numeric else ATTRIBUTE) + name).alias(ATTRIBUTE + name)
            for name in attributes
        )
        tables["customers"] = rows["customers"].select("id", "valid_from", "valid_to", *values)
    return tables


def known_customers(parties: Parties) -> pl.Series:
    """Everyone who holds an account or has attributes."""
    ids = [parties["owners"]["customer"]] if "owners" in parties else []
    ids += [parties["customers"]["id"]] if "customers" in parties else []
    return pl.concat([pl.Series("id", dtype=pl.String), *ids]).unique().sort()


def _joined_holdings(owners: pl.DataFrame) -> pl.DataFrame:
    """A holder may be listed once for each role, but no payment may count twice for them."""
    pair = ["account", "customer"]
    spans = owners.select(*pair, STARTS, ENDS).sort(*pair, "valid_from")
    is_repeated = pl.struct(pair).is_duplicated()
    held_until = pl.col("valid_to").cum_max().shift().over(pair)
    is_new = (pl.col("valid_from") - 1 > held_until).fill_null(True)
    joined = (
        spans.filter(is_repeated)
        .with_columns(holding=is_new.cum_sum())
        .group_by(*pair, "holding")
        .agg(pl.min("valid_from"), pl.max("valid_to"))
        .drop("holding")
    )
    holdings = pl.concat([spans.filter(~is_repeated), joined]).sort(*pair, "valid_from")
    return holdings.with_columns(
        pl.col("valid_from").replace(-FOREVER, None), pl.col("valid_to").replace(FOREVER, None)
    )
