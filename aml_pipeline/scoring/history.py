"""The rows that a model scores, as it reads them, and what each period holds."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property, partial

import polars as pl

from aml_pipeline.model.card import Card
from aml_pipeline.monitoring.volume import stray_periods
from aml_pipeline.settings.sources import Source
from aml_pipeline.sources.formats import read_source
from aml_pipeline.sources.tables import Tables
from aml_pipeline.validation.refusal import refuse_invalid

Periods = dict[int, tuple[int, str]]  # by start: how many rows, and a digest of them
Reader = Callable[[int, int], Tables]  # at least the rows between two times, both inclusive


class History(ABC):
    reader: Reader
    version: str | None = None  # of the ledger, where the rows are a ledger's

    @abstractmethod
    def _periods(self, length: int) -> Periods: ...

    def __init__(self, period_length: int) -> None:
        self._period_length = period_length

    @cached_property
    def _every_period(self) -> Periods:
        return dict(sorted(self._periods(self._period_length).items()))

    @cached_property
    def strays(self) -> dict[int, int]:
        """A few rows long after all others, as a mistyped year gives."""
        rows = {start: count for start, (count, _) in self._every_period.items()}
        return {start: rows[start] for start in stray_periods(rows, self._period_length)}

    @cached_property
    def periods(self) -> Periods:
        return {
            start: found for start, found in self._every_period.items() if start not in self.strays
        }

    @cached_property
    def rows_by_period(self) -> dict[int, int]:
        return {start: rows for start, (rows, _) in self.periods.items()}

    def overruled_files(self) -> list[str]:
        """Files with corrections that do not apply, since an older file comes later by name."""
        return []


class GraphHistory(History):
    """A graph's edges have no bound in time, so it is read whole."""

    def __init__(self, period_length: int, source: Source, card: Card) -> None:
        super().__init__(period_length)
        self._tables, self._card = refuse_invalid(read_source(source, labels=False)), card
        self.reader = partial(_whole, self._tables)

    def _periods(self, length: int) -> Periods:
        data = self._card.kind.build(self._tables)
        table = data.cases.table.select(start=pl.col("time") // length * length).with_row_index()
        periods = {}
        for start, first, rows in (
            table.group_by("start").agg(pl.min("index"), pl.len()).iter_rows()
        ):
            digest = hashlib.sha256(data.rows[first : first + rows].to_numpy(order="c").tobytes())
            digest.update(data.cases.edges.span(first, first + rows).indices.tobytes())
            periods[start] = (rows, digest.hexdigest())
        return periods


def _whole(tables: Tables, first: int, last: int) -> Tables:
    return tables
