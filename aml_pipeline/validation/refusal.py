"""The table rules for data that is about to be scored, where nobody waits for Data Docs."""

from aml_pipeline.errors import UserError
from aml_pipeline.sources.tables import Tables
from aml_pipeline.validation.findings import Finding
from aml_pipeline.validation.graph import inspect_graph
from aml_pipeline.validation.ledger import inspect_ledger


def refuse_invalid(tables: Tables, max_bad_rows: float = 0) -> Tables:
    is_graph = tables.facts.labelled == "node"
    findings = inspect_graph(tables) if is_graph else inspect_ledger(tables, max_bad_rows)
    _refuse(findings)
    return tables


def _refuse(findings: dict[str, Finding]) -> None:
    failed = [f.check(rule, False).message for rule, f in findings.items() if f.count > f.allowed]
    if failed:
        raise UserError("\n".join(failed))
