"""Turns validated tables into cases, and apart from them, their labels."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import polars as pl

from aml_pipeline.cases.ledger import Ledger
from aml_pipeline.cases.table import Cases
from aml_pipeline.settings.clock import Clock, microseconds
from aml_pipeline.settings.sources import PaymentsSource
from aml_pipeline.sources.tables import Tables
from aml_pipeline.steps.step import Step
from aml_pipeline.steps.tables import ValidatedTables
from aml_pipeline.store.arrays import map_graph, write_graph
from aml_pipeline.store.outputs import Summary

TABLE, EDGES, PARENTS = "cases.parquet", "edges.safetensors", "parents.safetensors"
ROWS = "rows.parquet"  # what features are made from: a graph's given features, or the payments
FACTS = "facts.json"


class CaseTable(Step):
    """Holds no label, so a new verdict leaves its content, and all that follows, unchanged."""

    asset = "cases"
    code = ("cases", "batches/csr.py")

    @property
    def unit(self) -> str:
        source = self.run.settings.source
        return source.unit if isinstance(source, PaymentsSource) else "node"

    def inputs(self) -> dict[str, Any]:
        settings = self.run.settings
        return {
            "tables": ValidatedTables(self.run).digest(),
            "source": settings.source.model_dump(
                include={"unit", "review_period", "external_accounts"}
            ),
            "cases": settings.cases,
        }

    def build(self, folder: Path) -> Summary:
        tables, source = ValidatedTables(self.run).load(), self.run.settings.source
        if isinstance(source, PaymentsSource):
            cases, rows = self._from_ledger(tables, source)
            end = rows["time"][-1]
        else:
            cases, rows = self._from_graph(tables, folder)
            end = cases.table["time"][-1]
        rows.write_parquet(folder / ROWS, compression="lz4")
        cases.table.write_parquet(folder / TABLE, compression="lz4")
        write_graph(folder / EDGES, cases.edges)
        facts = {"clock": asdict(tables.facts.clock), "local": tables.facts.local_features}
        (folder / FACTS).write_text(json.dumps(facts | {"end": end}))
        return {"unit": self.unit, "cases": len(cases.table), "edges": len(cases.edges.indices)}

    def _from_graph(self, tables: Tables, folder: Path) -> tuple[Cases, pl.DataFrame]:
        from aml_pipeline.cases.nodes import node_cases

        nodes = node_cases(tables, self.run.settings.cases)
        write_graph(folder / PARENTS, nodes.parents)
        return nodes.cases, nodes.features

    def _from_ledger(self, tables: Tables, source: PaymentsSource) -> tuple[Cases, pl.DataFrame]:
        from aml_pipeline.cases.accounts import account_cases
        from aml_pipeline.cases.labels import has_dated_labels
        from aml_pipeline.cases.payments import payment_cases

        ledger = Ledger.from_payments(tables.frames.pop("payments"), source.external_accounts)
        if source.unit == "payment":
            return payment_cases(ledger, self.run.settings.cases), ledger.payments
        period = microseconds(source.review_period) if has_dated_labels(tables) else None
        cases = account_cases(ledger, self.run.settings.cases, period, tables.facts.clock)
        return cases, ledger.payments

    def table(self, *columns: str) -> pl.DataFrame:
        return pl.read_parquet(self.output().path(TABLE), columns=list(columns) or None, glob=False)

    def load(self) -> Cases:
        return Cases(self.table(), map_graph(self.output().path(EDGES)))

    def rows(self) -> pl.LazyFrame:
        return pl.scan_parquet(self.output().path(ROWS), glob=False)

    def ledger(self) -> Ledger:
        """Without the text columns, which take the most memory and which no feature may read."""
        return Ledger(self.rows().drop("id", "sender", "receiver").collect())

    def clock(self) -> Clock:
        return Clock(**self.output().json(FACTS)["clock"])


class CaseLabels(Step):
    asset = "labels"
    code = ("cases",)

    def inputs(self) -> dict[str, Any]:
        cases = CaseTable(self.run).output().digest()
        return {"tables": ValidatedTables(self.run).digest(), "cases": cases}

    def build(self, folder: Path) -> Summary:
        from aml_pipeline.cases.labels import case_labels

        step = CaseTable(self.run)
        cases, ledger = (
            step.load(),
            Ledger(step.rows().collect()) if step.unit == "account" else None,
        )
        labels = case_labels(ValidatedTables(self.run).load("labels"), cases, ledger)
        labels.write_parquet(folder / "labels.parquet")
        illicit, unknown = int(labels["label"].sum()), len(cases.table) - len(labels)
        return {"illicit": illicit, "licit": len(labels) - illicit, "unknown": unknown}

    def load(self) -> pl.DataFrame:
        return pl.read_parquet(self.output().path("labels.parquet"), glob=False)
