"""Validate a dataset as it was read."""

from pathlib import Path

from aml_pipeline.engine.checks import Check
from aml_pipeline.sources.tables import Tables
from aml_pipeline.validation.expectations import judge
from aml_pipeline.validation.graph import inspect_graph
from aml_pipeline.validation.ledger import inspect_ledger
from aml_pipeline.validation.rules import GRAPH_RULES, LEDGER_RULES


def validate_tables(tables: Tables, max_bad_rows: float, docs: Path) -> list[Check]:
    """One check for each of GRAPH_RULES or LEDGER_RULES, with Data Docs in `docs`.

    `max_bad_rows` is a count, or a share under 1. A graph tolerates no bad row.
    """
    if tables.facts.labelled == "node":
        return judge("Graph", GRAPH_RULES, inspect_graph(tables), docs)
    return judge("Ledger", LEDGER_RULES, inspect_ledger(tables, max_bad_rows), docs)
