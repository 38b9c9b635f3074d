"""A ledger's files, each parsed only once, and the payments that they hold for a span of time."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import polars as pl

from aml_pipeline.cases.order import in_order
from aml_pipeline.engine.outputs import Output, Summary
from aml_pipeline.engine.step import Step
from aml_pipeline.errors import UserError
from aml_pipeline.settings.clock import Clock
from aml_pipeline.settings.sources import PaymentsSource
from aml_pipeline.sources.file_versions import source_file_digest
from aml_pipeline.sources.formats import format_module, read_source
from aml_pipeline.sources.tables import Facts, Tables, compact
from aml_pipeline.validation.refusal import refuse_invalid

PAYMENTS, QUARANTINE = "payments.parquet", "quarantine.parquet"


@dataclass(frozen=True)
class ArrivedFile(Step):
    path: str
    digest: str
    reading: str  # the digest of `source`, which cannot be hashed itself
    source: PaymentsSource = field(compare=False)
    asset = "arrivals"

    def chosen_modules(self) -> list[str]:
        return [format_module(self.source.format)]

    def inputs(self) -> dict[str, Any]:
        return {"file": self.digest, "reading": self.reading}

    def build(self, folder: Path) -> Summary:
        tables = read_source(self.source, [Path(self.path)], labels=False)
        if source_file_digest(Path(self.path)) != self.digest:
            raise UserError(f"{self.path} changed while it was read. Start the run again.")
        if len(tables["payments"]):  # a holiday's file may be empty
            refuse_invalid(tables, max_bad_rows=len(tables["rejected"]))  # judged over all files
        payments = in_order(tables["payments"].drop("file", "line"))
        payments.write_parquet(folder / PAYMENTS, compression="lz4", row_group_size=50_000)
        tables["rejected"].write_parquet(folder / QUARANTINE)
        if len(tables["rejected"]):
            self.run.log(f"{self.path}: {len(tables['rejected']):,} rows are in quarantine")
        span = {"first": payments["time"].min(), "last": payments["time"].max()}
        return {
            "rows": len(payments),
            "bad": len(tables["rejected"]),
            "dated": tables.facts.clock.dated,
        } | span


@dataclass(frozen=True)
class ArrivedPayments:
    """It holds no row, so a worker can be sent it and read only its own span."""

    files: list[Output]  # in reading order
    replaced: list[pl.Series]  # for each file, its rows that a later file repeats or corrects
    recounted: list[pl.DataFrame]  # for each file, the `row` and `id` where its export changes ids
    clock: Clock

    def between(self, first: int, last: int) -> Tables:
        within = pl.col("time").is_between(first, last)
        current = [
            numbered_rows(output, ids).filter(within, ~pl.col("row").is_in(rows.implode()))
            for output, rows, ids in zip(self.files, self.replaced, self.recounted, strict=True)
            if output.summary["first"] <= last and output.summary["last"] >= first
        ]
        rows = pl.concat(current or [scan(self.files[0]).clear()], how="vertical_relaxed")
        rows = rows.drop("row", strict=False)
        payments = in_order(compact(rows).collect(engine="streaming"))
        return Tables({"payments": payments}, Facts(self.clock, "payment"))


def numbered_rows(output: Output, recounted: pl.DataFrame) -> pl.LazyFrame:
    """A file's payments with their `row`, and with the ids that they have in the whole export."""
    rows = scan(output).with_row_index("row")
    if recounted.is_empty():
        return rows
    ids = pl.col("row").replace_strict(recounted["row"], recounted["id"], default=pl.col("id"))
    return rows.with_columns(id=ids)


def scan(output: Output, name: str = PAYMENTS) -> pl.LazyFrame:
    return pl.scan_parquet(output.path(name), glob=False)
