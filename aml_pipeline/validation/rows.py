"""Faults that rows of graphs and of ledgers can both have."""

import polars as pl

from aml_pipeline.sources.matching import is_repeated
from aml_pipeline.sources.tables import Tables
from aml_pipeline.validation.findings import Finding, faulty, quoted


def empty_tables(tables: Tables, *names: str) -> Finding:
    examples = [{"reason": f"no {name} were read"} for name in names if tables[name].is_empty()]
    fix = "Check that the path names the right files, and that they hold rows under the header."
    return Finding(len(examples), "Empty tables", fix, examples)


def unreadable(rejected: pl.DataFrame, *kinds: str) -> pl.DataFrame:
    """The rows that the reader refused for these kinds of fault, or for any."""
    rows = rejected.filter(pl.col("kind").is_in(kinds)) if kinds else rejected
    cell = pl.format("{} is {}: ", pl.col("column"), quoted("value"))
    return faulty(rows, pl.concat_str(cell, "reason", ignore_nulls=True))


def incomplete(rows: pl.DataFrame, *columns: str) -> pl.DataFrame:
    """The rows that lack a value in one of these columns."""
    reason = pl.coalesce(
        pl.when(pl.col(name).is_null()).then(pl.lit(f"the {name} is missing")) for name in columns
    )
    return faulty(rows.filter(pl.any_horizontal(pl.col(*columns).is_null())), reason)


def repeated_ids(rows: pl.DataFrame, fix: str, *known: pl.DataFrame) -> Finding:
    """`known` are faults of this kind that were found before."""
    suspects = rows.select("id", "file", "line").filter(is_repeated(rows["id"]))
    first = pl.col("file", "line").first().over("id").name.prefix("first_")
    repeats = suspects.with_columns(first).filter(~pl.col("id").is_first_distinct())
    reason = pl.format("id {} is also on line {} of {}", quoted("id"), "first_line", "first_file")
    faults = [faulty(repeats, reason), *known]
    return Finding.of_rows(*faults, counted="Rows that repeat an id", fix=fix)
