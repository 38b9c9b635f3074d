"""Small sound tables for tests to spoil."""

import polars as pl

from aml_pipeline.settings.clock import DAY, Clock
from aml_pipeline.sources.tables import LABEL_SCHEMA, REJECTED_SCHEMA, Facts, Tables

NOON = 19_000 * DAY + DAY // 2


def in_file(name, columns):
    frame = pl.DataFrame(columns)
    return frame.with_columns(file=pl.lit(name), line=pl.int_range(2, pl.len() + 2))


def labels(ids, values, **dates):
    given = in_file("labels.csv", {"id": ids, "label": values, **dates})
    return pl.DataFrame(given.to_dicts(), schema=LABEL_SCHEMA)


def rejected(*kinds, value="?", lines=None):
    rows = [
        (kind, "bad.csv", line, "Field", value, "it cannot be read")
        for kind, line in zip(kinds, lines or range(2, len(kinds) + 2), strict=True)
    ]
    return pl.DataFrame(rows, schema=REJECTED_SCHEMA, orient="row")


def nodes(ids=("a", "b", "c")):
    return in_file("nodes.csv", {"id": ids, "time": [0] * len(ids), "part": [None] * len(ids)})


def edges(sources=("a", "a", "b"), targets=("b", "b", "b")):
    return in_file("edges.csv", {"source": sources, "target": targets})


def features(second=(4.0, 5.0, 6.0)):
    columns = {"^f.*$": [1.0, 2.0, 3.0], "line": second}  # names that mean something elsewhere
    return pl.DataFrame(columns, schema=dict.fromkeys(columns, pl.Float32))


def graph(**changed):
    frames = {
        "nodes": nodes(),
        "features": features(),
        "edges": edges(),
        "labels": labels(["a", "b"], [1, 0]),
        "rejected": rejected(),
    }
    return Tables(frames | changed, Facts(Clock(dated=False), "node"))


def payments(**changed):
    """A self-payment, a refund, and two identical payments of nothing."""
    columns = {
        "id": ["p1", "p2", "p3", "p4"],
        "time": [NOON] * 4,
        "sender": ["007", "007", "100", "100"],
        "receiver": ["007", "100", "10/0AB", "10/0AB"],
        "amount": [5.0, -5.0, 0.0, 0.0],
        "amount_received": pl.Series([None] * 4, dtype=pl.Float64),
    }
    return in_file("payments.csv", columns | changed)


def ledger(labelled="payment", **changed):
    frames = {
        "payments": payments(),
        "labels": labels(["p1", "p2"], [1, 0]),
        "rejected": rejected(),
    }
    return Tables(frames | changed, Facts(Clock(dated=True), labelled))
