"""When an account pays and is paid, and with how many others: local features too."""

from collections.abc import Iterator

import numpy as np

from aml_pipeline.features.ledger.accounts.period import VALUE, Period
from aml_pipeline.features.ledger.columns import Column, ratio
from aml_pipeline.features.ledger.flows import Flows
from aml_pipeline.features.ledger.payments.history import Stream, parties
from aml_pipeline.features.ledger.timeline import NEVER, Spans
from aml_pipeline.features.ledger.windows import Window
from aml_pipeline.settings.clock import HOUR


def rhythm(period: Period) -> Iterator[Column]:
    # The period already reaches to the end of the hindsight, so its payments look no further.
    ledger = period.dealings
    plan = period.flows.plan.model_copy(update={"hindsight": 0})
    sender, receiver = parties(Flows(ledger, plan, range(len(ledger))))
    for verb, stream in (("sent", sender.sent), ("received", receiver.received)):
        count = period.count(period.sides[verb])
        yield period.column(f"{verb}_count", "activity", f"{verb} {{value}} payments", count)
        for window in plan.windows:
            yield from _peak(period, verb, stream, window, count)
        yield from _gaps(period, verb, stream)
    arrived = Spans(sender.received.spans[plan.windows[-1]].start, sender.received.stop)
    hours = sender.received.hours_since_latest(arrived)
    (median,) = period.aggregate(sender.sent.askers.owners, hours, VALUE.median())
    phrase = "typically paid {value} hours after money came in"
    yield period.column("hold_hours", "pass-through", phrase, median)


def fans(period: Period) -> Iterator[Column]:
    new_link = period.inside(period.flows.new_link)
    distinct = []
    for verb, way, others in (("sent", "out", "receivers"), ("received", "in", "senders")):
        owners = period.ends[verb]
        distinct.append(period.count(owners[period.pair_rows]))
        phrase = f"{{value}} different {others}"
        yield period.column(f"fan_{way}", "counterparties", phrase, distinct[-1])
        new = period.count(owners[new_link])
        yield period.column(f"new_fan_{way}", "novelty", f"{{value}} new {others}", new)
        each = ratio(period.count(owners[period.inside(period.flows.linking)]), distinct[-1])
        phrase = f"{{value}} payments for each of its {others}"
        yield period.column(f"{verb}_per_counterparty", "counterparties", phrase, each)
    phrase = "gathered from and scattered to at least {value} accounts each"
    yield period.column("gather_scatter", "patterns", phrase, np.minimum(*distinct))


def _peak(
    period: Period, verb: str, stream: Stream, window: Window, count: np.ndarray
) -> Iterator[Column]:
    (peak,) = period.aggregate(stream.askers.owners, stream.spans[window].counts, VALUE.max())
    peak = np.nan_to_num(peak)
    phrase = f"{verb} up to {{value}} payments {window.words}"
    yield period.column(f"{verb}_peak_{window.name}", "bursts", phrase, peak)
    phrase = f"{verb} a share of {{value}} of its payments {window.words}"
    yield period.column(f"{verb}_peak_share_{window.name}", "bursts", phrase, ratio(peak, count))


def _gaps(period: Period, verb: str, stream: Stream) -> Iterator[Column]:
    gaps = stream.timeline.gaps(stream.flows.ledger.time)[:-1]
    known = gaps != NEVER
    found = period.aggregate(
        stream.timeline.owners[known], gaps[known], VALUE.min(), VALUE.median(), VALUE.max()
    )
    for name, values in zip(("shortest", "median", "longest"), found, strict=True):
        phrase = f"the {name} gap between payments {verb} is {{value}} hours"
        yield period.column(f"{verb}_{name}_gap_hours", "gaps", phrase, values / HOUR)
