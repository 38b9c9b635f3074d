"""Reads the source files and validates them."""

from pathlib import Path
from typing import Any

import polars as pl

from aml_pipeline.engine.checked import DOCS, CheckedStep
from aml_pipeline.engine.outputs import Summary
from aml_pipeline.engine.step import Step
from aml_pipeline.errors import UserError
from aml_pipeline.settings.sources import Source
from aml_pipeline.sources.formats import format_module, read_source
from aml_pipeline.sources.pinning import digest_sources
from aml_pipeline.sources.tables import Choice, Tables, compact, whole
from aml_pipeline.training.time_unit import trained_time_unit
from aml_pipeline.validation.time_unit import doubt_time_unit

# Later steps read these. Changing one must not read the files again.
_NOT_FOR_READING = {"max_bad_rows", "trusted_attributes", "review_period"}
_FOR_VALIDATION = {"max_bad_rows", "columns", "external_accounts", "account_case", "parties"}


class SourceTables(Step):
    asset = "source_tables"

    @property
    def _source(self) -> Source:
        return self.run.settings.source.with_default_unit(trained_time_unit(self.run))

    def chosen_modules(self) -> list[str]:
        return [format_module(self.run.settings.source.format)]

    def inputs(self) -> dict[str, Any]:
        source = self.run.settings.source.model_dump(exclude=_NOT_FOR_READING)
        # The clock's unit is the same before and after a run has trained the first model.
        unit = self._source.clock(dated=False).unit
        return {"files": list(self.run.sources.items()), "source": source, "unit": unit}

    def build(self, folder: Path) -> Summary:
        tables = read_source(self._source)
        if digest_sources(self.run.settings) != self.run.sources:
            raise UserError("The source files changed during the run. Start it again.")
        self._check_time_unit(tables)
        tables.save(folder)
        return {name: len(frame) for name, frame in tables.frames.items()} | tables.facts.counts

    def _check_time_unit(self, tables: Tables) -> None:
        """A dataset that was trained with the unit keeps it, and is only warned."""
        doubt = doubt_time_unit(tables)
        if not doubt:
            return
        if tables.facts.clock.unit != trained_time_unit(self.run):
            raise UserError(doubt)
        self.run.log(f"{doubt} Until then, the dataset keeps the unit that it was trained with.")


class ValidatedTables(CheckedStep):
    asset = "validated_tables"

    def inputs(self) -> dict[str, Any]:
        source = self.run.settings.source.model_dump(include=_FOR_VALIDATION)
        return {"tables": SourceTables(self.run).output().digest(), "source": source}

    def build(self, folder: Path) -> Summary:
        from aml_pipeline.validation.ledger import inspected
        from aml_pipeline.validation.tables import validate_tables

        others = dict.fromkeys(("nodes", "features", "edges", "labels", "rejected"), whole)
        tables = Tables.load(SourceTables(self.run).output().path(), payments=inspected, **others)
        self.write_checks(folder, validate_tables(tables, self.run.settings.source, folder / DOCS))
        tables["rejected"].write_parquet(folder / "quarantine.parquet")
        return {"quarantined_rows": tables["rejected"].n_unique(["file", "line"])}

    def digest(self) -> str:
        self.output()
        return SourceTables(self.run).output().digest()

    def load(self, **chosen: Choice) -> Tables:
        self.output()
        return Tables.load(SourceTables(self.run).output().path(), **chosen)

    def between(self, first: int, last: int) -> Tables:
        """A whole graph, or the payments from time `first` to `last`, both inclusive."""
        within = pl.col("time").is_between(first, last)
        graph = dict.fromkeys(("nodes", "features", "edges"), whole)
        return self.load(payments=lambda rows: compact(rows.filter(within)), **graph)
