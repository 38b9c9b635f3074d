"""A few real rows, without their ids, that a model keeps in order to check later code."""

import numpy as np
import polars as pl

from aml_pipeline.cases.build import CaseData
from aml_pipeline.cases.ledger import EXTERNAL
from aml_pipeline.sources.tables import Facts, Tables

_CASES, _PAYMENTS_PER_ACCOUNT, _NODES = 12, 25, 400


def probe_rows(data: CaseData, scores: np.ndarray) -> Tables:
    """The surroundings of the highest-scoring cases and of ordinary ones."""
    ordinary = np.linspace(0, len(scores) - 1, _CASES).astype(int)
    chosen = np.union1d(np.argsort(scores)[-_CASES:], ordinary)
    return _nodes(data, chosen) if data.recipe.unit == "node" else _payments(data, chosen)


def _payments(data: CaseData, chosen: np.ndarray) -> Tables:
    cases, rows = data.cases.table[chosen], data.rows.with_row_index("row")
    sides = ("sender_code", "receiver_code")
    near = []
    for case in cases.iter_rows(named=True):
        accounts = {case.get(name, EXTERNAL) for name in ("account_code", *sides)} - {EXTERNAL}
        party = pl.any_horizontal(pl.col(*sides).is_in(list(accounts)))
        earlier = rows.select("row", "time", *sides).filter(party, pl.col("time") <= case["time"])
        near.append(earlier["row"].tail(_PAYMENTS_PER_ACCOUNT))
    kept = rows[pl.concat(near).unique().sort()]
    outside = next(iter(data.recipe.external_accounts), "")
    aliases = {
        side.removesuffix("_code"): pl.when(pl.col(side) == EXTERNAL)
        .then(pl.lit(outside))
        .otherwise(pl.format("account {}", side))
        for side in sides
    }
    payments = kept.with_columns(id=pl.col("row").cast(pl.String), **aliases).drop("row", *sides)
    return Tables({"payments": payments}, Facts(data.recipe.clock, "payment"))


def _nodes(data: CaseData, chosen: np.ndarray) -> Tables:
    assert data.parents
    rows = np.union1d(chosen, data.cases.edges.reach(chosen, 2)[:_NODES])
    parents = data.parents.take(rows)
    ends = np.stack([parents.indices, rows[parents.owners()]])[:, np.isin(parents.indices, rows)]
    frames = {
        "nodes": data.cases.table[rows].select("time", "part", id=pl.Series(rows).cast(pl.String)),
        "features": data.rows[rows],
        "edges": pl.DataFrame({"source": ends[0], "target": ends[1]}).cast(pl.String),
    }
    return Tables(frames, Facts(data.recipe.clock, "node"))
