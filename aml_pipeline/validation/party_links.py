"""Finds the faults of the tables of parties: their own, between them, and with the payments."""

from collections.abc import Collection, Iterable, Mapping

import polars as pl

from aml_pipeline.settings.clock import Clock
from aml_pipeline.sources.parties import ENDS, STARTS, Parties, owner_rows
from aml_pipeline.validation.findings import faulty, quoted
from aml_pipeline.validation.labels import BARE_ID
from aml_pipeline.validation.rows import unreadable

FAULTS = pl.Schema({"rule": pl.String, "file": pl.String, "line": pl.Int64, "reason": pl.String})
_RULES_BY_KIND = {"alias": "one_account_per_alias", "overlap": "one_row_per_date"}
# It breaks no rule, and is only counted.
WITHOUT_ATTRIBUTES = "holder_without_attributes"


def under(rule: str, faults: pl.DataFrame) -> pl.DataFrame:
    """A frame made by `faulty`, in FAULTS."""
    return faults.with_columns(rule=pl.lit(rule)).select(FAULTS.names()).cast(FAULTS)


def own_faults(rejected: pl.DataFrame) -> pl.DataFrame:
    """The rejected rows of one table, in FAULTS."""
    rules = rejected["kind"].replace_strict(_RULES_BY_KIND, default="readable_parties")
    return unreadable(rejected).insert_column(0, rules.alias("rule")).cast(FAULTS)


def unknown_accounts(rows: Mapping[str, pl.DataFrame], parties: Parties) -> pl.DataFrame:
    """The rows of `owners` whose account is not the bank's."""
    is_known = pl.col("account").is_in(parties["accounts"]["id"].implode())
    reason = pl.format("{} is no id or alias in `accounts`", quoted("account"))
    return under("owners_hold_own_accounts", faulty(owner_rows(rows).filter(~is_known), reason))


def holders_without_attributes(rows: Mapping[str, pl.DataFrame]) -> pl.DataFrame:
    """They are ordinary, unless nobody has attributes or another spelling of their id has."""
    holders = rows["owners"].select("file", "line", id="customer").unique("id", keep="first")
    known = rows["customers"].select("id").unique()
    strays = holders.join(known, on="id", how="anti")
    unused = known.join(holders, on="id", how="anti").select(BARE_ID, twin="id")
    twins = strays.with_columns(BARE_ID).join(unused, on="bare")
    respelt = faulty(
        twins, pl.format("{} is spelt {} in `customers`", quoted("id"), quoted("twin"))
    )
    missing = faulty(strays, pl.format("{} has no row in `customers`", quoted("id")))
    is_everyone = len(strays) == len(holders) and twins.is_empty()
    return pl.concat(
        [
            under("customers_match_owners", respelt),
            under("customers_match_owners" if is_everyone else WITHOUT_ATTRIBUTES, missing),
        ]
    )


def accounts_in_doubt(
    parties: Parties, external: Collection[str], first: int, last: int
) -> pl.Series:
    """The bank's accounts that no one holder has for all of the time from `first` to `last`."""
    held = parties["owners"].filter(first >= STARTS, last <= ENDS)["account"]
    ids = parties["accounts"]["id"].unique()
    return ids.filter(~ids.is_in(held.implode()) & ~ids.is_in(list(external)))


def unheld_sides(payments: pl.LazyFrame, owners: pl.DataFrame, accounts: pl.Series) -> pl.DataFrame:
    """For each of `accounts`, its first payment at a time when nobody held it, and their count."""
    sides = pl.concat(
        payments.select("time", "file", "line", account=side) for side in ("sender", "receiver")
    ).filter(pl.col("account").is_in(accounts.implode()))
    rows = sides.collect().with_row_index()
    held = (
        rows.lazy().join(owners.lazy(), "account").filter(pl.col("time").is_between(STARTS, ENDS))
    )
    unheld = rows.lazy().join(held, on="index", how="anti").sort("time", "file", "line")
    first = pl.col("time", "file", "line").first()
    return unheld.group_by("account").agg(first, payments=pl.len()).collect()


def unheld_accounts(sides: Iterable[pl.DataFrame], clock: Clock) -> pl.DataFrame:
    """One fault for each account. `sides` come from `unheld_sides`, in time order."""
    found = [some for some in sides if len(some)]
    if not found:
        return FAULTS.to_frame()
    first = pl.col("time", "file", "line").first()
    accounts = pl.concat(found).group_by("account").agg(first, pl.sum("payments"))
    dates = pl.Series([clock.write(time) for time in accounts["time"]])
    reason = pl.format(
        "nobody holds {} at {}; its payments without a holder: {}",
        quoted("account"),
        pl.lit(dates),
        "payments",
    )
    return under("accounts_have_holders", faulty(accounts, reason))
