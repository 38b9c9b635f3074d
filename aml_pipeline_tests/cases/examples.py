"""Small seeded graphs and ledgers, dense in ties, repeats, cycles and self-payments."""

from collections import Counter
from zlib import crc32

import numpy as np
import polars as pl

from aml_pipeline.cases.ledger import Ledger
from aml_pipeline.settings.clock import DAY, Clock
from aml_pipeline.sources.tables import Facts, Tables

CLOCK = Clock(dated=False)
OUTSIDE = ("cash", "abroad")
SEEDS = range(5)
_PAYMENT_SCHEMA = {
    "id": pl.String,
    "time": pl.Int64,
    "sender": pl.String,
    "receiver": pl.String,
    "amount": pl.Float64,
    "tie": pl.UInt64,
}


def payments_of(*rows):
    """From (day, sender, receiver, amount), with ids made of content and count."""
    seen, payments = Counter(), []
    for day, sender, receiver, amount in rows:
        content = f"{day}/{sender}/{receiver}/{amount}"
        seen[content] += 1
        name, tie = f"{content}#{seen[content]}", crc32(content.encode())
        payments.append((name, int(day * DAY), sender, receiver, float(amount), tie))
    return pl.DataFrame(payments, schema=_PAYMENT_SCHEMA, orient="row")


def random_payments(seed, count=150):
    rng = np.random.default_rng(seed)
    names = ["hub"] * 5 + [f"a{number}" for number in range(10)] + list(OUTSIDE)
    days, amounts = rng.integers(-4, 12, count), rng.integers(1, 3, count)
    senders, receivers = rng.choice(names, (2, count)).tolist()
    rows = list(zip(days, senders, receivers, amounts, strict=True))
    return payments_of(*rows, *rows[:15], *rows[:5])


def ledger_of(payments):
    return Ledger.from_payments(payments, OUTSIDE)


def shuffled(frame):
    return frame[np.random.default_rng(0).permutation(len(frame))]


def graph_of(nodes, edges):
    """From a frame of id, time and features, and one of source and target."""
    origin = {"file": pl.lit("graph.csv"), "line": pl.int_range(2, pl.len() + 2)}
    frames = {
        "nodes": nodes.select("id", "time", part=pl.lit(None, pl.String), **origin),
        "features": nodes.drop("id", "time"),
        "edges": edges.with_columns(**origin),
    }
    return Tables(frames, Facts(CLOCK, "node"))


def random_nodes_and_edges(seed, count=40):
    rng = np.random.default_rng(seed)
    ids = [f"n{number}" for number in range(count)]
    x, y = rng.normal(size=(2, count)).astype(np.float32)
    y[rng.random(count) < 0.4] = np.nan
    nodes = pl.DataFrame({"id": ids, "time": rng.integers(3, size=count) * DAY, "x": x, "y": y})
    sources, targets = rng.choice(ids, (2, 4 * count)).tolist()
    edges = pl.DataFrame({"source": sources, "target": targets})
    return nodes, pl.concat([edges, edges.head(10)])


def rows_of(links):
    return [
        links.indices[links.indptr[i] : links.indptr[i + 1]].tolist() for i in range(len(links))
    ]


def named(rows, ids, token_ids=None):
    """Rows of indices as {id: [id, ...]}, which can be compared across files."""
    token_ids = list(ids if token_ids is None else token_ids)
    return {
        name: [token_ids[index] for index in row if index >= 0]
        for name, row in zip(ids, rows, strict=True)
    }


def named_edges(cases):
    return named(rows_of(cases.edges), cases.table["case_id"])


def streams_of(payments, row, look_back):
    """By brute force: the others out of and into a payment's accounts, latest first."""
    own = payments[row]
    visible = [
        other
        for other in reversed(range(len(payments)))
        if other != row and 0 <= own["time"] - payments[other]["time"] <= look_back
    ]
    return [
        [other for other in visible if payments[other][direction] == own[party]]
        for direction in ("sender", "receiver")
        for party in ("sender", "receiver")
        if own[party] not in OUTSIDE
    ]
