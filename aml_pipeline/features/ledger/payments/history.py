"""What each target payment's accounts did in the windows around it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from aml_pipeline.cases.ledger import EXTERNAL
from aml_pipeline.features.ledger.columns import Column, ratio
from aml_pipeline.features.ledger.flows import LOG_STEPS, Flows, spread_factor
from aml_pipeline.features.ledger.timeline import Spans, Timeline, gather, running_sum
from aml_pipeline.features.ledger.windows import Window
from aml_pipeline.features.table import Feature
from aml_pipeline.settings.clock import HOUR


@dataclass(frozen=True)
class Stream:
    """A timeline as a group of target payments sees it, such as what their senders received."""

    flows: Flows
    timeline: Timeline
    askers: Timeline

    @cached_property
    def _moment(self) -> np.ndarray:
        return gather(self.flows.moment, self.askers.rows)

    def position(self, offset: int) -> np.ndarray:
        """Where each asker's entries later than its time plus `offset` begin."""
        first_rows = gather(self.flows.first_after(offset), self._moment)
        return self.timeline.positions(self.askers, first_rows)

    @cached_property
    def stop(self) -> np.ndarray:
        return self.position(self.flows.plan.hindsight)

    @cached_property
    def spans(self) -> dict[Window, Spans]:
        windows = self.flows.plan.windows
        return {window: Spans(self.position(-window.length), self.stop) for window in windows}

    def running(self, values: np.ndarray) -> np.ndarray:
        """The running sum of a whole number or flag that each payment has."""
        return running_sum(gather(values, self.timeline.rows))

    def hours_since_latest(self, earlier: Spans) -> np.ndarray:
        """From the last payment in each span to the asker; NaN for an empty span."""
        if not len(self.timeline):
            return np.full(len(self.askers), np.nan)
        latest = gather(self.flows.ledger.time, self.timeline.rows.take(earlier.stop - 1))
        hours = (gather(self.flows.moments, self._moment) - latest) / HOUR
        return np.where(earlier.counts > 0, hours, np.nan)


class Sizes:
    """The amounts of a stream that holds its askers, on a log scale to tame outliers."""

    def __init__(self, stream: Stream) -> None:
        self._stream = stream
        sizes = gather(stream.flows.log_size, stream.timeline.rows).astype(np.int64)
        self._counts = stream.running(stream.flows.has_worth)
        self._totals, self._squares = running_sum(sizes), running_sum(sizes**2)

    def spread(self, window: Window) -> np.ndarray:
        spans = self._stream.spans[window]
        return spread_factor(*map(spans.total, (self._counts, self._totals, self._squares)))

    def against_the_rest(self, window: Window) -> np.ndarray:
        """Each asker's amount over the geometric mean of the other amounts."""
        flows, rows, spans = (
            self._stream.flows,
            self._stream.askers.rows,
            self._stream.spans[window],
        )
        own = np.where(gather(flows.has_worth, rows), gather(flows.log_size, rows), np.nan)
        rest = ratio(spans.total(self._totals) - own, spans.total(self._counts) - 1)
        return np.exp((own - rest) / LOG_STEPS)


@dataclass(frozen=True)
class Party:
    """The senders or the receivers of the target payments, where they are not external."""

    role: str
    sent: Stream
    received: Stream
    cases: np.ndarray  # the case of each asker

    @property
    def own(self) -> Stream:
        """The stream that holds the target payment itself."""
        return self.sent if self.role == "sender" else self.received

    def column(self, feature: Feature, values: np.ndarray) -> Column:
        return Column(feature, values, self.cases)


def parties(flows: Flows) -> Iterator[Party]:
    """The senders, then the receivers. Their streams reach back as far as the long window."""
    first = flows.first_within(flows.plan.windows[-1])
    sent, received = (
        _by_account(side, first) for side in (flows.ledger.sender, flows.ledger.receiver)
    )
    for role, own in (("sender", sent), ("receiver", received)):
        askers = own.within(flows.targets)
        streams = Stream(flows, sent, askers), Stream(flows, received, askers)
        yield Party(role, *streams, askers.rows - flows.targets.start)


def _by_account(codes: np.ndarray, first: int) -> Timeline:
    rows = first + np.flatnonzero(codes[first:] != EXTERNAL)
    return Timeline.of(codes[rows], rows)
