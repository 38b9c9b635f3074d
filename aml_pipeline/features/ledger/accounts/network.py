"""What an account's counterparties are like, and the shapes that its links are part of."""

from collections.abc import Iterator

import numpy as np

from aml_pipeline.features.ledger.accounts.period import VALUE, Period
from aml_pipeline.features.ledger.columns import Column, ratio
from aml_pipeline.features.ledger.links import build_links
from aml_pipeline.features.ledger.shapes import SHAPES, count_shapes


def neighbours(period: Period) -> Iterator[Column]:
    senders, receivers = (owners[period.pair_rows] for owners in period.ends.values())
    for trait, words, values in _traits(period):
        for group, owners, others in (
            ("payees", senders, receivers),
            ("payers", receivers, senders),
        ):
            found = period.aggregate(owners, values[others], VALUE.median(), VALUE.max())
            for name, result in zip(("median", "highest"), found, strict=True):
                phrase = f"among its {group}, the {name} {words} is {{value}}"
                yield period.column(f"{group}_{name}_{trait}", "neighbours", phrase, result)


def _traits(period: Period) -> Iterator[tuple[str, str, np.ndarray]]:
    flows = period.flows
    for (verb, owners), way in zip(period.ends.items(), ("out", "in"), strict=True):
        fan, count = period.count(owners[period.pair_rows]), period.count(owners)
        yield f"fan_{way}", f"fan-{way}", fan
        yield f"{verb}_count", f"number of payments {verb}", count
        total = period.total(owners, period.inside(flows.units)) * flows.plan.money.unit
        yield f"{verb}_mean_amount", f"mean amount {verb}", ratio(total, count)


def patterns(period: Period) -> Iterator[Column]:
    ledger, max_links = period.flows.target_ledger, period.flows.plan.max_links
    senders, receivers = (owners[period.pair_rows] for owners in period.ends.values())
    counts = count_shapes(
        build_links(ledger, period.pair_rows, max_links),
        senders,
        receivers,
        ledger.time[-1:].repeat(len(senders)),
        period.length + 1,
        0,
        max_links,
    )
    for (name, words), values in zip(SHAPES.items(), counts, strict=True):
        extreme, how = ("least", VALUE.min()) if name == "shortest_cycle" else ("most", VALUE.max())
        for verb, owners in (("sent", senders), ("received", receivers)):
            phrase = f"{{value}} {words}, at the {extreme}, for a payment that it {verb}"
            (found,) = period.aggregate(owners, values, how)
            yield period.column(f"{verb}_{name}", "patterns", phrase, found)
