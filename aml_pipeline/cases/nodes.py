"""A graph's nodes as cases: one for each node, or one for each node and time."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from aml_pipeline.cases.order import shuffled_order
from aml_pipeline.cases.table import Cases
from aml_pipeline.errors import UserError
from aml_pipeline.settings.cases import CaseSettings
from aml_pipeline.sources.node_times import linked_rows, node_case_ids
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
    nodes = tables["nodes"].select("id", "time", "part", case_id=node_case_ids(tables))
    order = shuffled_order(nodes["case_id"])
    order = order[np.argsort(nodes["time"].to_numpy()[order], kind="stable")]
    if tables.facts.per_time:
        # Validation has made sure that the rows of one case are identical.
        order = order[nodes["case_id"].gather(order).is_first_distinct().to_numpy()]
    nodes = nodes[order]

    table = nodes.select("case_id", "time", "part")
    if tables.facts.per_time:
        # The codes follow the order of the cases, so they do not depend on the order of the file.
        ids = nodes["id"].unique(maintain_order=True)
        codes = nodes["id"].replace_strict(ids, np.arange(len(ids)), return_dtype=pl.Int32)
        table = table.with_columns(account=nodes["id"], account_code=codes)
        neighbours, parents = _links_per_time(nodes, tables["edges"])
    else:
        neighbours, parents = _links_per_node(nodes, tables["edges"])
    cases = Cases(table, _latest(neighbours, settings.max_neighbours))
    return NodeCases(cases, tables["features"][order], parents)


def _links_per_node(nodes: pl.DataFrame, edges: pl.DataFrame) -> tuple[Csr, Csr]:
    """Each case's neighbours, and those of them that paid it."""
    time = nodes["time"].to_numpy()
    payer, payee = (_rows(edges, end, nodes["id"]) for end in ("source", "target"))
    neighbours = _links(np.concatenate([payer, payee]), np.concatenate([payee, payer]), time)
    return neighbours, _links(payee, payer, time)


def _links_per_time(nodes: pl.DataFrame, edges: pl.DataFrame) -> tuple[Csr, Csr]:
    """The same, where an edge names nodes that have several cases."""
    time, links = nodes["time"].to_numpy(), linked_rows(nodes, edges)
    rows, others, is_payer = (links[name].to_numpy() for name in ("row", "neighbour", "is_payer"))
    return _links(rows, others, time), _links(rows[is_payer], others[is_payer], time)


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
