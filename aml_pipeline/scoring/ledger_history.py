"""A ledger's history, in which a later file corrects an earlier one."""

from collections.abc import Mapping
from pathlib import Path

import polars as pl

from aml_pipeline.engine.fingerprints import value_digest
from aml_pipeline.engine.run import Run
from aml_pipeline.errors import UserError
from aml_pipeline.scoring.arrived_files import (
    QUARANTINE,
    ArrivedFile,
    ArrivedPayments,
    numbered_rows,
    scan,
)
from aml_pipeline.scoring.history import History, Periods
from aml_pipeline.settings.sources import LedgerSource, PaymentsSource, Source
from aml_pipeline.sources.data_file import DataFile
from aml_pipeline.sources.exports import number_exports
from aml_pipeline.sources.matching import is_repeated, without_rows
from aml_pipeline.sources.payment_ids import recount_parts
from aml_pipeline.validation.refusal import refuse_unreadable

_NO_IDS = pl.DataFrame(schema={"row": pl.UInt32, "id": pl.String})


class LedgerHistory(History):
    def __init__(self, run: Run, source: PaymentsSource, files: Mapping[str, str]) -> None:
        super().__init__(run)
        reading = reading_digest(source)
        arrived = {
            p: ArrivedFile(run, p, digest, reading, source).ensure() for p, digest in files.items()
        }
        self._paths = [path for path, output in arrived.items() if output.summary["rows"]]
        self._files = [arrived[path] for path in self._paths]
        if bad := [scan(o, QUARANTINE).collect() for o in arrived.values() if o.summary["bad"]]:
            sound = sum(output.summary["rows"] for output in self._files)
            refuse_unreadable(pl.concat(bad), sound, source.max_bad_rows)
        if not self._files:
            raise UserError(f"There are no payments in {', '.join(files) or source.path}.")
        if len({output.summary["dated"] for output in self._files}) > 1:
            raise UserError(
                f"Some files write times as dates and some as numbers: {', '.join(files)}."
            )
        self._recounted = [_NO_IDS] * len(self._files)
        if not (isinstance(source, LedgerSource) and source.columns.id):
            self._recounted = self._recount_parts()
        self._replaced = self._find_replaced()
        by_file = self._replaced.partition_by("file", as_dict=True)
        none = self._replaced.clear()
        replaced = [by_file.get((number,), none)["row"] for number in range(len(self._files))]
        clock = source.clock(self._files[0].summary["dated"])
        self.reader = ArrivedPayments(self._files, replaced, self._recounted, clock).between

    def _read(self, *columns: str | pl.Expr) -> pl.DataFrame:
        """Of every file's rows, end to end."""
        files = (
            numbered_rows(output, self._recounted[number]).with_columns(file=number).select(columns)
            for number, output in enumerate(self._files)
        )
        return pl.concat(files).collect(engine="streaming")

    def _recount_parts(self) -> list[pl.DataFrame]:
        """Each file was parsed alone, so equal payments in two parts of an export share an id."""
        exports = number_exports([DataFile(Path(path), path) for path in self._paths])
        rows = self._read("tie", "file", "row")
        recounted = recount_parts(rows, rows["file"], exports)
        places = rows.select("file", "row")[recounted["place"]]
        by_file = places.with_columns(recounted["id"]).partition_by("file", as_dict=True)
        return [by_file.get((number,), _NO_IDS) for number in range(len(self._files))]

    def _find_replaced(self) -> pl.DataFrame:
        """The rows whose id is in a later file, each with the `winner` and whether it `differs`."""
        rows = self._read("id", "tie", "file", "row")
        shared = rows.with_row_index("place").filter(is_repeated(rows["id"]))
        return shared.select(
            "place",
            "file",
            "row",
            winner=pl.col("file").last().over("id"),
            differs=pl.col("tie") != pl.col("tie").last().over("id"),
        ).filter(pl.col("file") < pl.col("winner"))

    def overruled_files(self) -> list[str]:
        pairs = self._replaced.filter("differs").select("file", "winner").unique().sort(pl.all())
        paths = ((Path(self._paths[a]), Path(self._paths[b])) for a, b in pairs.rows())
        return [
            f"{loser} is newer than {winner}, but sorts before it, so its changes are ignored"
            for loser, winner in paths
            if loser.stat().st_mtime > winner.stat().st_mtime
        ]

    def _periods(self, length: int) -> Periods:
        rows = self._read(pl.col("time") // length * length, "tie")
        totals = without_rows(rows, self._replaced["place"]).group_by("time")
        found = totals.agg(pl.len(), pl.col("tie").cast(pl.Int128).sum())
        return {start: (rows, str(total)) for start, rows, total in found.iter_rows()}


def reading_digest(source: Source) -> str:
    return value_digest(source.model_dump(exclude={"path", "labels", "trusted_attributes"}))
