"""Proposing the settings of a ledger whose layout is not a known one."""

from typing import Any

import polars as pl

from aml_pipeline.propose.columns import Columns, as_list, is_numeric
from aml_pipeline.propose.interview import Interview, is_blank, listed
from aml_pipeline.propose.labels import (
    ask_for_label,
    propose_label_file,
    propose_meanings,
    take_label,
)
from aml_pipeline.propose.layouts import Layout
from aml_pipeline.propose.names import is_usual_attribute, objection
from aml_pipeline.propose.spelling import propose_decimal_mark, propose_time_spelling

REQUIRED_ROLES = ("time", "sender", "receiver", "amount")
_OPTIONAL_ROLES = ("id", "currency", "amount_received", "currency_received")


def propose_ledger(main: Layout, others: list[Layout], interview: Interview) -> dict[str, Any]:
    """`others` are the tables beside the payments, one of which may hold their labels."""
    columns = Columns(main, interview, "columns")
    # Names go first, so that the user chooses among the columns that are left.
    found = {"time": _take_time(columns)} | _take_parties(columns)
    optional = columns.take_roles(*_OPTIONAL_ROLES)
    found["amount"], label = columns.take("amount"), take_label(columns)
    roles = {role: found.get(role) or columns.ask(role) for role in REQUIRED_ROLES} | optional
    label_file = None
    labels: dict[str, Any] = {}
    if not label:
        label_file, labels = propose_label_file(others, _sampled_ids(main, roles), interview)
    if not label and not label_file:
        label = ask_for_label(columns)
    if label:
        roles |= {"label": label} | columns.take_roles("typology", "known_at")
        labels = propose_meanings(main, label, interview)
    elif not label_file:
        interview.notes.append(
            "No labels were found. Name their column in `columns.label`, or their file in `labels`."
        )
    entry = {"format": "ledger", "path": main.path, "unit": "payment", "columns": roles}
    entry |= _propose_attributes(columns)
    if not is_blank(roles["time"]):
        entry |= propose_time_spelling(main, as_list(roles["time"]), interview)
    if not is_blank(roles["amount"]):
        entry |= propose_decimal_mark(main, roles["amount"], interview)
    interview.notes += _advise(columns, roles) + explain_unused(columns.free())
    if unused := [layout.path for layout in others if layout is not label_file]:
        interview.notes.append(f"Files that are not used: {listed(unused)}.")
    return entry | labels


def explain_unused(names: list[str]) -> list[str]:
    """One note for each reason why columns were left out."""
    by_reason: dict[str, list[str]] = {}
    for name in names:
        reason = objection(name) or "their names do not show that they are safe to learn from"
        by_reason.setdefault(reason, []).append(name)
    return [f"Left out, as {why}: {listed(group)}." for why, group in by_reason.items()]


def _sampled_ids(main: Layout, roles: dict[str, Any]) -> dict[str, pl.Series]:
    def values(*names: str) -> pl.Series:
        columns = [column for name in names for column in as_list(roles.get(name, []))]
        found = [main.values(column) for column in columns if not is_blank(column)]
        return pl.concat([pl.Series(dtype=pl.String), *found]).unique()

    return {"account": values("sender", "receiver"), "id": values("id")}


def _take_time(columns: Columns) -> Any:
    parts = [columns.named(part) for part in ("year", "month", "day")]
    has_parts = all(len(names) == 1 for names in parts)
    # A date in parts is surer than a bare `day` or `time`, and less sure than a whole date.
    has_whole_date = any(not is_numeric(columns.layout.values(n)) for n in columns.named("time"))
    if has_parts and not has_whole_date:
        date = columns.claim([names[0] for names in parts])
    elif parts[1] and columns.named("time") == parts[2]:
        return None  # beside a month, a day is the day of that month
    else:
        date = columns.take("time")
    if not date or is_blank(date):
        return date
    clocks = columns.named("time_of_day")
    if len(clocks) == 1 and (isinstance(date, list) or _is_bare_date(columns.layout, date)):
        return [*as_list(date), columns.claim(clocks[0])]
    return date


def _is_bare_date(layout: Layout, name: str) -> bool:
    """Spreadsheets add midnight to a date, which does not make it a time."""
    without_midnight = layout.values(name).str.replace(r"[ T]00:00(:00)?", "")
    return name.lower().endswith("date") and not without_midnight.str.contains(":").any()


def _take_parties(columns: Columns) -> dict[str, Any]:
    """In card payments the money goes from a card or its holder to a merchant."""
    parties = columns.take_roles("sender", "receiver")
    merchants = columns.named("merchant")
    if "receiver" in parties or len(merchants) != 1:
        return parties
    parties["receiver"] = columns.claim(merchants[0])
    holders, cards = columns.named("card_holder"), columns.named("card")
    payer = holders + cards
    if "sender" not in parties and payer and len(holders) < 2 and len(cards) < 2:
        parties["sender"] = columns.claim(payer if len(payer) > 1 else payer[0])
    return parties


def _propose_attributes(columns: Columns) -> dict[str, list[str]]:
    values = columns.layout.values
    usual = [name for name in columns.free() if is_usual_attribute(name) and len(values(name))]
    columns.claim(usual)
    settings = {
        "attributes": usual,
        "text_attributes": [name for name in usual if is_numeric(values(name))],
    }
    return {setting: names for setting, names in settings.items() if names}


def _advise(columns: Columns, roles: dict[str, Any]) -> list[str]:
    notes = []
    if banks := columns.claim(columns.named("sender_bank") + columns.named("receiver_bank")):
        notes.append(
            "If account numbers repeat between banks, list these in `sender` and `receiver` too: "
            f"{listed(banks)}."
        )
    currency = roles.get("currency")
    has_several = (
        currency in columns.layout.names and columns.layout.values(currency).n_unique() > 1
    )
    if has_several and not {"amount_received", "currency_received"} <= roles.keys():
        notes.append(
            "The payments are in several currencies. Give the worth of one unit of each, as in "
            "`features.exchange_rates: {EUR: 1, SEK: 0.09}`."
        )
    return notes
