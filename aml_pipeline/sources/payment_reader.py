"""Parses payment files by a dataset's conventions, a bounded number of rows at a time.

Each file is a batch, and the caller gives it a number. Parsing costs a small file as much as a
large one, so small files are pooled and parsed together.
"""

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain, combinations

import polars as pl

from aml_pipeline.errors import UserError
from aml_pipeline.settings.sources import BookingsSource, LedgerSource
from aml_pipeline.sources.bookings import read_bookings
from aml_pipeline.sources.conventions import SETTLED, Conventions, Marks
from aml_pipeline.sources.data_file import DataFile
from aml_pipeline.sources.payments import declared_columns, read_payments, without_labels
from aml_pipeline.sources.raw_table import RawTable, UnsettledError, read_chunks
from aml_pipeline.sources.tables import BATCH
from aml_pipeline.sources.values.times import TimeReader

Mend = Callable[[RawTable], RawTable]
Numbered = tuple[int, RawTable]

_DATE_MARK = re.compile(r"\s*\d\d?([-/.])\d\d?\1")
_POOLED_ROWS = 200_000
_MOST_TYPOS = 0.1  # a greater share of dates that cannot be read shows another convention


@dataclass(frozen=True)
class Parsed:
    """Some rows of one or more batches. Both frames have the column BATCH."""

    payments: pl.DataFrame
    rejected: pl.DataFrame


@dataclass(frozen=True)
class _Reading:
    """One way to read a table."""

    payments: pl.DataFrame
    rejected: pl.DataFrame
    shown: dict[str, str]
    marks: Marks
    dated: bool | None

    @property
    def lost(self) -> int:
        return int((self.rejected["kind"] != "label").sum())


@dataclass
class PaymentReader:
    """It adds to `conventions` what the files show."""

    source: LedgerSource
    conventions: Conventions
    mend: Mend = lambda table: table
    as_written: Collection[int] = ()  # the batches that may depart from the conventions
    # These are by batch. The rows that a refused batch has already given must not be used.
    refused: dict[int, UserError] = field(default_factory=dict)
    unlabelled: dict[int, UserError] = field(default_factory=dict)

    def read(self, files: Iterable[tuple[int, DataFile]]) -> Iterator[Parsed]:
        """A file is read to its end before the next one is asked for."""
        pool: list[Numbered] = []
        unsettled: list[Numbered] = []
        pooled_rows = 0
        for batch, file in files:
            try:
                chunks = self._open(batch, file)
                first = next(chunks)
                is_small = len(first.lines) < _POOLED_ROWS and not first.faults
                second = next(chunks, None) if is_small else None
                if is_small and not second and batch not in self.as_written:
                    pool.append((batch, first))
                    pooled_rows += len(first.lines)
                else:
                    for chunk in chain([first], [second] if second else [], chunks):
                        yield from self._read_alone(batch, chunk, unsettled)
            except UserError as error:
                self.refused[batch] = error
            if pooled_rows >= _POOLED_ROWS:
                yield from self._read_pool(pool, unsettled)
                pool, pooled_rows = [], 0
        yield from self._read_pool(pool, unsettled)
        # Later rows and later files may have settled what these left open.
        for batch, chunk in unsettled:
            yield from self._read_alone(batch, chunk, None)

    def _open(self, batch: int, file: DataFile) -> Iterator[RawTable]:
        """Scoring needs no labels, so a file may lack their columns."""
        source = self.source
        chunks = read_chunks(file, source, declared_columns(source))
        try:
            first = next(chunks)
        except UserError as error:
            chunks = read_chunks(file, source, declared_columns(without_labels(source)))
            first = next(chunks)
            self.unlabelled[batch] = error
        return map(self.mend, chain([first], chunks))

    def _read_pool(self, pool: list[Numbered], unsettled: list[Numbered]) -> Iterator[Parsed]:
        """A file in which anything is amiss is read again alone, since it may be spelt apart."""
        alike: dict[tuple, list[Numbered]] = {}
        for batch, table in pool:
            key = (*self._marks(table).values(), *table.cells.schema.items())
            alike.setdefault(key, []).append((batch, table))
        for members in alike.values():
            payments, amiss = self._read_together(members)
            if payments is not None:
                yield Parsed(payments, members[0][1].rejected().with_columns(_number(0)))
            for batch, table in members:
                if batch in amiss:
                    yield from self._read_alone(batch, table, unsettled)

    def _read_together(self, members: list[Numbered]) -> tuple[pl.DataFrame | None, set[int]]:
        """The payments of the files without any fault, and the batches of the others."""
        batches, tables = zip(*members, strict=True)
        if len(members) == 1:
            return None, set(batches)
        pooled = RawTable.concat(tables)
        files = pl.DataFrame({BATCH: batches, "file": [table.file.name for table in tables]})
        owners = pl.Series(range(len(tables))).repeat_by(pl.Series(len(t.lines) for t in tables))
        origins = files.cast({BATCH: pl.Int32})[owners.explode().drop_nulls()]
        origins = origins.with_columns(line=pooled.lines)
        rows = pl.int_range(len(pooled.lines), eager=True)
        try:
            reading = self._parse(replace(pooled, lines=rows, evidence={}))
            self.conventions.refuse_change(reading.shown, "")
        except UserError:
            return None, set(batches)
        self._accept(reading)
        amiss = set(origins[BATCH].gather(reading.rejected["line"]))
        payments = reading.payments.with_columns(origins[reading.payments["line"]])
        if "is_reversal" in payments.columns:  # a file may give all of its debits the other sign
            amiss |= set(payments.filter("is_reversal")[BATCH])
        return payments.filter(~pl.col(BATCH).is_in(amiss)), amiss

    def _read_alone(
        self, batch: int, table: RawTable, unsettled: list[Numbered] | None
    ) -> Iterator[Parsed]:
        if batch in self.refused:
            return
        try:
            reading = self._best_reading(table)
            if batch not in self.as_written:
                self.conventions.refuse_change(reading.shown, str(table.file))
        except UserError as error:
            if isinstance(error, UnsettledError) and unsettled is not None:
                unsettled.append((batch, table))
            else:
                self.refused[batch] = error
            return
        self._accept(reading)
        number = _number(batch)
        yield Parsed(reading.payments.with_columns(number), reading.rejected.with_columns(number))

    def _best_reading(self, table: RawTable) -> _Reading:
        """By the conventions, unless the rows show another spelling more than a typo could."""
        best = usual = self._parse(table)
        applied = [name for name in SETTLED if getattr(self.conventions, name)]
        for count in range(1, len(applied) + 1):
            for ignored in combinations(applied, count):
                if not best.lost:
                    return best
                with suppress(UserError):
                    own = self._parse(table, ignored)
                    if own.lost < best.lost and self._outweighs(own, usual, len(table.lines)):
                        best = own
        return best

    def _outweighs(self, own: _Reading, usual: _Reading, rows: int) -> bool:
        rescued, order = usual.lost - own.lost, self.conventions.date_order
        if own.shown.get("date_order", order) != order:
            return rescued > _MOST_TYPOS * rows
        both = usual.payments.join(own.payments, on="line")
        return rescued > (both["tie"] != both["tie_right"]).sum()

    def _parse(self, table: RawTable, ignored: Collection[str] = ()) -> _Reading:
        marks = self._marks(table)
        followed = [name for name in self.conventions.fitting(marks) if name not in ignored]
        source = self.conventions.fill_in(self.source, followed)
        table = replace(table, spelling=source, faults=list(table.faults), shown={})
        times = TimeReader(source.time_unit, self.conventions.dated)
        payments = read_rows(table, source, times, self.conventions)
        return _Reading(payments, table.rejected(), table.shown, marks, times.dated)

    def _marks(self, table: RawTable) -> Marks:
        times = table.cells[self.source.columns.time[0]]
        found = _DATE_MARK.match(str(times[0])) if len(times) else None
        return {"date_order": found[1] if found else None, "decimal_mark": table.delimiter}

    def _accept(self, reading: _Reading) -> None:
        self.conventions.dated = reading.dated
        self.conventions.learn(reading.shown, reading.marks)


def read_rows(
    table: RawTable, source: LedgerSource, times: TimeReader, conventions: Conventions
) -> pl.DataFrame:
    if isinstance(source, BookingsSource):
        return read_bookings(table, source, times, conventions.usual_debit_sign)
    return read_payments(table, source, times)


def _number(batch: int) -> pl.Expr:
    return pl.lit(batch, pl.Int32).alias(BATCH)
