"""How many different accounts an account deals with, and how many are new: fan-in and fan-out."""

from collections.abc import Iterator

import numpy as np

from aml_pipeline.features.ledger.columns import Column, ratio
from aml_pipeline.features.ledger.payments.history import Party, Stream
from aml_pipeline.features.ledger.timeline import gather
from aml_pipeline.features.ledger.windows import Window
from aml_pipeline.features.table import Feature


def counterparties(party: Party) -> Iterator[Column]:
    _, medium, long = party.own.flows.plan.windows
    fans = []
    for way, others, stream in (
        ("out", f"receivers from the {party.role}", party.sent),
        ("in", f"senders to the {party.role}", party.received),
    ):
        name = f"{party.role}_fan_{way}"
        distinct = {window: _distinct(stream, window) for window in (medium, long)}
        for window, counts in distinct.items():
            phrase = f"{{value}} different {others} {window.words}"
            yield party.column(Feature(f"{name}_{window.name}", "counterparties", phrase), counts)
        yield from _new(party, stream, f"{party.role}_new_fan_{way}", others, distinct[long])
        fans.append(distinct[medium])
    phrase = (
        f"the {party.role} gathered from and scattered to at least {{value}} accounts each "
        f"{medium.words}"
    )
    feature = Feature(f"{party.role}_gather_scatter_{medium.name}", "patterns", phrase)
    yield party.column(feature, np.minimum(*fans))


def _distinct(stream: Stream, window: Window) -> np.ndarray:
    """Count each pair's runs of payments, where a silence as long as the window ends a run.

    A window meets at most one run of a pair, and holds a payment of any run that it meets.
    """
    begun, ended = map(stream.running, stream.flows.runs(window))
    spans = stream.spans[window]
    return gather(begun, spans.stop) - gather(ended, spans.start)


def _new(
    party: Party, stream: Stream, name: str, others: str, distinct: np.ndarray
) -> Iterator[Column]:
    running = stream.running(stream.flows.new_link)
    new = {window: spans.total(running) for window, spans in stream.spans.items()}
    _, medium, long = stream.flows.plan.windows
    usual_name = f"{name}_usual_{medium.name}"
    for window, counts in new.items():
        phrase = f"{{value}} new {others} {window.words}"
        usual = usual_name if window == medium else None
        yield party.column(Feature(f"{name}_{window.name}", "novelty", phrase, usual), counts)
    expected = (new[long] - new[medium]) * (medium.span / (long.span - medium.span))
    phrase = f"usually {{value}} new {others} {medium.words}"
    yield party.column(Feature(usual_name, "novelty", phrase), expected)
    phrase = f"a share of {{value}} of the {others} {long.words} are new"
    feature = Feature(f"{name}_share_{long.name}", "novelty", phrase)
    yield party.column(feature, ratio(new[long], distinct))
