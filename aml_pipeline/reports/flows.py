"""Lays out an alert's flows: payers on the left, the account in the middle, payees on the right."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

_MOST_PER_SIDE, _ROW_HEIGHT = 8, 34


@dataclass(frozen=True)
class Arrow:
    counterparty: str
    caption: str
    flagged: bool
    incoming: bool
    y: float


@dataclass(frozen=True)
class Picture:
    height: int
    arrows: list[Arrow]


def flow_picture(alert: dict[str, Any]) -> Picture:
    sides = {True: _counterparties(alert, "sender"), False: _counterparties(alert, "receiver")}
    height = _ROW_HEIGHT * max(2, *map(len, sides.values()))
    arrows = [
        Arrow(
            name,
            _caption(payments),
            any(payment["flagged"] for payment in payments),
            incoming,
            height / 2 + (place - (len(side) - 1) / 2) * _ROW_HEIGHT,
        )
        for incoming, side in sides.items()
        for place, (name, payments) in enumerate(side)
    ]
    return Picture(height, arrows)


def _counterparties(alert: dict[str, Any], role: str) -> list[tuple[str, list[dict[str, Any]]]]:
    """Those with flagged payments first. The rest of a long list shares one arrow."""
    found = defaultdict(list)
    for payment in alert["payments"]:
        if payment[role] != alert["account"]:
            found[payment[role]].append(payment)
    ordered = sorted(found.items(), key=lambda item: -sum(p["flagged"] for p in item[1]))
    if len(ordered) <= _MOST_PER_SIDE:
        return ordered
    shown, rest = ordered[: _MOST_PER_SIDE - 1], ordered[_MOST_PER_SIDE - 1 :]
    return [*shown, (f"{len(rest)} others", [payment for _, own in rest for payment in own])]


def _caption(payments: list[dict[str, Any]]) -> str:
    if payments[0]["amount"] is None:
        return ""
    count, currencies = len(payments), {payment["currency"] for payment in payments}
    if len(currencies) > 1:
        return f"{count} payments, {len(currencies)} currencies"
    total = (
        f"{sum(payment['amount'] for payment in payments):,.0f} {currencies.pop() or ''}".strip()
    )
    return total if count == 1 else f"{total} ({count} payments)"
