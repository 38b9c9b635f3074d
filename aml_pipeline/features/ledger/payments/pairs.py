"""What has passed between a payment's two accounts."""

from collections.abc import Iterator

import numpy as np

from aml_pipeline.features.ledger.columns import Column
from aml_pipeline.features.ledger.flows import Flows
from aml_pipeline.features.ledger.payments.history import Sizes, Stream
from aml_pipeline.features.ledger.timeline import Spans, Timeline
from aml_pipeline.features.table import Feature


def pairs(flows: Flows) -> Iterator[Column]:
    plan, long = flows.plan, flows.plan.windows[-1]
    stream = Stream(flows, flows.pairs, flows.pairs.within(flows.targets))
    cases = stream.askers.rows - flows.targets.start

    def column(name: str, phrase: str, values: np.ndarray) -> Column:
        return Column(Feature(f"pair_{name}", "pair", phrase), values, cases)

    for window, spans in stream.spans.items():
        phrase = f"the sender paid the receiver {{value}} times {window.words}"
        yield column(f"count_{window.name}", phrase, spans.counts)
    spans = stream.spans[long]
    total = spans.total(stream.running(flows.units)) * plan.money.unit
    phrase = f"the sender paid the receiver {{value}} in all {long.words}"
    yield column(f"sum_{long.name}", phrase, total)
    sizes = Sizes(stream)
    phrase = f"the pair's amounts vary by a factor of {{value}} {long.words}"
    yield column(f"amount_spread_{long.name}", phrase, sizes.spread(long))
    phrase = f"the amount is {{value}} times the pair's usual one {long.words}"
    yield column("amount_to_usual", phrase, sizes.against_the_rest(long))

    remembered = Spans(stream.position(-plan.memory - 1), stream.position(-1))
    phrase = f"the sender paid the receiver {{value}} times in the {plan.memory_words} before"
    yield column("earlier_count", phrase, remembered.counts)
    phrase = "the sender last paid the receiver {value} hours earlier"
    yield column("gap_hours", phrase, stream.hours_since_latest(remembered))

    back = Stream(flows, Timeline.of(flows.pairs.owners ^ 1, flows.pairs.rows), stream.askers)
    phrase = f"the receiver paid the sender {{value}} times since {plan.memory_words} before"
    yield column("reverse_count", phrase, back.stop - back.position(-plan.memory - 1))
