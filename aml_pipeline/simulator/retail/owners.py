"""Who holds each of the bank's accounts, and when."""

import numpy as np
import polars as pl

from aml_pipeline.simulator.habits import FIRST_DAY
from aml_pipeline.simulator.retail.months import some_days
from aml_pipeline.simulator.retail.parties import Parties

# Of the people's accounts, the share in which a second person takes each part.
_SHARES = {"joint": 0.05, "joins": 0.01, "leaves": 0.01, "takes over": 0.03, "none": 0.9}


def draw_owners(
    parties: Parties, accounts: pl.DataFrame, months: int, rng: np.random.Generator
) -> pl.DataFrame:
    """A row for each holder of each account. Both dates are inclusive, and no end means open."""
    ours = accounts.filter("is_ours")
    people = parties.customers[parties.customers < parties.population.people]
    drawn = ours.with_columns(
        first=parties.customer_ids(ours["party"].to_numpy()),
        second=parties.customer_ids(rng.choice(people, len(ours))),
        part=pl.Series(rng.choice(list(_SHARES), len(ours), p=list(_SHARES.values()))),
        day=some_days(rng, months, len(ours)),
    )
    # Nobody gives up a main account, so that every customer always holds one.
    is_possible = (
        (pl.col("party") < parties.population.people)
        & (pl.col("first") != pl.col("second"))
        & ~(pl.col("is_main") & (pl.col("part") == "takes over"))
    )
    drawn = drawn.with_columns(part=pl.when(is_possible).then("part").otherwise(pl.lit("none")))
    part, day_before = pl.col("part"), pl.col("day").dt.offset_by("-1d")
    first_holders = drawn.select(
        "account",
        customer="first",
        held_from=pl.lit(FIRST_DAY),
        held_to=pl.when(part == "takes over").then(day_before),
    )
    second_holders = drawn.filter(part != "none").select(
        "account",
        customer="second",
        held_from=pl.when(part.is_in(["joins", "takes over"])).then("day").otherwise(FIRST_DAY),
        held_to=pl.when(part == "leaves").then(day_before),
    )
    return pl.concat([first_holders, second_holders]).sort("account", maintain_order=True)


def by_holder(bookings: pl.DataFrame, owners: pl.DataFrame) -> pl.DataFrame:
    """Each booking once for each `customer` who then held its account, with its month."""
    day = pl.col("booked_at").dt.date()
    return (
        bookings.join(owners, on="account", maintain_order="left_right")
        .filter(day.is_between("held_from", pl.coalesce("held_to", day)))
        .with_columns(period_from=day.dt.month_start(), period_to=day.dt.month_end())
    )
