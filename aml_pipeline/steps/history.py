"""The rows that a model scores, as it reads them. Each file of a ledger is parsed only once."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from aml_pipeline.cases.build import build_cases
from aml_pipeline.errors import UserError
from aml_pipeline.monitoring.card import Card
from aml_pipeline.monitoring.volume import stray_periods
from aml_pipeline.settings.clock import Clock, microseconds
from aml_pipeline.settings.sources import PaymentsSource, Source
from aml_pipeline.sources.formats import read_source
from aml_pipeline.sources.overlap import keep_latest, number_files
from aml_pipeline.sources.tables import Facts, Tables
from aml_pipeline.steps.run import Run
from aml_pipeline.steps.step import Step
from aml_pipeline.store.fingerprints import file_digest, value_digest
from aml_pipeline.store.outputs import Output, Summary
from aml_pipeline.validation.refusal import refuse_invalid, refuse_unreadable

_PAYMENTS, _QUARANTINE = "payments.parquet", "quarantine.parquet"

Periods = dict[int, tuple[int, str]]  # by start: how many rows, and a digest of them


@dataclass(frozen=True)
class ArrivedFile(Step):
    path: str
    digest: str
    reading: str  # the digest of `source`, which cannot be hashed itself
    source: PaymentsSource = field(compare=False)
    asset = "arrivals"
    code = ("sources", "validation")

    def inputs(self) -> dict[str, Any]:
        return {"file": self.digest, "reading": self.reading}

    def build(self, folder: Path) -> Summary:
        tables = read_source(self.source, [Path(self.path)], labels=False)
        if file_digest(Path(self.path)) != self.digest:
            raise UserError(f"{self.path} changed while it was read. Start the run again.")
        if len(tables["payments"]):  # a holiday's file may be empty
            refuse_invalid(tables, max_bad_rows=len(tables["rejected"]))  # judged over all files
        payments = tables["payments"].drop("file", "line").sort("time")
        payments.write_parquet(folder / _PAYMENTS, compression="lz4", row_group_size=50_000)
        tables["rejected"].write_parquet(folder / _QUARANTINE)
        if len(tables["rejected"]):
            self.run.log(f"{self.path}: {len(tables['rejected']):,} rows are in quarantine")
        span = {"first": payments["time"].min(), "last": payments["time"].max()}
        return {
            "rows": len(payments),
            "bad": len(tables["rejected"]),
            "dated": tables.facts.clock.dated,
        } | span


class History(ABC):
    @abstractmethod
    def tables(self, first: int, last: int) -> Tables:
        """At least the rows from time `first` to `last`, both inclusive."""

    @abstractmethod
    def _periods(self, length: int) -> Periods: ...

    def __init__(self, run: Run) -> None:
        self._run = run

    @cached_property
    def _every_period(self) -> Periods:
        return dict(sorted(self._periods(microseconds(self._run.settings.period)).items()))

    @cached_property
    def strays(self) -> dict[int, int]:
        """A few rows long after all others, as a mistyped year gives."""
        rows = {start: count for start, (count, _) in self._every_period.items()}
        return {
            start: rows[start]
            for start in stray_periods(rows, microseconds(self._run.settings.period))
        }

    @cached_property
    def periods(self) -> Periods:
        return {
            start: found for start, found in self._every_period.items() if start not in self.strays
        }

    def overruled_files(self) -> list[str]:
        """Files with corrections that do not apply, since an older file comes later by name."""
        return []


class LedgerHistory(History):
    def __init__(self, run: Run, source: PaymentsSource, files: Mapping[str, str]) -> None:
        super().__init__(run)
        self._source, reading = source, _reading(source)
        arrived = {
            p: ArrivedFile(run, p, digest, reading, source).ensure() for p, digest in files.items()
        }
        self._paths = [path for path, output in arrived.items() if output.summary["rows"]]
        self._files = [arrived[path] for path in self._paths]
        if bad := [_scan(o, _QUARANTINE).collect() for o in arrived.values() if o.summary["bad"]]:
            sound = sum(output.summary["rows"] for output in self._files)
            refuse_unreadable(pl.concat(bad), sound, source.max_bad_rows)
        if not self._files:
            raise UserError(f"There are no payments in {', '.join(files) or source.path}.")
        if len({output.summary["dated"] for output in self._files}) > 1:
            raise UserError(
                f"Some files write times as dates and some as numbers: {', '.join(files)}."
            )

    def tables(self, first: int, last: int) -> Tables:
        within = pl.col("time").is_between(first, last)
        frames: list[pl.DataFrame] = []
        for output in self._files:
            overlaps = output.summary["first"] <= last and output.summary["last"] >= first
            if overlaps or (frames and self._has_own_ids):
                frames.append(_scan(output).filter(within).collect())
                # A correction may move a payment to a time outside these.
                if (
                    self._has_own_ids
                    and not first <= output.summary["first"] <= output.summary["last"] <= last
                ):
                    moved = _scan(output).filter(~within).select("id").collect()
                    frames = [frame.join(moved, "id", "anti") for frame in frames]
        clock = Clock(self._files[0].summary["dated"], self._source.time_unit)
        return Tables(
            {"payments": keep_latest(number_files(frames), ["id"])}, Facts(clock, "payment")
        )

    @property
    def _has_own_ids(self) -> bool:
        return bool(getattr(getattr(self._source, "columns", None), "id", None))

    @cached_property
    def _index(self) -> pl.DataFrame:
        brief = pl.col("id").hash(), "tie", "time"
        return number_files(
            [_scan(o).select(*brief, file=n).collect() for n, o in enumerate(self._files)]
        )

    def overruled_files(self) -> list[str]:
        shared = self._index.filter(pl.col("id").is_duplicated())
        clashes = shared.join(keep_latest(shared, ["id"]), "id").filter(
            pl.col("tie") != pl.col("tie_right")
        )
        pairs = clashes.select("file", "file_right").unique().sort(pl.all()).rows()
        return [
            f"{loser} is newer than {winner}, but sorts before it, so its changes are ignored"
            for loser, winner in ((Path(self._paths[a]), Path(self._paths[b])) for a, b in pairs)
            if loser.stat().st_mtime > winner.stat().st_mtime
        ]

    def _periods(self, length: int) -> Periods:
        totals = keep_latest(self._index, ["id"]).group_by(pl.col("time") // length * length)
        found = totals.agg(pl.len(), pl.col("tie").cast(pl.Int128).sum())
        return {start: (rows, str(total)) for start, rows, total in found.iter_rows()}


class GraphHistory(History):
    """A graph's edges have no bound in time, so it is read whole."""

    def __init__(self, run: Run, source: Source, card: Card) -> None:
        super().__init__(run)
        self._tables, self._card = refuse_invalid(read_source(source, labels=False)), card

    def tables(self, first: int, last: int) -> Tables:
        return self._tables

    def _periods(self, length: int) -> Periods:
        data = build_cases(self._tables, self._card.cases)
        table = data.cases.table.select(start=pl.col("time") // length * length).with_row_index()
        periods = {}
        for start, first, rows in (
            table.group_by("start").agg(pl.min("index"), pl.len()).iter_rows()
        ):
            digest = hashlib.sha256(data.rows[first : first + rows].to_numpy(order="c").tobytes())
            digest.update(data.cases.edges.span(first, first + rows).indices.tobytes())
            periods[start] = (rows, digest.hexdigest())
        return periods


def history_for(run: Run, card: Card) -> History:
    source = card.reading(run.settings.source)
    if isinstance(source, PaymentsSource):
        return run.remember(_reading(source), lambda: LedgerHistory(run, source, run.sources))
    return run.remember(GraphHistory, lambda: GraphHistory(run, source, card))


def _reading(source: Source) -> str:
    return value_digest(source.model_dump(exclude={"path", "labels", "trusted_attributes"}))


def _scan(output: Output, name: str = _PAYMENTS) -> pl.LazyFrame:
    return pl.scan_parquet(output.path(name), glob=False)
