"""A dataset's labels as the pipeline reads them, as a table for notebooks."""

import polars as pl

from aml_pipeline.engine.run import Run
from aml_pipeline.ledger.published import as_written
from aml_pipeline.training.tables import SourceTables, ValidatedTables


def labels(run: Run) -> pl.LazyFrame:
    """The verdicts, also those that one with a later `known_at` overrules.

    The label files are read and validated first, unless a run has done that already.
    """
    source, validated = SourceTables(run), ValidatedTables(run)
    tables = source.ensure()
    validated.ensure()
    clock = validated.load(labels=pl.LazyFrame.clear).facts.clock
    table = pl.scan_parquet(tables.path("labels.parquet"), glob=False)
    return table.with_columns(as_written(pl.col("known_at", "active_from", "active_to"), clock))
