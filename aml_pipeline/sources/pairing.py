"""Finds the bookings that are the two sides of one payment.

Bookings are taken in time order. Each goes to the best partner that waits for it, or waits itself
for at most the pairing window. So no booking changes what was decided before its time.
"""

from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import polars as pl

from aml_pipeline.settings.bookings import NO_COUNTERPARTY
from aml_pipeline.sources.bookings import ACCOUNT, COUNTERPARTY

MOST_FEE = 0.05  # the share by which the amounts of two sides may differ
_ROUTE = ["sender", "receiver"]
_MONEY = ["amount", "currency"]
_PAIRS = pl.Schema({"first": pl.UInt32(), "second": pl.UInt32()})


class _Side(NamedTuple):
    row: int
    time: int
    is_debit: bool
    account: str
    counterparty: str
    amount: float
    currency: str | None
    reference: str | None
    may_name_alias: bool


@dataclass(frozen=True)
class _Rule:
    """Two sides are partners if they are equal in the `shared` columns, and `fits` agrees."""

    shared: list[str]
    fits: Callable[[_Side, _Side], bool]

    @property
    def needs_rare_reference(self) -> bool:
        """Without the accounts to go by, a reference that others use too proves nothing."""
        return "sender" not in self.shared


def _is_converted(one: _Side, other: _Side) -> bool:
    return one.currency != other.currency


def _lacks_reference(one: _Side, other: _Side) -> bool:
    return one.reference is None or other.reference is None


def _is_near(one: _Side, other: _Side) -> bool:
    return abs(one.amount - other.amount) <= MOST_FEE * max(one.amount, other.amount)


def _names_nobody_else(one: _Side, other: _Side) -> bool:
    return (
        one.account != other.account
        and one.counterparty in (NO_COUNTERPARTY, other.account)
        and other.counterparty in (NO_COUNTERPARTY, one.account)
    )


def _may_name(one: _Side, other: _Side) -> bool:
    """An alias has another form than an id, so a name of the id's length is another account."""
    may_be_alias = one.may_name_alias and len(one.counterparty) != len(other.account)
    return may_be_alias or one.counterparty in (NO_COUNTERPARTY, other.account)


def _may_be_one_payment(one: _Side, other: _Side) -> bool:
    is_linked = one.account != other.account and _may_name(one, other) and _may_name(other, one)
    return is_linked and (_is_converted(one, other) or _is_near(one, other))


# The best kind of partner comes first. Sides with two different references are never partners.
_RULES = [
    _Rule(["reference", *_ROUTE, *_MONEY], lambda a, b: True),
    _Rule(["reference", *_ROUTE], _is_converted),
    _Rule([*_ROUTE, *_MONEY], _lacks_reference),
    _Rule(_ROUTE, lambda a, b: _lacks_reference(a, b) and _is_converted(a, b)),
    _Rule(["reference", *_ROUTE], lambda a, b: a.reference is not None and _is_near(a, b)),
    _Rule(["reference", *_MONEY], _names_nobody_else),
    _Rule(["reference"], _may_be_one_payment),
]


def find_pairs(
    bookings: pl.DataFrame, window: int, knows_aliases: bool, since: int, taken: pl.Series
) -> pl.DataFrame:
    """The rows of the `first` and the `second` side of each pair that is made from `since` on.

    `bookings` must name accounts by their ids, and reach one window before `since`. Of those
    earlier ones, `taken` marks the rows that have a partner. A debit is first at equal times.
    """
    sides = bookings.with_row_index("row").select(
        *("row", "id", "time", "is_debit", *_ROUTE, *_MONEY, "reference"),
        *(ACCOUNT, COUNTERPARTY),
        may_name_alias=pl.lit(not knows_aliases),
        is_taken=taken,
    )
    for number, rule in enumerate(_RULES):
        sides = _with_keys(sides, number, rule, window)
    has_key = pl.any_horizontal(pl.selectors.starts_with("offers").is_not_null())
    sides = sides.filter(has_key, ~pl.col("is_taken"))
    sides = sides.sort("time", ~pl.col("is_debit"), "amount", "id")
    is_plain = _is_plain(sides)
    others = list(_pair_in_turn(sides.filter(~is_plain), window, since))
    return pl.concat(
        [_pair_plain(sides.filter(is_plain)), pl.DataFrame(others, _PAIRS, orient="row")]
    )


def _with_keys(sides: pl.DataFrame, number: int, rule: _Rule, window: int) -> pl.DataFrame:
    """Adds the key that each side offers and the one that it seeks, or null if none can fit."""
    sides = sides.with_columns(key=pl.struct(rule.shared).hash(), may_seek=True)
    if rule.needs_rare_reference:
        sides = sides.sort("key", "time").with_columns(may_seek=_is_second_use(window))
    has_both = pl.col("is_debit").any() & ~pl.col("is_debit").all()
    key = pl.when((has_both & pl.col("may_seek").any()).over("key")).then("key")
    sides = sides.with_columns(key.alias(f"offers{number}"))
    return sides.with_columns(pl.when("may_seek").then(f"offers{number}").alias(f"seeks{number}"))


def _is_second_use(window: int) -> pl.Expr:
    """In rows sorted by key and time: whether exactly two have the key in the window up to now."""

    def is_recent(back: int) -> pl.Expr:
        is_within = pl.col("time") - pl.col("time").shift(back) <= window
        return (is_within & (pl.col("key") == pl.col("key").shift(back))).fill_null(False)

    is_second = (is_recent(1) & ~is_recent(2)) & pl.col("reference").is_not_null()
    is_last_of_time = pl.any_horizontal(
        pl.col(name).ne_missing(pl.col(name).shift(-1)) for name in ("key", "time")
    )
    return pl.when(is_last_of_time).then(is_second).backward_fill()


def _is_plain(sides: pl.DataFrame) -> pl.Series:
    """Most sides meet an exact partner at their own time. They need not wait their turn."""
    is_even = (2 * pl.col("is_debit").sum() == pl.len()).over("offers0", "time")
    is_plain = pl.col("is_even").all().over("offers0") & pl.col("offers0").is_not_null()
    return sides.with_columns(is_even=is_even).select(is_plain).to_series()


def _pair_plain(sides: pl.DataFrame) -> pl.DataFrame:
    rows = sides.sort("offers0", maintain_order=True).select("row", "is_debit")
    debits, credits = rows.filter(is_debit=True), rows.filter(is_debit=False)
    return pl.DataFrame({"first": debits["row"], "second": credits["row"]})


def _pair_in_turn(sides: pl.DataFrame, window: int, since: int) -> Iterator[tuple[int, int]]:
    queues = [_Queues(rule, window) for rule in _RULES]
    offers, seeks = (pl.selectors.starts_with(name) for name in ("offers", "seeks"))
    rows = zip(
        map(_Side._make, sides.select(_Side._fields).iter_rows()),
        sides.select(offers).iter_rows(),
        sides.select(seeks).iter_rows(),
        strict=True,
    )
    paired: set[int] = set()
    for time, group in groupby(rows, key=lambda row: row[0].time):
        arrivals = list(group)
        # Sides that have waited are served before those that arrive together meet each other.
        turns = (False, True) if len(arrivals) > 1 else (True,)
        for number, waiting in enumerate(queues):
            for may_wait in turns:
                for side, offered, sought in arrivals:
                    if offered[number] is None or side.row in paired:
                        continue
                    key = sought[number] if time >= since else None
                    if partner := waiting.partner_of(side, key, paired):
                        paired.update((partner.row, side.row))
                        yield partner.row, side.row
                    elif may_wait:
                        waiting.add(side, offered[number])


class _Queues:
    """The sides that wait under one rule, by key and direction, with the oldest first."""

    def __init__(self, rule: _Rule, window: int) -> None:
        self._rule, self._window = rule, window
        self._queues: dict[tuple[int | None, bool], deque[_Side]] = defaultdict(deque)

    def add(self, side: _Side, key: int) -> None:
        self._queues[key, side.is_debit].append(side)

    def partner_of(self, side: _Side, key: int | None, paired: set[int]) -> _Side | None:
        queue = self._queues.get((key, not side.is_debit))
        while queue and (queue[0].row in paired or queue[0].time < side.time - self._window):
            queue.popleft()
        for other in queue or ():
            if other.row not in paired and self._rule.fits(other, side):
                return other
        return None
