"""Which cases a frame of payments can score, because it holds all the rows that shape them."""

import numpy as np
import polars as pl

from aml_pipeline.model.card import Card
from aml_pipeline.settings.clock import DAY, FOREVER, WEEK


def why_unscorable(card: Card, row_times: np.ndarray, case_times: np.ndarray) -> pl.Series:
    """For each case, which rows the frame lacks, or null. `row_times` are in order."""
    # An account's time is the last microsecond of its period.
    needed_from = case_times + card.kind.is_party - card.look_back
    if card.ledger_start is not None:  # nothing came before it, so no later case needs more
        is_later = case_times >= card.ledger_start
        needed_from[is_later] = needed_from[is_later].clip(min=card.ledger_start)
    needed_until = case_times + card.hindsight
    held_from = _held_from(card, row_times, case_times)
    ends_early = _held_until(card, row_times) < needed_until

    def say(first: int, last: int, held: int, lacks_hindsight: bool) -> str | None:
        write = card.cases.clock.write
        if held > first:
            start = write(first) if first > -FOREVER // 2 else "the ledger's first payment"
            reason = (
                f"The input lacks this case's look-back. Give all rows from {start} or earlier."
            )
            if held > row_times[0]:
                reason += f" It has a long gap before {write(held)}. If that is real, train again."
            return reason
        if lacks_hindsight:
            return (
                f"The input ends too early for this case. Give every row to {write(last)} or later."
            )
        return None

    columns = (column.tolist() for column in (needed_from, needed_until, held_from, ends_early))
    return pl.Series("reason", map(say, *columns), pl.String)


def long_gaps(row_times: np.ndarray) -> dict[int, int]:
    """The length of each gap of over a week between rows, by the time of the row that ends it."""
    gaps = np.diff(row_times)
    is_long = gaps > WEEK
    return dict(zip(row_times[1:][is_long].tolist(), gaps[is_long].tolist(), strict=True))


def _held_from(card: Card, row_times: np.ndarray, case_times: np.ndarray) -> np.ndarray:
    """For each case, where the unbroken stretch of rows that leads up to it begins.

    A long gap breaks a stretch, unless the training ledger had that gap or longer lulls.
    """
    assert card.plan
    longest_lull = min(max(card.ledger_gaps.values(), default=0), card.plan.window_lengths[-1])
    gaps = long_gaps(row_times).items()
    breaks = [end for end, gap in gaps if gap > max(longest_lull, card.ledger_gaps.get(end, 0))]
    starts = np.array([row_times[0], *breaks])
    return starts[np.searchsorted(starts, case_times, "right") - 1]


def _held_until(card: Card, row_times: np.ndarray) -> int:
    """No payment marks the end of a review period, so a usual lull before midnight counts."""
    assert card.plan
    end = int(row_times[-1]) + card.plan.grain
    midnight = -(-end // DAY) * DAY
    if periods := card.cases.periods:
        lull, period_end = np.diff(row_times).max(initial=0), periods.span(end - 1)[1] + 1
        # A calendar's period ends at midnight in its own zone.
        end = max([end, *(stop for stop in (midnight, period_end) if stop - end <= min(lull, DAY))])
    return end - 1
