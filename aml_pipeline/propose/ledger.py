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
from aml_pipeline.propose.names import best_named, is_usual_attribute, objection
from aml_pipeline.propose.spelling import propose_decimal_mark, propose_time_spelling

REQUIRED_ROLES = ("time", "sender", "receiver", "amount")
_OPTIONAL_ROLES = ("id", "currency", "amount_received", "currency_received")


def propose_ledger(main: Layout, others: list[Layout], interview: Interview) -> dict[str, Any]:
    """`others` are the tables beside the payments, one of which may hold their labels."""
    columns = Columns(main, interview, "columns")
    # Names go first, so that the user chooses among the columns that are left.
    found = {"time": take_time(columns)} | _take_parties(columns)
    optional = columns.take_roles(*_OPTIONAL_ROLES)
    found["amount"], label = columns.take("amount"), take_label(columns)
    roles = {role: found.get(role) or columns.ask(role) for role in REQUIRED_ROLES} | optional
    labels, unused = propose_labels(columns, roles, others, label)
    entry = {"format": "ledger", "path": main.path, "unit": "payment", "columns": roles}
    entry |= _propose_parties(main, roles["sender"], roles["receiver"])
    entry |= propose_attributes(columns)
    if not is_blank(roles["time"]):
        entry |= propose_time_spelling(main, as_list(roles["time"]), interview)
    if not is_blank(roles["amount"]):
        entry |= propose_decimal_mark(main, roles["amount"], interview)
    interview.notes += _advise(columns, roles)
    if not any(map(is_blank, roles.values())):
        interview.notes += explain_unused(columns.free())
    interview.notes += note_unused_files(unused)
    return entry | labels


def propose_labels(
    columns: Columns, roles: dict[str, Any], others: list[Layout], label: str | None
) -> tuple[dict[str, Any], list[Layout]]:
    """The settings of labels, and the tables left over. It adds a label column to `roles`."""
    main, interview = columns.layout, columns.interview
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
    return labels, [layout for layout in others if layout is not label_file]


def note_unused_files(layouts: list[Layout]) -> list[str]:
    paths = [layout.path for layout in layouts]
    return [f"Files that are not used: {listed(paths)}."] if paths else []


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

    return {"account": values("sender", "receiver", "account"), "id": values("id")}


def take_time(columns: Columns) -> Any:
    years, months, days = (columns.named(part) for part in ("year", "month", "day"))
    # Beside a month, a day is only the day of that month.
    if months and columns.named("time") == days:
        is_whole = len(years) == len(months) == len(days) == 1
        date = columns.claim(years + months + days) if is_whole else None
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
    senders, receivers, merchants = map(columns.named, ("sender", "receiver", "merchant"))
    if len(merchants) != 1 or (senders and receivers):
        return columns.take_roles("sender", "receiver")
    parties = {} if receivers else {"receiver": columns.claim(merchants[0])}
    holders, cards = columns.named("card_holder"), columns.named("card")
    payer = holders + cards
    if not payer:
        return parties | columns.take_roles("sender")
    # Beside a customer, a name such as `source` may mean something else, so the user decides.
    if not senders and len(holders) < 2 and len(cards) < 2:
        parties["sender"] = columns.claim(payer if len(payer) > 1 else payer[0])
    return parties


def _propose_parties(main: Layout, sender: Any, receiver: Any) -> dict[str, str]:
    """Customers and merchants may both be numbered from 0, and are still never the same party."""
    if sender not in main.names or receiver not in main.names:
        return {}
    is_payer = best_named("card_holder", [sender]) or best_named("card", [sender])
    is_card_payment = is_payer and best_named("merchant", [receiver])
    share_ids = main.values(sender).is_in(main.values(receiver).implode()).any()
    return {"parties": "separate"} if is_card_payment and share_ids else {}


def propose_attributes(columns: Columns) -> dict[str, list[str]]:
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
    return notes + advise_on_currencies(columns.layout, roles)


def advise_on_currencies(main: Layout, roles: dict[str, Any]) -> list[str]:
    currency = roles.get("currency")
    has_several = currency in main.names and main.values(currency).n_unique() > 1
    if not has_several or {"amount_received", "currency_received"} <= roles.keys():
        return []
    return [
        "The payments are in several currencies. Give the worth of one unit of each, as in "
        "`features.exchange_rates: {EUR: 1, SEK: 0.09}`."
    ]
