"""A dataset's payments and labels as the pipeline reads them, as tables for notebooks."""

import polars as pl

from aml_pipeline.engine.run import Run
from aml_pipeline.errors import UserError
from aml_pipeline.settings.clock import UNIT_LENGTHS, Clock
from aml_pipeline.settings.sources import PaymentsSource
from aml_pipeline.sources.tables import Tables
from aml_pipeline.training.tables import SourceTables, ValidatedTables


def payments(run: Run) -> pl.LazyFrame:
    if not isinstance(run.settings.source, PaymentsSource):
        raise UserError(f"{run.dataset} is a graph, so it has no payments.")
    return _scan(run, "payments", "time").drop("tie")


def labels(run: Run) -> pl.LazyFrame:
    """The verdicts, also those that one with a later `known_at` overrules."""
    return _scan(run, "labels", "known_at", "active_from", "active_to")


def _scan(run: Run, name: str, *times: str) -> pl.LazyFrame:
    """The files are read and validated first, unless a run has done that already."""
    source, validated = SourceTables(run), ValidatedTables(run)
    tables = source.ensure()
    validated.ensure()
    validated.output()  # refuses data that failed a check
    clock = Tables.load(tables.path(), **{name: pl.LazyFrame.clear}).facts.clock
    table = pl.scan_parquet(tables.path(f"{name}.parquet"), glob=False)
    return table.with_columns(_as_written(pl.col(times), clock))


def _as_written(times: pl.Expr, clock: Clock) -> pl.Expr:
    return times.cast(pl.Datetime("us", "UTC")) if clock.dated else times / UNIT_LENGTHS[clock.unit]
