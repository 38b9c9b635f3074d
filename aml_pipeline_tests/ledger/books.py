"""A home whose small files are admitted without any model, for the tests of the ledger."""

import tempfile
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

import polars as pl
import yaml

from aml_pipeline.admission.readings import shelf_of, training_source
from aml_pipeline.admission.step import admit_dataset, failed_checks
from aml_pipeline.engine.run import Run
from aml_pipeline.ledger.held import held_rows
from aml_pipeline.ledger.tables import write_label_tables
from aml_pipeline.settings.home import Home
from aml_pipeline.sources.tables import Tables
from aml_pipeline_tests.runs import aml
from aml_pipeline_tests.sources.ledgers import COLUMNS, HEADER, write

START = datetime(2024, 3, 1, tzinfo=UTC)


def at(day, hour=0):
    return (START + timedelta(days=day, hours=hour)).strftime("%Y-%m-%d %H:%M")


def payments_of(day, count=10):
    """Rows with ids, parties and amounts that no other day has."""
    return [f"p{day}-{n},{at(day, n)},a{day + n},b{day * n},{day}{n}.5" for n in range(count)]


@dataclass
class Book:
    folder: Path

    def __post_init__(self):
        self.configure()

    def configure(self, ids=True, columns=None, **settings):
        columns = COLUMNS | ({"id": "id"} if ids else {}) | (columns or {})
        entry = {"format": "ledger", "path": "in", "columns": columns} | settings
        entry = {name: value for name, value in entry.items() if value is not None}
        self.folder.mkdir(exist_ok=True)
        (self.folder / "aml.yaml").write_text(yaml.safe_dump({"datasets": {"bank": entry}}))
        return self

    @property
    def home(self):
        return Home.locate(self.folder / "aml.yaml")

    @property
    def run(self):
        return Run(self.home, "bank", "default", self.home.settings("bank"), sources={})

    @property
    def ledger(self):
        return shelf_of(self.run).latest(training_source(self.run))

    def write(self, name, rows, more_columns=""):
        return write(self.folder / "in" / name, f"id,{HEADER}{more_columns}", *rows)

    def deliver(self, name, rows, more_columns=""):
        self.write(name, rows, more_columns)
        return self.admit()

    def remove(self, name):
        (self.folder / "in" / name).unlink()

    def admit(self):
        return admit_dataset(self.run, for_scoring=False)

    def aml(self, command, *arguments):
        return aml(self.home, command, "bank", *arguments)

    def payments(self):
        return self.ledger.payments().collect()

    def label_tables(self):
        with tempfile.TemporaryDirectory() as folder:
            write_label_tables(self.ledger, self.run.settings.source, Path(folder))
            return Tables.load(Path(folder))

    def ids(self):
        return sorted(self.payments()["id"])

    def amounts(self):
        return dict(self.payments().select("id", "amount").rows())

    def held(self):
        return held_rows(self.ledger).select("rule", "file", "line").rows()

    def failed(self):
        return {check.rule: check.message for check in failed_checks(self.run, self.ledger)}

    def delta_table(self):
        return pl.read_delta(str(self.ledger.folder.table))


def ids_of(*row_lists):
    return sorted(row.partition(",")[0] for rows in row_lists for row in rows)
