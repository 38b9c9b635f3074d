"""Recognising a table of bookings, and proposing its settings."""

from typing import Any

import polars as pl

from aml_pipeline.propose.columns import Columns, as_list, is_numeric
from aml_pipeline.propose.interview import Interview, blank, is_blank, listed
from aml_pipeline.propose.labels import take_label
from aml_pipeline.propose.layouts import Layout
from aml_pipeline.propose.ledger import (
    advise_on_currencies,
    explain_unused,
    note_unused_files,
    propose_attributes,
    propose_labels,
    take_time,
)
from aml_pipeline.propose.names import best_named
from aml_pipeline.propose.parties import propose_party_tables
from aml_pipeline.propose.spelling import propose_decimal_mark, propose_time_spelling
from aml_pipeline.sources.booking_signs import are_flags
from aml_pipeline.sources.directions import FLAGS

_MOST_REPEATS = 0.01  # the share of rows that an export may have twice


def holds_bookings(layout: Layout) -> bool:
    """Whether it has one account to a row, and something that says which way the money went."""
    if layout.has("sender", "receiver") or not layout.has("time", "booked_account"):
        return False
    if layout.has("debit", "credit"):
        return True
    return layout.has("amount") and (
        layout.has("counterparty") or bool(_flag_columns(layout)) or _has_both_signs(layout)
    )


def propose_bookings(main: Layout, others: list[Layout], interview: Interview) -> dict[str, Any]:
    """`others` are the tables beside the bookings, which may describe the bank's customers."""
    columns = Columns(main, interview, "columns")
    time = take_time(columns)
    named = {
        "id": columns.take("booking_id", key="id"),
        "payment": columns.take("reference", key="payment"),
        "account": columns.take("booked_account", key="account"),
        "counterparty": columns.take("counterparty"),
    }
    roles = {role: name for role, name in named.items() if name}
    roles |= _take_amounts(columns) | columns.take_roles("currency")
    roles = {"time": time or columns.ask("time")} | roles
    if roles.get("id") in main.names and _is_shared(main.values(roles["id"])):
        # An id that rows share is the payment's, and not the booking's.
        roles.setdefault("payment", roles.pop("id"))
    entry = {"format": "bookings", "path": main.path, "unit": "payment", "columns": roles}
    entry |= _propose_flags(main, roles.get("direction")) | propose_attributes(columns)
    tables, others = propose_party_tables(main, roles, others, interview)
    entry |= tables
    if "labels" not in tables:
        labels, others = propose_labels(columns, roles, others, take_label(columns))
        entry |= labels
    if not is_blank(roles["time"]):
        entry |= propose_time_spelling(main, as_list(roles["time"]), interview)
    if not is_blank(amount := roles.get("amount") or roles["debit"]):
        entry |= propose_decimal_mark(main, amount, interview)
    if "counterparty" not in roles:
        interview.notes.append("No counterparty was found. Name it in `columns.counterparty`.")
    interview.notes += advise_on_currencies(main, roles) + explain_unused(columns.free())
    interview.notes += note_unused_files(others)
    return entry


def _is_shared(ids: pl.Series) -> bool:
    return ids.is_duplicated().sum() > _MOST_REPEATS * len(ids)


def _take_amounts(columns: Columns) -> dict[str, Any]:
    layout = columns.layout
    if columns.named("debit") and columns.named("credit"):
        return columns.take_roles("debit", "credit")
    roles = {"amount": columns.take("amount") or columns.ask("amount")}
    flags = [name for name in _flag_columns(layout) if name in columns.free()]
    if len(flags) == 1:
        return roles | {"direction": columns.claim(flags[0])}
    if _has_both_signs(layout) and not flags:
        return roles
    return roles | {"direction": columns.ask("direction", flags)}


def _flag_columns(layout: Layout) -> list[str]:
    """Those that are named for a direction come before those that only have its values."""
    named = best_named("direction", layout.names)
    by_values = [name for name in layout.names if are_flags(name, _words(layout, name))]
    return [name for name in by_values if name in named] or by_values or named


def _words(layout: Layout, column: str) -> set[str]:
    return set(layout.values(column).unique().head(3).str.to_lowercase())


def _has_both_signs(layout: Layout) -> bool:
    amounts = [layout.values(name) for name in best_named("amount", layout.names)]
    signs = (values.str.contains("[-(\u2212]") for values in amounts if is_numeric(values))
    return any(is_negative.any() and not is_negative.all() for is_negative in signs)


def _propose_flags(layout: Layout, column: str | None) -> dict[str, str]:
    """Blanks for the meaning of flags that the reader does not know."""
    if column not in layout.names:
        return {}
    values = layout.values(column).unique().sort()
    known = [flag for pair in FLAGS for flag in pair]
    if values.str.to_lowercase().is_in(known).all():
        return {}
    return {
        setting: blank(f"a list of those of {listed(values)} that mean money {way}")
        for setting, way in (("debit_values", "going out"), ("credit_values", "coming in"))
    }
