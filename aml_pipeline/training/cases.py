"""Turns validated tables into cases, and apart from them, their labels."""

from pathlib import Path
from typing import Any

import polars as pl

from aml_pipeline.cases.build import CaseData, CaseRecipe
from aml_pipeline.cases.ledger import Ledger
from aml_pipeline.cases.payments import payment_table
from aml_pipeline.cases.table import Cases
from aml_pipeline.engine.arrays import map_graph, write_graph
from aml_pipeline.engine.outputs import Summary
from aml_pipeline.engine.step import Step
from aml_pipeline.kinds.base import CaseKind
from aml_pipeline.kinds.registry import kind_for, kind_of
from aml_pipeline.settings.clock import FOREVER
from aml_pipeline.settings.sources import PaymentsSource
from aml_pipeline.sources.tables import Choice, compact, plain, whole
from aml_pipeline.training.tables import ValidatedTables

TABLE, EDGES, PARENTS = "cases.parquet", "edges.safetensors", "parents.safetensors"
ROWS = "rows.parquet"  # what features are made from: a graph's given features, or the payments
_GROUP = 250_000  # rows; fixed, so that equal content gives an equal file
RECIPE, END = "recipe.json", "end.json"  # the end is the time of the latest row


class CaseTable(Step):
    """Holds no label, so a new verdict leaves its content, and all that follows, unchanged."""

    asset = "cases"

    @property
    def kind(self) -> type[CaseKind]:
        return kind_for(self.run.settings.source)

    def inputs(self) -> dict[str, Any]:
        settings, source = self.run.settings, self.run.settings.source
        return {
            "tables": ValidatedTables(self.run).digest(),
            "source": source.model_dump(
                include={"format", "unit", "review_period", "external_accounts"}
            ),
            "periods": isinstance(source, PaymentsSource) and source.has_review_periods,
            "calendar_zone": source.calendar_zone,
            "cases": settings.cases,
        }

    def build(self, folder: Path) -> Summary:
        data = self._build_cases()
        recipe = data.recipe
        plain(data.rows.lazy()).sink_parquet(
            folder / ROWS, compression="lz4", row_group_size=_GROUP
        )
        data.cases.table.write_parquet(folder / TABLE, compression="lz4")
        write_graph(folder / EDGES, data.cases.edges)
        if data.parents is not None:
            write_graph(folder / PARENTS, data.parents)
        (folder / RECIPE).write_text(recipe.model_dump_json())
        counts = {"cases": len(data.cases.table), "edges": len(data.cases.edges.indices)}
        end = (data.rows if self.kind.has_ledger else data.cases.table)["time"][-1]
        (folder / END).write_text(str(end))
        return {"unit": recipe.unit} | counts

    def _build_cases(self) -> CaseData:
        settings = self.run.settings
        chosen = dict.fromkeys(("nodes", "features", "edges"), whole) | {"payments": compact}
        tables = ValidatedTables(self.run).load(**chosen)
        return kind_of(CaseRecipe.settle(tables, settings.source, settings.cases)).build(tables)

    def table(self, *columns: str) -> pl.DataFrame:
        return pl.read_parquet(self.output().path(TABLE), columns=list(columns) or None, glob=False)

    def load(self, *columns: str) -> Cases:
        return Cases(self.table(*columns), map_graph(self.output().path(EDGES)))

    def rows(self) -> pl.LazyFrame:
        return pl.scan_parquet(self.output().path(ROWS), glob=False)

    def recipe(self) -> CaseRecipe:
        return CaseRecipe(**self.output().json(RECIPE))

    def data(self, with_ids: bool = False) -> CaseData:
        """A ledger's ids take the most memory, and no feature may read them."""
        recipe, rows = self.recipe(), self.rows()
        if not self.kind.has_ledger:
            parents = map_graph(self.output().path(PARENTS))
            return CaseData(recipe, self.load(), rows.collect(), parents)
        rows = rows if with_ids else rows.drop("id", "sender", "receiver")
        payments = compact(rows).collect(engine="streaming")
        if self.kind.is_party:
            return CaseData(recipe, self.load(), payments)
        # The cases are the payments, so they can share their memory.
        table = payment_table(Ledger(payments))
        return CaseData(recipe, Cases(table, map_graph(self.output().path(EDGES))), payments)

    def ledger(self, first: int = -FOREVER, last: int = FOREVER) -> Ledger:
        """What features may read of the payments from time `first` to `last`, both inclusive."""
        rows = self.rows().filter(pl.col("time").is_between(first, last))
        rows = compact(rows.drop("id", "sender", "receiver", "tie"))
        return Ledger(rows.collect(engine="streaming").rechunk())

    def ledger_around(self, rows: range, before: int, after: int) -> tuple[Ledger, range]:
        """The payments `rows` with so much time on either side, and their rows among those."""
        if not rows:
            return self.ledger(0, -1), rows
        time = self.table("time")["time"]
        first, last = time[rows.start] - before, time[rows.stop - 1] + after
        skipped = int((time < first).sum())
        return self.ledger(first, last), range(rows.start - skipped, rows.stop - skipped)


class CaseLabels(Step):
    asset = "labels"

    def inputs(self) -> dict[str, Any]:
        cases = CaseTable(self.run).output().digest()
        return {"tables": ValidatedTables(self.run).digest(), "cases": cases}

    def build(self, folder: Path) -> Summary:
        labels = self._of_cases(whole)
        labels.write_parquet(folder / "labels.parquet")
        cases, illicit = CaseTable(self.run).output().summary["cases"], int(labels["label"].sum())
        return {"illicit": illicit, "licit": len(labels) - illicit, "unknown": cases - len(labels)}

    def _of_cases(self, choose: Choice) -> pl.DataFrame:
        step = CaseTable(self.run)
        kind = kind_of(step.recipe())
        has_periods = kind.is_party or kind.recipe.per_time
        unused = ["file", "line"] + ([] if has_periods else ["active_from", "active_to"])
        tables = ValidatedTables(self.run).load(
            labels=lambda labels: choose(labels).drop(unused), doubtful=whole
        )
        ledger = None
        if kind.is_party:
            of_parties = pl.selectors.starts_with("sender_", "receiver_")
            ledger = Ledger(step.rows().select("id", "time", of_parties).collect())
        return kind.labels(tables, step.load() if has_periods else step.load("case_id"), ledger)

    def scan(self) -> pl.LazyFrame:
        return pl.scan_parquet(self.output().path("labels.parquet"), glob=False)

    def before(self, time: int | None) -> pl.DataFrame:
        """The labels as they stood just before `time`, without later verdicts.

        A `dated` label has a `known_at`. Undated ones are here whatever their age.
        """
        columns = "row", "label", "open_ended", pl.col("known_at").is_not_null().alias("dated")
        if time is not None:
            is_late = (pl.col("known_at") >= time).fill_null(False)
            found = ValidatedTables(self.run).load(labels=lambda rows: rows.select(is_late.any()))
            if found["labels"].item():
                return self._of_cases(lambda rows: rows.filter(~is_late)).select(columns)
        return self.scan().select(columns).collect()
