"""Reads a ledger's labels or a graph's files, and validates the dataset."""

from pathlib import Path
from typing import Any

import polars as pl

from aml_pipeline.engine.checked import DOCS, CheckedStep
from aml_pipeline.engine.fingerprints import value_digest
from aml_pipeline.engine.outputs import Summary
from aml_pipeline.engine.step import Step
from aml_pipeline.errors import UserError
from aml_pipeline.ledger.pinned import pinned_ledger
from aml_pipeline.ledger.tables import EXCERPTS, write_label_tables
from aml_pipeline.model.card import Card
from aml_pipeline.model.stored_parties import parties_for
from aml_pipeline.model.time_unit import trained_time_unit
from aml_pipeline.settings.parties import PARTY_TABLES
from aml_pipeline.settings.sources import PaymentsSource
from aml_pipeline.sources.formats import files_beside_ledger, format_module, read_source
from aml_pipeline.sources.known_digests import KnownDigests
from aml_pipeline.sources.tables import Choice, Tables, compact, whole
from aml_pipeline.validation.time_unit import doubt_time_unit

# Later steps read these. Changing one must not read the files again.
_NOT_FOR_READING = {"max_bad_rows", "trusted_attributes", "review_period", "rules"}
_FOR_VALIDATION = {"max_bad_rows", "columns", "external_accounts", "account_case", "parties"}


class SourceTables(Step):
    """It stores no payment. Those are read from the version of the ledger that the run pinned."""

    asset = "source_tables"

    def chosen_modules(self) -> list[str]:
        return [format_module(self.run.settings.source.format)]

    def inputs(self) -> dict[str, Any]:
        source = self.run.settings.source.model_dump(exclude=_NOT_FOR_READING)
        source["calendar_zone"] = self.run.settings.source.calendar_zone
        # What is held fails validation only while the source still has it.
        ledger = self.run.ledger and [
            self.run.ledger.digest,
            pinned_ledger(self.run).faulty_batches(),
        ]
        return {"files": list(self.run.sources.items()), "source": source, "ledger": ledger}

    def build(self, folder: Path) -> Summary:
        run, source = self.run, self.run.settings.source
        if isinstance(source, PaymentsSource):
            counts = write_label_tables(pinned_ledger(run), source, folder)
        else:
            tables = read_source(source)
            self._check_time_unit(tables)
            tables.save(folder)
            counts = {
                name: len(frame) for name, frame in tables.frames.items()
            } | tables.facts.counts
        now = KnownDigests(run.home, run.dataset).of(files_beside_ledger(source, labels=True))
        if not now.items() <= run.sources.items():
            raise UserError("The source files changed during the run. Start it again.")
        return counts

    def load(self, **chosen: Choice) -> Tables:
        """The named tables, each as its choice makes it while it is read.

        The ledger's accounts, owners and customers come with `payments`, or if one is named.
        """
        tables = Tables.load(self.output().path(), **chosen)
        if self.run.ledger and chosen.keys() & {"payments", *PARTY_TABLES}:
            for name, table in pinned_ledger(self.run).parties().items():
                tables.frames[name] = chosen.get(name, whole)(table.lazy()).collect()
        if self.run.ledger and "payments" in chosen:
            payments = chosen["payments"](pinned_ledger(self.run).payments())
            tables.frames["payments"] = payments.collect(engine="streaming")
        return tables

    def digest(self) -> str:
        return value_digest([self.output().digest(), self.run.ledger and self.run.ledger.digest])

    def _check_time_unit(self, tables: Tables) -> None:
        """A dataset that was trained with the unit keeps it, and is only warned."""
        doubt = doubt_time_unit(tables["nodes"], tables.facts.clock)
        if not doubt:
            return
        if tables.facts.clock.unit != trained_time_unit(self.run):
            raise UserError(doubt)
        self.run.log(f"{doubt} Until then, the dataset keeps the unit that it was trained with.")


class ValidatedTables(CheckedStep):
    asset = "validated_tables"

    def inputs(self) -> dict[str, Any]:
        source = self.run.settings.source.model_dump(include=_FOR_VALIDATION)
        return {"tables": SourceTables(self.run).digest(), "source": source}

    def build(self, folder: Path) -> Summary:
        from aml_pipeline.validation.tables import validate_tables

        names = ("nodes", "features", "edges", "labels", "rejected", "held", "party_faults")
        stored = {name: name for name in (*names, *PARTY_TABLES)}
        stored |= EXCERPTS if self.run.ledger else {}
        found = SourceTables(self.run).load(**dict.fromkeys(stored.values(), whole))
        frames = {name: found[own] for name, own in stored.items() if own in found.frames}
        tables = Tables(frames, found.facts)
        self.write_checks(folder, validate_tables(tables, self.run.settings.source, folder / DOCS))
        tables["rejected"].write_parquet(folder / "quarantine.parquet")
        return {"quarantined_rows": tables["rejected"].n_unique(["file", "line"])}

    def digest(self) -> str:
        self.output()
        return SourceTables(self.run).digest()

    def load(self, **chosen: Choice) -> Tables:
        self.output()
        return SourceTables(self.run).load(**chosen)

    def between(self, first: int, last: int, card: Card | None = None) -> Tables:
        """A whole graph, or the payments from time `first` to `last`, both inclusive.

        With a `card`, the tables of parties are as that model reads them.
        """
        within = pl.col("time").is_between(first, last)
        graph = dict.fromkeys(("nodes", "features", "edges"), whole)
        tables = self.load(payments=lambda rows: compact(rows.filter(within)), **graph)
        if not card or not self.run.ledger:
            return tables
        parties = parties_for(card, pinned_ledger(self.run))
        return Tables({"payments": tables["payments"], **parties}, tables.facts)
