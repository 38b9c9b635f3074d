"""Proposing the settings of a ledger whose layout is not a known one."""

from collections.abc import Iterable
from typing import Any

from aml_pipeline.errors import UserError
from aml_pipeline.propose.guess_columns import ColumnGuesser
from aml_pipeline.sources.values.numbers import parse_numbers

REQUIRED_ROLES = ("time", "sender", "receiver", "amount")
_OPTIONAL_ROLES = ("id", "currency", "amount_received", "currency_received", "label")
_BANK_ROLES = ("sender_bank", "receiver_bank")


def guess_ledger(guesser: ColumnGuesser, notes: list[str]) -> dict[str, Any]:
    """`columns`, and `attributes` and `time_unit` where they apply."""
    columns: dict[str, Any] = guesser.take_roles(*REQUIRED_ROLES, *_OPTIONAL_ROLES)
    for role in ("time", "amount", "sender", "receiver"):
        columns[role] = columns.get(role) or _take_by_values(guesser, role, notes)
    if "label" in columns:
        columns |= guesser.take_roles("typology", "known_at")
    entry = guess_time_unit(guesser, columns["time"], notes)
    if not guesser.mostly(columns["time"], ":") and (clock := _take_time_of_day(guesser)):
        columns["time"] = [columns["time"], clock]
    if banks := guesser.take_roles(*_BANK_ROLES):
        notes.append(
            "If account numbers repeat between banks, list these in `sender` and `receiver` too: "
            f"{', '.join(banks.values())}."
        )
    currencies = guesser.values(columns["currency"]).n_unique() if "currency" in columns else 1
    if currencies > 1 and not {"amount_received", "currency_received"} <= columns.keys():
        notes.append(
            "The payments are in several currencies. Give the worth of one unit of each, as in "
            "`features.exchange_rates: {EUR: 1, SEK: 0.09}`."
        )
    ordered = {role: columns[role] for role in [*REQUIRED_ROLES, *columns]}
    attributes = guess_inputs(guesser, guesser.free(), notes)
    return {"columns": ordered} | ({"attributes": attributes} if attributes else {}) | entry


def guess_inputs(guesser: ColumnGuesser, names: Iterable[str], notes: list[str]) -> list[str]:
    """Those of `names` that seem safe to learn from. The notes tell of the others."""
    objections = {name: guesser.objection(name) for name in names}
    notes += [f"Left out {name!r}: it {why}." for name, why in objections.items() if why]
    return [name for name, why in objections.items() if not why]


def guess_time_unit(guesser: ColumnGuesser, column: str, notes: list[str]) -> dict[str, Any]:
    if not guesser.is_numeric(column) or guesser.mostly(column, r"^(19|20)\d{6}$"):
        return {}
    counts = parse_numbers(guesser.values(column), None)
    unit = "millisecond" if (counts > 1e11).any() else "second" if (counts > 1e8).any() else "day"
    notes.append(f"{column!r} is taken to count {unit}s. If it does not, change `time_unit`.")
    return {"time_unit": unit}


def _take_time_of_day(guesser: ColumnGuesser) -> str | None:
    return guesser.take_first(name for name in guesser.free() if guesser.mostly(name, r"^\d\d?:"))


def _take_by_values(guesser: ColumnGuesser, role: str, notes: list[str]) -> str:
    def has_decimals(name: str) -> bool:
        return guesser.is_numeric(name) and bool(guesser.values(name).str.contains("[.,]").any())

    def may_be_account(name: str) -> bool:
        values = guesser.values(name)
        other = guesser.is_binary(name) or guesser.is_dated(name) or guesser.mostly(name, "[:.,]")
        return not other and 2 < values.n_unique() < len(values)

    suits = {"time": guesser.is_dated, "amount": has_decimals}.get(role, may_be_account)
    name = guesser.take_first(filter(suits, guesser.free()))
    if not name:
        raise UserError(
            f"{guesser.sample.file}: none of {', '.join(guesser.sample.cells.columns[:30])} looks "
            f"like a payment's {role}. Write the dataset's entry by hand, with `format: ledger` "
            "and `columns: {time: ..., sender: ..., receiver: ..., amount: ...}`."
        )
    notes.append(f"{name!r} is taken for the {role} by its values alone. Check it.")
    return name
