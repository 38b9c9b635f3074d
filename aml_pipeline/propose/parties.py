"""Proposing the tables beside a bank's bookings: accounts, owners, customers, rules, outcomes."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import polars as pl

from aml_pipeline.propose.columns import Columns
from aml_pipeline.propose.interview import Interview, Question, listed
from aml_pipeline.propose.labels import propose_verdicts
from aml_pipeline.propose.layouts import Layout
from aml_pipeline.propose.names import best_named, is_usual_customer_attribute
from aml_pipeline.sources.aliases import plain_names


def propose_party_tables(
    main: Layout, roles: dict[str, Any], others: list[Layout], interview: Interview
) -> tuple[dict[str, Any], list[Layout]]:
    """The settings of the tables that can be told by their columns, and the tables left over."""
    tables, entry = _Tables(list(others), interview), {}
    owners = tables.choose("owners", _holds_owners)
    accounts = tables.choose("accounts", _holds_accounts)
    # One table may list each account with its aliases and its only holder.
    if not accounts and owners and _has_aliases(owners):
        accounts = owners
    if accounts:
        booked, named = (_sample(main, roles.get(role)) for role in ("account", "counterparty"))
        entry["accounts"] = _propose_accounts(accounts, booked, named, interview)
    if not owners:
        return entry, tables.unused
    columns = Columns(owners, interview, "owners")
    entry["owners"] = {
        "path": owners.path,
        "account": _take_account(columns, _sample(main, roles.get("account")), "account"),
        **columns.take_roles("customer", "valid_from", "valid_to"),
    }
    # Verdicts that say when they became known can be used as they were at any time.
    is_dated = any(map(_holds_dated_outcomes, tables.unused))
    outcomes = tables.choose("labels", _holds_dated_outcomes if is_dated else _holds_outcomes)
    if rules := tables.choose("rules", _holds_rules):
        columns = Columns(rules, interview, "rules")
        entry["rules"] = {"path": rules.path, "id": columns.take("customer", key="id")}
        entry["rules"] |= columns.take_roles("active_from", "active_to", "scenario")
    if customers := tables.choose("customers", _holds_customers):
        entry["customers"] = _propose_customers(customers, interview)
    if outcomes:
        columns = Columns(outcomes, interview, "labels")
        entry |= propose_verdicts(columns, columns.take("customer", key="id"))
    if not (outcomes or rules or customers):
        interview.notes.append("To score customers and not payments, set `unit: customer`.")
        return entry, tables.unused
    unit = {"unit": "customer", "review_period": _review_period(outcomes or rules)}
    return unit | entry, tables.unused


@dataclass
class _Tables:
    """Hands out each table at most once."""

    unused: list[Layout]
    interview: Interview

    def choose(self, setting: str, fits: Callable[[Layout], bool]) -> Layout | None:
        """The one table that fits. The user settles a tie."""
        fitting = {layout.path: layout for layout in self.unused if fits(layout)}
        chosen = list(fitting)
        if len(fitting) > 1:
            choices = {path: listed(layout.names) for path, layout in fitting.items()}
            question = Question(f"{setting}.path", f"the table of {setting}, if any", choices)
            if not (chosen := self.interview.ask(question)):
                self.interview.notes.append(f"These may be the `{setting}`: {listed(choices)}.")
        if not chosen:
            return None
        self.unused = [layout for layout in self.unused if layout.path != chosen[0]]
        return fitting[chosen[0]]


def _is_about_alerts(layout: Layout) -> bool:
    return any(map(layout.has, ("label", "possible_label", "known_at", "scenario")))


def _holds_owners(layout: Layout) -> bool:
    return layout.has("booked_account", "customer") and not _is_about_alerts(layout)


def _holds_accounts(layout: Layout) -> bool:
    is_list = not (_is_about_alerts(layout) or layout.has("amount") or layout.has("customer"))
    return layout.has("booked_account") and is_list


def _holds_dated_outcomes(layout: Layout) -> bool:
    return layout.has("customer", "known_at")


def _holds_outcomes(layout: Layout) -> bool:
    return layout.has("customer", "label") or layout.has("customer", "possible_label")


def _holds_rules(layout: Layout) -> bool:
    return layout.has("customer", "scenario")


def _holds_customers(layout: Layout) -> bool:
    has_attributes = any(map(is_usual_customer_attribute, layout.names))
    return layout.has("customer") and has_attributes and not _is_about_alerts(layout)


def _has_aliases(layout: Layout) -> bool:
    return sum(bool(best_named("booked_account", [name])) for name in layout.names) > 1


def _sample(layout: Layout, column: Any) -> pl.Series:
    return plain_names(layout.values(column)) if column in layout.names else pl.Series([""])


def _shares(layout: Layout, column: str, names: pl.Series) -> bool:
    return bool(plain_names(layout.values(column)).is_in(names.implode()).any())


def _take_account(columns: Columns, booked: pl.Series, key: str) -> Any:
    """The column that has the booked accounts, or else the one that is named for accounts."""
    named = [name for name in columns.free() if best_named("booked_account", [name])]
    shared = [name for name in named if _shares(columns.layout, name, booked)]
    return columns.claim(shared[0]) if shared else columns.take("booked_account", key=key)


def _propose_accounts(
    layout: Layout, booked: pl.Series, counterparties: pl.Series, interview: Interview
) -> dict[str, Any]:
    columns = Columns(layout, interview, "accounts")
    settings = {"path": layout.path, "id": _take_account(columns, booked, "id")}
    aliases = [
        name
        for name in columns.free()
        if layout.values(name).is_unique().all()
        and not best_named("customer", [name])
        and (best_named("booked_account", [name]) or _shares(layout, name, counterparties))
    ]
    return settings | ({"aliases": aliases} if aliases else {})


def _propose_customers(layout: Layout, interview: Interview) -> dict[str, Any]:
    columns = Columns(layout, interview, "customers")
    settings = {"path": layout.path, "id": columns.take("customer", key="id")}
    settings |= columns.take_roles("valid_from", "valid_to")
    attributes = columns.claim(list(filter(is_usual_customer_attribute, columns.free())))
    if unused := columns.free():
        interview.notes.append(
            f"Left out of `customers.attributes`, as their names do not show that they are safe "
            f"to learn from: {listed(unused)}."
        )
    return settings | {"attributes": attributes}


def _review_period(layout: Layout | None) -> str:
    """A week where the bank's alerts each cover seven days, and otherwise a month."""
    if not layout or not layout.has("active_from", "active_to"):
        return "month"
    starts, ends = (
        layout.sample.text(best_named(role, layout.names)[0])
        .str.head(10)
        .str.to_date("%Y-%m-%d", strict=False)
        for role in ("active_from", "active_to")
    )
    return "week" if (ends - starts).dt.total_days().median() == 6 else "month"
