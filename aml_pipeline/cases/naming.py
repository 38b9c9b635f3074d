"""Finds the cases that a verdict or a rule's alert is about, whatever kind of thing it names."""

from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from aml_pipeline.sources.matching import find_rows

_SPAN = ("active_from", "active_to")


@dataclass(frozen=True)
class CaseFinder:
    unit: str
    cases: pl.DataFrame
    payments: Callable[[], pl.LazyFrame]  # it is called only where payments lead to the cases
    owners: pl.DataFrame | None

    def find(self, named: pl.DataFrame, of: str) -> pl.DataFrame:
        """Each row of `named` once for each case that it is about, with that case's `row`.

        `named` has an `id` of the kind `of`, and `active_from` and `active_to`, where null is open.
        """
        if of == "payment" and self.unit != "payment":
            named, of = self._accounts_of_payments(named), "account"
        if of == "customer" and self.unit != "customer":
            named, of = self._through_owners(named, "customer", "account"), "account"
        if of == "account" and self.unit == "customer":
            named = self._through_owners(named, "account", "customer")
        if of == "account" and self.unit == "payment":
            named = self._payments_of_accounts(named)
        if "account" not in self.cases.columns:
            rows = find_rows(named["id"], self.cases["case_id"])
            return named.with_columns(row=rows).drop_nulls("row")
        # A node's case covers a single moment.
        start = "start" if "start" in self.cases.columns else "time"
        periods = self.cases.with_row_index("row").select(
            "row", id="account", first=start, last="time"
        )
        return _overlapping(named.join(periods, "id"))

    def _sides(self, chosen: pl.Expr) -> pl.DataFrame:
        """A row for each party of each chosen payment: id, time and account."""
        payments = self.payments().select("id", "time", "sender", "receiver").filter(chosen)
        sides = payments.collect(engine="streaming").unpivot(
            ["sender", "receiver"], index=["id", "time"], value_name="account"
        )
        return sides.select("id", "time", pl.col("account").cast(pl.String))

    def _accounts_of_payments(self, named: pl.DataFrame) -> pl.DataFrame:
        sides = self._sides(pl.col("id").is_in(named["id"].implode()))
        paid = named.join(sides, "id").with_columns(
            id="account", active_from="time", active_to="time"
        )
        return paid.select(named.columns)

    def _payments_of_accounts(self, named: pl.DataFrame) -> pl.DataFrame:
        is_party = pl.col("sender", "receiver").is_in(named["id"].implode())
        sides = self._sides(pl.any_horizontal(is_party))
        sides = sides.select(payment="id", id="account", first="time", last="time")
        paid = _overlapping(named.join(sides, "id")).with_columns(id="payment")
        return paid.select(named.columns)

    def _through_owners(self, named: pl.DataFrame, given: str, wanted: str) -> pl.DataFrame:
        assert self.owners is not None, "customers need owners"
        held = self.owners.select(id=given, other=wanted, first="valid_from", last="valid_to")
        found = _overlapping(named.join(held, "id")).with_columns(id="other")
        return found.select(named.columns)


def _overlapping(rows: pl.DataFrame) -> pl.DataFrame:
    """Narrows each row's activity to the time from `first` to `last`, and drops what is empty."""
    start, end = map(pl.col, _SPAN)
    narrowed = rows.with_columns(pl.max_horizontal(start, "first"), pl.min_horizontal(end, "last"))
    return narrowed.filter((start <= end).fill_null(True)).drop("first", "last")
