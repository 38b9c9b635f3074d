"""The shapes that a payment completes, among recent links and among new ones alone."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from aml_pipeline.features.ledger.columns import Column
from aml_pipeline.features.ledger.flows import Flows
from aml_pipeline.features.ledger.links import build_links
from aml_pipeline.features.ledger.shapes import SHAPES, count_shapes
from aml_pipeline.features.ledger.windows import Window
from aml_pipeline.features.table import Feature

_STRETCH = 50_000  # payments: enough to be worth replaying the links before them


def patterns(flows: Flows) -> Iterator[Column]:
    _, medium, long = flows.plan.windows
    yield from _shapes(flows, flows.pair_gaps[0] > 0, medium, "", "")
    yield from _shapes(flows, flows.new_link, long, "new_", " among new links")


def _shapes(
    flows: Flows, is_link: np.ndarray, window: Window, prefix: str, among: str
) -> Iterator[Column]:
    ledger, max_links = flows.ledger, flows.plan.max_links
    cases = np.flatnonzero(flows.linking[flows.targets.start : flows.targets.stop])
    first = flows.first_within(window)
    links = build_links(ledger, first + np.flatnonzero(is_link[first:]), max_links)

    def sweep(rows: np.ndarray) -> np.ndarray:
        own = links._replace(cursors=links.cursors.copy())
        questions = ledger.sender[rows], ledger.receiver[rows], ledger.time[rows]
        return count_shapes(own, *questions, window.length, window.hindsight, max_links)

    threads = min(os.cpu_count() or 1, len(cases) // _STRETCH + 1)
    with ThreadPoolExecutor(threads) as pool:
        stretches = list(pool.map(sweep, np.array_split(cases + flows.targets.start, threads)))
    for (name, words), *values in zip(SHAPES.items(), *stretches, strict=True):
        phrase = f"{{value}} {words}{among} {window.words}"
        feature = Feature(f"{prefix}{name}_{window.name}", "patterns", phrase)
        yield Column(feature, np.concatenate(values), cases)
