"""A graph's nodes as cases."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from aml_pipeline.cases.order import shuffled_order
from aml_pipeline.cases.table import Cases
from aml_pipeline.errors import UserError
from aml_pipeline.settings.cases import CaseSettings
from aml_pipeline.sources.tables import Tables
from aml_pipeline.tensors.csr import Csr


@dataclass(frozen=True)
class NodeCases:
    """Cases, with the parts of the graph that features and sequences need in the same order."""

    cases: Cases
    features: pl.DataFrame
    parents: Csr  # who paid into each node, at or before its time; not capped


def node_cases(tables: Tables, settings: CaseSettings) -> NodeCases:
    """Nodes by time, each linked in both directions to neighbours that are no later than it."""
    nodes = tables["nodes"]
    order = shuffled_order(nodes["id"])
    order = order[np.argsort(nodes["time"].to_numpy()[order], kind="stable")]
    table = nodes.select(pl.col("id").alias("case_id"), "time", "part")[order]

    time = table["time"].to_numpy()
    payer, payee = (_rows(tables["edges"], end, table["case_id"]) for end in ("source", "target"))
    neighbours = _links(np.concatenate([payer, payee]), np.concatenate([payee, payer]), time)
    cases = Cases(table, _latest(neighbours, settings.max_neighbours))
    return NodeCases(cases, tables["features"][order], _links(payee, payer, time))


def _rows(edges: pl.DataFrame, end: str, case_ids: pl.Series) -> np.ndarray:
    rows = edges[end].replace_strict(case_ids, np.arange(len(case_ids)), default=None)
    if rows.has_nulls():
        edge = edges.filter(rows.is_null()).row(0, named=True)
        raise UserError(
            f"{edge['file']}, line {edge['line']}: the {end} {edge[end]!r} is not a node. "
            "Add the node or remove the edge."
        )
    return rows.cast(pl.Int64).to_numpy()


def _links(rows: np.ndarray, neighbours: np.ndarray, time: np.ndarray) -> Csr:
    visible = (time[neighbours] <= time[rows]) & (neighbours != rows)
    return Csr.from_pairs(rows[visible], neighbours[visible], len(time))


def _latest(links: Csr, count: int) -> Csr:
    """The last `count` entries of each row, which are its latest because rows ascend."""
    row_ends = np.repeat(links.indptr[1:], links.degrees)
    return links.keep(row_ends - np.arange(len(row_ends)) <= count)
