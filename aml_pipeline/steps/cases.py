"""Turns validated tables into cases, and apart from them, their labels."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from aml_pipeline.cases.build import CaseData, CaseRecipe, build_cases
from aml_pipeline.cases.ledger import Ledger
from aml_pipeline.cases.table import Cases
from aml_pipeline.settings.sources import PaymentsSource
from aml_pipeline.sources.tables import Tables
from aml_pipeline.steps.step import Step
from aml_pipeline.steps.tables import ValidatedTables
from aml_pipeline.store.arrays import map_graph, write_graph
from aml_pipeline.store.outputs import Summary

TABLE, EDGES, PARENTS = "cases.parquet", "edges.safetensors", "parents.safetensors"
ROWS = "rows.parquet"  # what features are made from: a graph's given features, or the payments
RECIPE, END = "recipe.json", "end.json"  # the end is the time of the latest row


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
                include={"format", "unit", "review_period", "external_accounts"}
            ),
            "cases": settings.cases,
        }

    def build(self, folder: Path) -> Summary:
        tables, settings = ValidatedTables(self.run).load(), self.run.settings
        recipe = CaseRecipe.settle(tables, settings.source, settings.cases)
        data = build_cases(tables, recipe)
        data.rows.write_parquet(folder / ROWS, compression="lz4")
        data.cases.table.write_parquet(folder / TABLE, compression="lz4")
        write_graph(folder / EDGES, data.cases.edges)
        if data.parents is not None:
            write_graph(folder / PARENTS, data.parents)
        (folder / RECIPE).write_text(recipe.model_dump_json())
        counts = {"cases": len(data.cases.table), "edges": len(data.cases.edges.indices)}
        end = (data.cases.table if recipe.unit == "node" else data.rows)["time"][-1]
        (folder / END).write_text(str(end))
        return {"unit": self.unit} | counts

    def table(self, *columns: str) -> pl.DataFrame:
        return pl.read_parquet(self.output().path(TABLE), columns=list(columns) or None, glob=False)

    def load(self) -> Cases:
        return Cases(self.table(), map_graph(self.output().path(EDGES)))

    def rows(self) -> pl.LazyFrame:
        return pl.scan_parquet(self.output().path(ROWS), glob=False)

    def recipe(self) -> CaseRecipe:
        return CaseRecipe(**self.output().json(RECIPE))

    def data(self, with_ids: bool = False) -> CaseData:
        """A ledger's ids take the most memory, and no feature may read them."""
        recipe, rows, cases = self.recipe(), self.rows(), self.load()
        if recipe.unit == "node":
            return CaseData(recipe, cases, rows.collect(), map_graph(self.output().path(PARENTS)))
        if not with_ids:
            rows = rows.drop("id", "sender", "receiver")
            cases = replace(cases, table=cases.table.drop("case_id"))
        return CaseData(recipe, cases, rows.collect())


class CaseLabels(Step):
    asset = "labels"
    code = ("cases",)

    def inputs(self) -> dict[str, Any]:
        cases = CaseTable(self.run).output().digest()
        return {"tables": ValidatedTables(self.run).digest(), "cases": cases}

    def build(self, folder: Path) -> Summary:
        labels = self._of_cases(ValidatedTables(self.run).load("labels"))
        labels.write_parquet(folder / "labels.parquet")
        cases, illicit = CaseTable(self.run).output().summary["cases"], int(labels["label"].sum())
        return {"illicit": illicit, "licit": len(labels) - illicit, "unknown": cases - len(labels)}

    def _of_cases(self, tables: Tables) -> pl.DataFrame:
        from aml_pipeline.cases.labels import case_labels

        step = CaseTable(self.run)
        ledger = Ledger(step.rows().collect()) if step.unit == "account" else None
        return case_labels(tables, step.load(), ledger)

    def load(self) -> pl.DataFrame:
        return pl.read_parquet(self.output().path("labels.parquet"), glob=False)

    def before(self, time: int | None) -> pl.DataFrame:
        """The labels as they stood just before `time`, without the verdicts that came later."""
        if time is None:
            return self.load()
        tables = ValidatedTables(self.run).load("labels")
        is_late = (tables["labels"]["known_at"] >= time).fill_null(False)
        earlier = replace(tables, frames={"labels": tables["labels"].filter(~is_late)})
        return self._of_cases(earlier) if is_late.any() else self.load()
