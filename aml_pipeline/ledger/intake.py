"""Parses new batches onto disk, and keeps in memory only what is needed to judge them."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

import polars as pl

from aml_pipeline.ledger.index import Index, hashes
from aml_pipeline.ledger.pacing import RowCounter
from aml_pipeline.ledger.rows import UNREADABLE
from aml_pipeline.ledger.spool import Spool
from aml_pipeline.settings.clock import DAY
from aml_pipeline.settings.sources import LedgerSource
from aml_pipeline.sources import attributes
from aml_pipeline.sources.matching import compacted
from aml_pipeline.sources.payment_reader import Parsed
from aml_pipeline.sources.tables import BATCH

_DAYS = pl.Schema({BATCH: pl.Int32(), "first": pl.Int64(), "last": pl.Int64(), "rows": pl.UInt32()})
_SPOOLED_ROWS = 200_000
_SAMPLED_ROWS = 2_000  # of each chunk


@dataclass
class Intake:
    source: LedgerSource
    spool: Spool
    ids: Index
    log: Callable[[str], None]
    tally: Counter[tuple[str, str]] = field(default_factory=Counter)
    with_debits: set[int] = field(default_factory=set)  # the batches of bookings that have any

    def __post_init__(self) -> None:
        self._waiting: list[pl.DataFrame] = []
        self._days, self._rejected = [_DAYS.to_frame()], [UNREADABLE.to_frame()]
        self._accounts = [pl.Series("account", dtype=pl.String)]
        self._samples = [self.spool.schema.to_frame().select("time", "file", "line")]
        self._counter = RowCounter(self.log, "read")

    def add(self, parsed: Parsed) -> None:
        self._rejected.append(parsed.rejected)
        self._waiting.append(parsed.payments)
        if sum(map(len, self._waiting)) >= _SPOOLED_ROWS:
            self.flush()

    def flush(self) -> None:
        if not sum(map(len, self._waiting)):
            return
        rows, self._waiting = pl.concat(self._waiting), []
        self.spool.add(rows)
        if self.source.columns.id:
            self.ids.add(hashes(rows["id"]), rows["time"].to_numpy())
        by_day = rows.group_by(BATCH, day=pl.col("time") // DAY)
        days = by_day.agg(first=pl.min("time"), last=pl.max("time"), rows=pl.len())
        self._days.append(days.select(_DAYS.names()))
        self._note_accounts(pl.concat([rows["sender"], rows["receiver"]]).unique())
        if "is_debit" in rows.columns:
            self.with_debits.update(rows[BATCH].filter(rows["is_debit"]).unique())
        self.tally.update(attributes.tally(rows, self.source.attributes))
        sample = rows.select("time", "file", "line").gather_every(len(rows) // _SAMPLED_ROWS + 1)
        self._samples.append(sample)
        self._counter.add(len(rows))

    def days(self, batches: list[int]) -> pl.DataFrame:
        """For each day of each batch: its `first` time, its `last` time and its count of `rows`."""
        return pl.concat(self._days).filter(pl.col(BATCH).is_in(batches))

    def rejected(self, batches: list[int]) -> pl.DataFrame:
        return pl.concat(self._rejected).filter(pl.col(BATCH).is_in(batches)).sort(BATCH, "line")

    def accounts(self) -> pl.Series:
        return pl.concat(self._accounts).unique()

    def sample(self) -> pl.DataFrame:
        """The time, file and line of some rows."""
        return pl.concat(self._samples)

    def _note_accounts(self, accounts: pl.Series) -> None:
        self._accounts.append(accounts.alias("account"))
        if sum(map(len, self._accounts)) > 2 * len(self._accounts[0]):
            self._accounts = [compacted(self.accounts().to_frame()).to_series()]


def rows_by_day(days: pl.DataFrame) -> Counter[int]:
    """From some of the rows of `Intake.days`."""
    return Counter(dict(days.group_by(pl.col("first") // DAY * DAY).agg(pl.sum("rows")).rows()))
