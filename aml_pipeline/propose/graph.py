"""Proposing the settings of a graph: a table of nodes and a table of edges."""

from typing import Any

from aml_pipeline.errors import UserError
from aml_pipeline.propose.columns import Columns, is_numeric
from aml_pipeline.propose.interview import Interview, is_blank
from aml_pipeline.propose.labels import propose_meanings, take_label
from aml_pipeline.propose.layouts import Layout
from aml_pipeline.propose.ledger import explain_unused
from aml_pipeline.propose.names import objection
from aml_pipeline.propose.spelling import propose_time_spelling


def propose_graph(nodes: Layout, edges: Layout, interview: Interview) -> dict[str, Any]:
    columns = Columns(nodes, interview, "nodes")
    roles = {
        "id": columns.take("id") or columns.take("account") or columns.ask("id"),
        "label": take_label(columns) or columns.ask("label"),
    }
    roles |= columns.take_roles("time", "part")
    features = [
        name for name in columns.free() if not objection(name) and is_numeric(nodes.values(name))
    ]
    if not features:
        raise UserError(f"{nodes.files[0]} has no numeric column to learn from. Add one.")
    columns.claim(features)
    interview.notes += explain_unused(columns.free())
    entry: dict[str, Any] = {
        "format": "graph",
        "nodes": {"path": nodes.path, **roles, "features": features},
        "edges": {"path": edges.path, **_take_ends(Columns(edges, interview, "edges"))},
    }
    entry |= propose_meanings(nodes, roles["label"], interview)
    if "time" in roles and not is_blank(roles["time"]):
        entry |= propose_time_spelling(nodes, [roles["time"]], interview)
    if "part" in roles or "time" not in roles:
        entry["split"] = {"protocol": "given" if "part" in roles else "random"}
    return entry


def _take_ends(columns: Columns) -> dict[str, str]:
    ends = {}
    for key, role in (("source", "sender"), ("target", "receiver")):
        named = columns.named(role)
        ends[key] = columns.claim(named[0]) if len(named) == 1 else columns.ask(role, named, key)
    return ends
