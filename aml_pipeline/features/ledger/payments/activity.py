"""How much an account pays and is paid, and how that compares with its own habit."""

from collections.abc import Iterator

from aml_pipeline.features.ledger.columns import Column
from aml_pipeline.features.ledger.payments.history import Party, Sizes, Stream
from aml_pipeline.features.ledger.timeline import Spans
from aml_pipeline.features.table import Feature


def activity(party: Party) -> Iterator[Column]:
    for verb, stream in (("sent", party.sent), ("received", party.received)):
        yield from _counts(party, verb, stream)
        yield from _sums(party, verb, stream)
        yield _gap(party, verb, stream)
    yield from _amounts(party)


def _counts(party: Party, verb: str, stream: Stream) -> Iterator[Column]:
    short, medium, long = stream.flows.plan.windows
    name, words = f"{party.role}_{verb}", f"the {party.role} {verb}"
    usual_name = f"{name}_usual_count_{short.name}"
    counts = {window: spans.counts for window, spans in stream.spans.items()}
    for window, usual in ((short, usual_name), (medium, None)):
        phrase = f"{words} {{value}} payments {window.words}"
        feature = Feature(f"{name}_count_{window.name}", "activity", phrase, usual)
        yield party.column(feature, counts[window])
    expected = (counts[long] - counts[short]) * (short.span / (long.span - short.span))
    phrase = f"{words} {{value}} payments {short.words} at its usual rate"
    yield party.column(Feature(usual_name, "activity", phrase), expected)
    # Adding one keeps a quiet account's single payment from counting as a burst.
    phrase = f"{words} payments at {{value}} times its usual rate {short.words}"
    feature = Feature(f"{name}_burst_{short.name}", "bursts", phrase)
    yield party.column(feature, counts[short] / (expected + 1))


def _sums(party: Party, verb: str, stream: Stream) -> Iterator[Column]:
    plan = stream.flows.plan
    running = stream.running(stream.flows.units)
    for window in plan.windows[::2]:
        phrase = f"the {party.role} {verb} {{value}} in all {window.words}"
        feature = Feature(f"{party.role}_{verb}_sum_{window.name}", "volume", phrase)
        yield party.column(feature, stream.spans[window].total(running) * plan.money.unit)


def _gap(party: Party, verb: str, stream: Stream) -> Column:
    earlier = Spans(stream.spans[stream.flows.plan.windows[-1]].start, stream.position(-1))
    phrase = f"the {party.role} last {verb} a payment {{value}} hours earlier"
    feature = Feature(f"{party.role}_{verb}_gap_hours", "gaps", phrase)
    return party.column(feature, stream.hours_since_latest(earlier))


def _amounts(party: Party) -> Iterator[Column]:
    _, medium, long = party.own.flows.plan.windows
    sizes = Sizes(party.own)
    for window in (medium, long):
        phrase = f"the {party.role}'s amounts vary by a factor of {{value}} {window.words}"
        feature = Feature(f"{party.role}_amount_spread_{window.name}", "volume", phrase)
        yield party.column(feature, sizes.spread(window))
    phrase = f"the amount is {{value}} times the {party.role}'s usual one {long.words}"
    feature = Feature(f"amount_to_{party.role}_usual", "volume", phrase)
    yield party.column(feature, sizes.against_the_rest(long))
