"""Profiles the periods of training and those that are scored later, in one way."""

from collections.abc import Iterator, Sequence

import numpy as np

from aml_pipeline.model.card import Card
from aml_pipeline.model.package import Scored
from aml_pipeline.model.reference import Profile, Reference
from aml_pipeline.model.shares import NEW_ACCOUNTS, Shares, count_shares
from aml_pipeline.settings.review_periods import EvenPeriods

_MOST_PERIODS = 370  # a year of days


def profile_periods(
    card: Card, scored: Scored, starts: Sequence[int], length: int
) -> Iterator[Profile]:
    """A profile for each period of `length` from `starts`, which ascend."""
    reference, rows = card.reference, scored.inputs.targets
    times = scored.data.cases.table["time"].to_numpy()[rows]
    spans = [_payments_span(card, start, length) for start in starts]
    counted: Iterator[Shares] = ({} for _ in starts)
    if card.plan:
        counted = count_shares(scored.data.ledger, card.plan, spans, reference.silence)
    periods = card.cases.periods or EvenPeriods(length, card.cases.clock)
    ledger_start = periods.span(card.ledger_start or 0)[0]
    for start, (first, _), shares in zip(starts, spans, counted, strict=True):
        if first - (reference.silence or 0) < ledger_start:
            shares.pop(NEW_ACCOUNTS, None)  # at a ledger's start, every account looks new
        own = slice(*np.searchsorted(times, [start, start + length]))
        features = scored.inputs.features
        yield reference.profile(first, features, rows[own], scored.scores[own], shares)


def _payments_span(card: Card, start: int, length: int) -> tuple[int, int]:
    """The payments of a period's cases. A party's case stands at the end of its review period."""
    if not (reviews := card.cases.periods):
        return start, start + length - 1
    return reviews.span(reviews.span(start + length)[0] - 1)


def with_training_periods(card: Card, training: Scored, length: int) -> Card:
    """The card, with the profiles of the latest periods that the model was trained on."""
    times = training.data.cases.table["time"][: len(training.scores)]
    first, last = card.ledger_start, times[-1]
    silence = None
    if card.plan and first is not None:
        # Half of training is the most that leaves enough periods with so much history.
        silence = min(card.plan.look_back, (last - first) // 2)
        times = training.data.rows["time"] if card.cases.spans_whole_file else times
    card = _with(card, card.reference.model_copy(update={"silence": silence}))
    starts = (times // length * length).unique().sort().tail(_MOST_PERIODS).to_list()
    periods = list(profile_periods(card, training, starts, length))
    return _with(card, card.reference.model_copy(update={"periods": periods}))


def _with(card: Card, reference: Reference) -> Card:
    return card.model_copy(update={"reference": reference})
