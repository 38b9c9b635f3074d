"""The shapes that a payment completes, among recent links and among new ones alone."""

from collections.abc import Iterator

import numpy as np

from aml_pipeline.features.ledger.columns import Column
from aml_pipeline.features.ledger.flows import Flows
from aml_pipeline.features.ledger.links import build_links
from aml_pipeline.features.ledger.shapes import SHAPES, count_shapes
from aml_pipeline.features.ledger.windows import Window
from aml_pipeline.features.table import Feature


def patterns(flows: Flows) -> Iterator[Column]:
    _, medium, long = flows.plan.windows
    yield from _shapes(flows, flows.pair_gaps[0] > 0, medium, "", "")
    yield from _shapes(flows, flows.new_link, long, "new_", " among new links")


def _shapes(
    flows: Flows, is_link: np.ndarray, window: Window, prefix: str, among: str
) -> Iterator[Column]:
    ledger, max_links = flows.ledger, flows.plan.max_links
    cases = np.flatnonzero(flows.linking[flows.targets.start : flows.targets.stop])
    rows = cases + flows.targets.start
    counts = count_shapes(
        build_links(ledger, np.flatnonzero(is_link), max_links),
        ledger.sender[rows],
        ledger.receiver[rows],
        ledger.time[rows],
        window.length,
        window.hindsight,
        max_links,
    )
    for (name, words), values in zip(SHAPES.items(), counts, strict=True):
        phrase = f"{{value}} {words}{among} {window.words}"
        yield Column(Feature(f"{prefix}{name}_{window.name}", "patterns", phrase), values, cases)
