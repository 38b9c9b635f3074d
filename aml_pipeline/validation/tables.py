"""Validate a dataset as it was read."""

from pathlib import Path

from aml_pipeline.engine.checks import Check
from aml_pipeline.settings.sources import PaymentsSource, Source
from aml_pipeline.sources.tables import Tables
from aml_pipeline.validation.accounts import inspect_accounts
from aml_pipeline.validation.expectations import judge
from aml_pipeline.validation.graph import inspect_graph
from aml_pipeline.validation.ledger import inspect_ledger
from aml_pipeline.validation.party_rules import inspect_parties
from aml_pipeline.validation.rules import GRAPH_RULES, LEDGER_RULES, PARTY_RULES


def validate_tables(tables: Tables, source: Source, docs: Path) -> list[Check]:
    """One check for each of the dataset's rules, with Data Docs in `docs`."""
    if not isinstance(source, PaymentsSource):
        return judge("Graph", GRAPH_RULES, inspect_graph(tables), docs)
    findings = inspect_ledger(tables, source.max_bad_rows)
    findings |= inspect_accounts(tables["payments"], source)
    if "party_faults" not in tables.frames:
        return judge("Ledger", LEDGER_RULES, findings, docs)
    accounts = tables.facts.counts["own_accounts"]
    findings |= inspect_parties(tables["party_faults"], accounts, source.max_bad_rows)
    return judge("Ledger", LEDGER_RULES | PARTY_RULES, findings, docs)
