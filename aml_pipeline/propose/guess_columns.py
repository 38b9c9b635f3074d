"""Guessing what a table's columns are, from their names and their first rows."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

import polars as pl

from aml_pipeline.sources.raw_table import RawTable
from aml_pipeline.sources.values.labels import USUAL_MEANINGS
from aml_pipeline.sources.values.numbers import parse_numbers
from aml_pipeline.sources.values.text import holds_value

MAX_CATEGORIES = 100

_FROM = "(sender|from|source|src|orig|origin|originator|payer|debtor|debit|remitter)"
_TO = "(receiver|recipient|to|target|dst|dest|destination|payee|creditor|credit|beneficiary|bene)"
_ACCOUNT = "(account|acct|acc|iban|customer|node|party)"
_ID = "(id|no|number|ref|reference|key)"
_PAYMENT = "(payment|transaction|tran|trans|txn|tx|transfer)"
_CRIME = "(laundering|fraud|sar|suspicious|illicit|aml)"


def _party(side: str) -> list[str]:
    return [rf"{side}_{_ACCOUNT}(_{_ID})?|{_ACCOUNT}_{side}", rf"{side}(_{_ID})?", rf"name_{side}"]


# Patterns over a name in snake_case, the surest first.
ROLE_NAMES = {
    "time": [
        rf"({_PAYMENT}_|booking_)?(timestamp|date_?time)|(created|booked|paid)_at|ts",
        rf"({_PAYMENT}_|booking_)?date",
        rf"({_PAYMENT}_|booking_)?time|(time_)?step|day|when|value_date|booked",
    ],
    "sender": _party(_FROM),
    "receiver": _party(_TO),
    "sender_bank": [rf"{_FROM}_(bank|bic|sort_code)(_{_ID}|_code)?|bank_{_FROM}"],
    "receiver_bank": [rf"{_TO}_(bank|bic|sort_code)(_{_ID}|_code)?|bank_{_TO}"],
    "amount_received": [r"amount_received|received_amount"],
    "amount": [rf"({_PAYMENT}_|base_)?(amount|amt)(_paid)?", r"value|sum|amount_[a-z]{3}"],
    "currency_received": [r"currency_received|receiv(ed|ing)_currency"],
    "currency": [rf"({_PAYMENT}_)?(currency|ccy)(_code)?"],
    "id": [rf"{_PAYMENT}_?{_ID}", r"id|uuid"],
    "account": [rf"{_ACCOUNT}(_?{_ID})?"],
    "label": [rf"(is_?)?{_CRIME}(_flag|_label)?", r"label|class|verdict|y"],
    "typology": [rf"typology|({_CRIME}|model|pattern|alert)_type"],
    "known_at": [r"known_at|(reported|confirmed|filed)(_at|_on|_date)?"],
    "active_from": [r"(active|activity)_(from|start)|start(_date)?"],
    "active_to": [r"(active|activity)_(to|end)|end(_date)?"],
    "part": [r"part|split"],
}
_LABEL_LIKE = re.compile(
    r"launder|fraud|suspici|illicit|label|typolog|pattern|alert|flag|verdict|investigat|review"
    r"|outcome|report|confirm|scenario|score|risk|status|anomal|chargeback|blocked"
    r"|(^|_)(is_?)?(sar|str|aml|ml|class|case|target|model|rule|y)($|_)"
)
_ID_LIKE = re.compile(
    rf"(^|_)({_ID}|nr|num|uuid|guid|hash|index|row|seq|unnamed|iban|name)($|_)"
    rf"|({_PAYMENT}|{_ACCOUNT}|user)id$|{_ACCOUNT}$|(^|_)(timestamp|date|time|step|at)$"
)


@dataclass
class ColumnGuesser:
    """Hands out each column of a sample at most once."""

    sample: RawTable
    taken: set[str] = field(default_factory=set)

    def free(self) -> list[str]:
        return [name for name in self.sample.cells.columns if name not in self.taken]

    def take(self, role: str) -> str | None:
        """The column whose name best suits `role`."""
        return self.take_first(
            name
            for pattern in ROLE_NAMES[role]
            for name in self.free()
            if re.fullmatch(pattern, snake_case(name))
        )

    def take_roles(self, *roles: str) -> dict[str, str]:
        return {role: name for role in roles if (name := self.take(role))}

    def take_first(self, names: Iterable[str]) -> str | None:
        name = next(iter(names), None)
        self.taken |= {name} if name else set()
        return name

    def values(self, name: str) -> pl.Series:
        text = self.sample.text(name)
        return text.filter(holds_value(text))

    def mostly(self, name: str, pattern: str) -> bool:
        values = self.values(name)
        return values.str.contains(pattern).sum() * 2 > len(values)

    def is_numeric(self, name: str) -> bool:
        values = self.values(name)
        return max(parse_numbers(values, mark).count() for mark in ".,") * 2 > len(values)

    def is_dated(self, name: str) -> bool:
        return self.mostly(name, r"^\d{1,4}[-/. ]\w{1,9}[-/. ]\d{2,4}($|[ T])")

    def is_binary(self, name: str) -> bool:
        values = self.values(name).str.to_lowercase()
        return len(values) > 0 and bool(values.is_in([*USUAL_MEANINGS, "unknown"]).all())

    def objection(self, name: str) -> str | None:
        """Why a column should not be learnt from, if there is a reason."""
        values = self.values(name)
        if _LABEL_LIKE.search(snake_case(name)):
            return "may give the label away"
        if _ID_LIKE.search(snake_case(name)) or self.is_dated(name):
            return "looks like an id or a time"
        if self.is_numeric(name) and not self.mostly(name, r"^(\d{6,}|0\d+)$"):
            counts_rows = values.n_unique() == len(values) and not self.mostly(name, "[.,]")
            return "looks like an id or a time" if counts_rows else None
        if values.is_empty():
            return "is empty in the first rows"
        many = values.n_unique() > min(MAX_CATEGORIES, len(values) / 2)
        return "looks like an id or free text" if many else None


def snake_case(name: str) -> str:
    """`sourceNodeId` and `Source node-ID` as `source_node_id`."""
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))
    return "_".join(words).lower()
