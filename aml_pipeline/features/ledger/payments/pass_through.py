"""Whether money leaves an account as it comes in, and how fast."""

from collections.abc import Iterator

from aml_pipeline.features.ledger.columns import Column, ratio
from aml_pipeline.features.ledger.payments.history import Party
from aml_pipeline.features.ledger.timeline import Spans
from aml_pipeline.features.table import Feature


def pass_through(party: Party) -> Iterator[Column]:
    flows = party.own.flows
    sent, received = party.sent.running(flows.units), party.received.running(flows.units)
    for window in flows.plan.windows[:2]:
        share = ratio(
            party.sent.spans[window].total(sent), party.received.spans[window].total(received)
        )
        phrase = f"the {party.role} sent {{value}} times what it received {window.words}"
        feature = Feature(f"{party.role}_pass_through_{window.name}", "pass-through", phrase)
        yield party.column(feature, share)
    if party.role == "sender":
        yield _speed(party)


def _speed(sender: Party) -> Column:
    # Unlike the gap between payments, this counts money that arrived at the same timestamp.
    stream = sender.received
    arrived = Spans(stream.spans[stream.flows.plan.windows[-1]].start, stream.position(0))
    phrase = "the sender paid {value} hours after money came in"
    feature = Feature("sender_hold_hours", "pass-through", phrase)
    return sender.column(feature, stream.hours_since_latest(arrived))
