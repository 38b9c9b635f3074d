"""Finds the shares of a ledger that have moved further than its weeks and paydays move them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import bdtr, bdtrc

from aml_pipeline.model.reference import Profile
from aml_pipeline.model.shares import NEW_ACCOUNTS
from aml_pipeline.settings.clock import WEEK
from aml_pipeline.settings.operations import DriftSettings

LONGEST_POOL = 14  # periods; small ones show a change only together
_USUAL_PERIODS = 63  # the latest in training, which as days hold two paydays
_CHANCE_OF_THE_REST = 0.02
_SMALLEST_MOVE = 0.02  # of all payments, for a kind that has not vanished
_PAST_TRAINING = 1.2  # how far beyond the largest move in training a move must go
# A period's count among its total, and its usual share among those seen in training.
_ROW = np.dtype([("count", int), ("total", int), ("usual", float), ("seen", int)])


@dataclass(frozen=True)
class _Move:
    """A share in some periods against the usual one, in the direction that was asked about."""

    share: float
    usual: float
    factor: float  # over 1 where it has moved that way
    chance: float  # of moving so far without a cause


@dataclass(frozen=True)
class _Alarm:
    """The move that counts as drift."""

    rising: bool
    factor: float
    chance: float


def moved_shares(
    training: Sequence[Profile], recent: Sequence[Profile], pool: int, limits: DriftSettings
) -> list[str]:
    """A sentence for each share that has moved too far over the last `pool` of `recent`."""
    found = []
    for name in recent[-1].shares:
        usual, now = (
            [period for period in periods if period.shares.get(name, (0, 0))[1]]
            for periods in (training[-_USUAL_PERIODS:], recent)
        )
        if not usual or not now or now[-1] is not recent[-1]:
            continue
        past, present = _table(name, usual, usual), _table(name, now, usual)
        for alarm in _alarms(name, limits):
            move = _lasting_move(past, present, pool, alarm)
            if move and (name == NEW_ACCOUNTS or _matters(move)):
                found.append(f"{move.share:.1%} of the {name}; usually {move.usual:.1%}")
    return found


def _alarms(name: str, limits: DriftSettings) -> list[_Alarm]:
    """There are many kinds of payment, so each needs more evidence than new accounts do."""
    if name == NEW_ACCOUNTS:
        return [_Alarm(True, limits.max_new_accounts_factor, chance=0.001)]
    return [_Alarm(rising, limits.max_share_factor, chance=0.0001) for rising in (True, False)]


def _matters(move: _Move) -> bool:
    return move.share == 0 or abs(move.share - move.usual) >= _SMALLEST_MOVE


def _lasting_move(past: np.ndarray, present: np.ndarray, pool: int, alarm: _Alarm) -> _Move | None:
    if len(present) < min(pool, 2) or _move(present[-1:], alarm.rising).factor <= 1:
        return None
    sizes = list(range(min(pool, 2), pool + 1))
    # The long pool only adds evidence to a move that the latest periods still show.
    if pool > 1 and _move(present[-pool:], alarm.rising).factor >= alarm.factor:
        sizes.append(LONGEST_POOL)
    for size in sizes:
        move = _sure_move(present[-size:], alarm)
        if move and move.factor >= alarm.factor:
            # A payday that is spread over several days has moved the share in training too.
            known = (_sure_move(past[:end][-size:], alarm) for end in range(size, len(past) + 1))
            if all(move.factor > _PAST_TRAINING * old.factor for old in known if old):
                return move
    return None


def _sure_move(table: np.ndarray, alarm: _Alarm) -> _Move | None:
    """The move that is left without the most extreme period, since one payday is no drift."""
    whole = _move(table, alarm.rising)
    if whole.chance > alarm.chance:
        return None
    if len(table) == 1:
        return whole
    excess = table["count"] - table["total"] * table["usual"]
    extreme = excess.argmax() if alarm.rising else excess.argmin()
    rest = _move(np.delete(table, extreme), alarm.rising)
    return rest if rest.chance <= _CHANCE_OF_THE_REST else None


def _move(table: np.ndarray, rising: bool) -> _Move:
    count, total = table["count"].sum(), table["total"].sum()
    usual, seen = table["total"] @ table["usual"] / total, table["seen"].max()
    ratio = (count + 0.5) / (usual * total + 0.5)
    # Training is a sample too. Without a change, all finds fall to the two sides by their sizes.
    finds, ours = count + round(usual * seen), total / (total + seen)
    chance = bdtrc(count - 1, finds, ours) if rising else bdtr(count, finds, ours)
    return _Move(count / total, usual, ratio if rising else 1 / ratio, chance)


def _table(name: str, periods: Sequence[Profile], training: Sequence[Profile]) -> np.ndarray:
    weekdays = {period.start % WEEK for period in periods}
    usual = {weekday: _usual(name, weekday, training) for weekday in weekdays}
    return np.array([(*p.shares[name], *usual[p.start % WEEK]) for p in periods], _ROW)


def _usual(name: str, weekday: int, training: Sequence[Profile]) -> tuple[float, int]:
    """The share in training, and among how many. A weekday has its own only where that differs."""
    share, seen = _pooled([period.shares[name] for period in training])
    alike = [period.shares[name] for period in training if period.start % WEEK == weekday]
    if len(alike) < 2:
        return share, seen
    own_share, own_seen = _pooled(alike)
    deviation = np.sqrt(share * (1 - share) / own_seen)
    return (own_share, own_seen) if abs(own_share - share) > 3 * deviation else (share, seen)


def _pooled(counts: list[tuple[int, int]]) -> tuple[float, int]:
    """The highest and the lowest sixth are left out, as they may be paydays and holidays."""
    ordered, ends = sorted(counts, key=lambda pair: pair[0] / pair[1]), (len(counts) + 3) // 6
    count, total = map(sum, zip(*ordered[ends : len(ordered) - ends], strict=True))
    return count / total, total
