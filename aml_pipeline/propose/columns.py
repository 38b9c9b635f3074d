"""Giving a table's columns their roles. A name is the evidence, and the values can refute it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from aml_pipeline.propose.interview import Interview, Question, blank
from aml_pipeline.propose.layouts import Layout
from aml_pipeline.propose.names import best_named
from aml_pipeline.sources.values.labels import USUAL_MEANINGS
from aml_pipeline.sources.values.numbers import parse_numbers

MOST_LABEL_VALUES = 10
_INSPECTED_VALUES = 2_000
_EXAMPLES = 3
_EXAMPLE_LENGTH = 40
_WANTED = {
    "time": "the column of times, or those of the date and the time of day",
    "sender": "the column or columns of the paying account",
    "receiver": "the column or columns of the paid account",
    "amount": "the column of the amount paid",
    "amount_received": "the column of the amount received",
    "currency": "the column of the currency paid",
    "currency_received": "the column of the currency received",
    "id": "the column of ids",
    "account": "the column of account ids",
    "label": "the column of labels",
    "typology": "the column of the kind of laundering",
    "known_at": "the column of when the label became known",
    "active_from": "the column of when the activity began",
    "active_to": "the column of when the activity ended",
    "booking_id": "the column of booking ids",
    "reference": "the column of the reference that the two sides of a payment share",
    "booked_account": "the column of the bank's own account",
    "counterparty": "the column of the other party",
    "direction": "the column that says whether money goes out or comes in",
    "debit": "the column of money going out",
    "credit": "the column of money coming in",
    "customer": "the column of customer ids",
    "valid_from": "the column of when the row began to hold",
    "valid_to": "the column of the row's last day",
    "scenario": "the column of the rule that fired",
    "part": "the column that says train, validation or test",
}
_ROLES_WITH_LISTS = ("time", "sender", "receiver")


@dataclass
class Columns:
    """Hands out each column of a layout at most once, for one section of the settings."""

    layout: Layout
    interview: Interview
    section: str
    taken: set[str] = field(default_factory=set)

    def free(self) -> list[str]:
        return [name for name in self.layout.names if name not in self.taken]

    def named(self, role: str) -> list[str]:
        """The free columns whose names suit the role best, and whose values do not refute it."""
        fits = _VALUE_CHECKS.get(role, lambda values: True)
        by_name = [name for name in self.free() if best_named(role, [name])]
        return best_named(role, [name for name in by_name if fits(self.layout.values(name))])

    def take(self, role: str, key: str | None = None) -> Any:
        """The column that is named for the role, or None. The user settles a tie."""
        candidates = self.named(role)
        if len(candidates) > 1:
            return self.ask(role, candidates, key)
        return self.claim(candidates[0]) if candidates else None

    def take_roles(self, *roles: str) -> dict[str, Any]:
        return {role: name for role in roles if (name := self.take(role))}

    def ask(self, role: str, candidates: list[str] | None = None, key: str | None = None) -> Any:
        """The user's choice, or a blank. `key` names the setting where the role does not."""
        choices = {name: examples(self.layout, name) for name in candidates or self.free()}
        takes_several = self.section == "columns" and role in _ROLES_WITH_LISTS
        question = Question(f"{self.section}.{key or role}", _WANTED[role], choices, takes_several)
        if choices and (chosen := self.interview.ask(question)):
            return self.claim(chosen if len(chosen) > 1 else chosen[0])
        # Only a tie's candidates are listed, since the other columns may all be wrong.
        return question.as_blank() if candidates else blank(question.wanted)

    def claim(self, names: str | list[str]) -> Any:
        self.taken.update(as_list(names))
        return names


def as_list(names: str | list[str]) -> list[str]:
    return [names] if isinstance(names, str) else names


def examples(layout: Layout, name: str) -> str:
    """A few of a column's values, by which a user can tell what it is."""
    values = layout.values(name).unique(maintain_order=True)
    return ", ".join(repr(value[:_EXAMPLE_LENGTH]) for value in values.head(_EXAMPLES)) or "empty"


def is_numeric(values: pl.Series) -> bool:
    values = _spread(values)
    return max(parse_numbers(values, mark).count() for mark in ".,") * 2 > len(values)


def _spread(values: pl.Series) -> pl.Series:
    return values.gather_every(len(values) // _INSPECTED_VALUES + 1)


def _mostly(values: pl.Series, pattern: str) -> bool:
    """True of an empty column too, which refutes nothing."""
    values = _spread(values)
    return values.str.contains(pattern).sum() * 2 >= len(values)


def _is_time_of_day(values: pl.Series) -> bool:
    return not values.is_empty() and _mostly(values, r"^\d\d?:\d\d")


def _has_digits(values: pl.Series) -> bool:
    return _mostly(values, r"\d")


def _are_usual_labels(values: pl.Series) -> bool:
    words = set(values.unique().str.to_lowercase()) - {"unknown"}
    return bool(words) and words <= USUAL_MEANINGS.keys()


_VALUE_CHECKS: dict[str, Callable[[pl.Series], bool]] = {
    "time": lambda values: _has_digits(values) and not _is_time_of_day(values),
    "time_of_day": _is_time_of_day,
    "amount": _has_digits,
    "debit": _has_digits,
    "credit": _has_digits,
    # In many tables `target` is the label.
    "receiver": lambda values: not _are_usual_labels(values),
    "label": lambda values: values.n_unique() <= MOST_LABEL_VALUES,
    "possible_label": _are_usual_labels,
}
