"""Lets bookings that are given by hand meet their other sides in the ledger."""

from dataclasses import replace

import polars as pl

from aml_pipeline.ledger.closed_accounts import booked_accounts
from aml_pipeline.ledger.version import LedgerVersion
from aml_pipeline.model.card import Card
from aml_pipeline.sources.attributes import with_one_reading
from aml_pipeline.sources.side_labels import under_payment_ids
from aml_pipeline.sources.sides import Sides
from aml_pipeline.sources.tables import Tables

SECOND_SIDE = "second_side"  # a column of given payments: the id of the booking that each absorbed


def with_stored_sides(tables: Tables, ledger: LedgerVersion | None, card: Card) -> Tables:
    """With the payments that the given bookings are part of. Other formats pass as they are."""
    if "bookings" not in tables.frames or not ledger or ledger.clock != tables.facts.clock:
        return tables
    given, window = tables["bookings"], ledger.contents.pairing_window
    first, last = given["time"].sort().gather([0, -1])
    pages = ledger.pages_between(first - window, last + window)
    stored = (
        with_one_reading(ledger.standing(pages), card.numeric_attributes)
        .filter(pl.col("time").is_between(first - window, last + window))
        .join(given.lazy(), on="id", how="anti")
        .select(given.columns)
    )
    bookings = pl.concat([given, stored.collect()])
    earlier = ledger.pairs(pages).collect()
    sides = Sides.of(bookings, booked_accounts(ledger), window, first, earlier)
    wanted = under_payment_ids(given.select("id"), sides.pairs)
    absorbed = sides.pairs.filter("is_joined").select(pl.col("id").alias(SECOND_SIDE), id="payment")
    payments = sides.payments().join(wanted, on="id", how="semi", maintain_order="left")
    payments = payments.join(absorbed, on="id", how="left", maintain_order="left")
    return replace(tables, frames=tables.frames | {"payments": payments, "pairs": sides.pairs})


def payment_of_each_row(tables: Tables) -> pl.Series:
    """The two sides of a payment both have its id."""
    if "bookings" not in tables.frames:
        return tables["payments"]["id"]
    return under_payment_ids(tables["bookings"].select("id"), tables["pairs"])["id"]
