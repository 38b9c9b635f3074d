"""Merges a ledger's label column with its label files. The column may come a stretch at a time."""

from collections import Counter

import polars as pl

from aml_pipeline.settings.sources import BookingsSource, LedgerSource
from aml_pipeline.sources.aliases import with_account_ids
from aml_pipeline.sources.label_file import check_labelled, read_label_files
from aml_pipeline.sources.matching import compacted
from aml_pipeline.sources.overlap import merge_labels
from aml_pipeline.sources.parties import Parties
from aml_pipeline.sources.payments import DOUBTFUL
from aml_pipeline.sources.side_labels import name_payments
from aml_pipeline.sources.tables import LABEL_SCHEMA, Facts, Tables
from aml_pipeline.sources.values.times import TimeReader
from aml_pipeline.sources.verdicts import count_disputes, not_overridden


class LedgerLabels:
    """`dated` is None where the ledger has no times to go by."""

    def __init__(self, source: LedgerSource, dated: bool | None, parties: Parties) -> None:
        self._source, self._dated, self._parties = source, bool(dated), parties
        self._counts: Counter[str] = Counter()
        self._rejected: list[pl.DataFrame] = []
        self._doubtful: list[pl.DataFrame] = []
        self._also_listed = [LABEL_SCHEMA.to_frame()]
        self.listed = LABEL_SCHEMA.to_frame()  # the verdicts of the label files
        if source.labels:
            times = TimeReader(source.time_unit, dated)
            by_file, self._rejected, self._doubtful = read_label_files(source.labels, source, times)
            self.listed = self._by_id(pl.concat(by_file))
            self._doubtful = list(map(self._by_id, self._doubtful))

    def _by_id(self, labels: pl.DataFrame) -> pl.DataFrame:
        """A label may name an account by an alias."""
        accounts = self._parties.get("accounts") if self._source.labelled == "account" else None
        return with_account_ids(labels.lazy(), accounts, ["id"]).collect()

    def name_payments(self, bookings: pl.LazyFrame, pairs: pl.DataFrame) -> None:
        """Call it first. A label file may name either side of a payment, or its reference."""
        source = self._source
        if not (
            isinstance(source, BookingsSource) and source.labels and source.labelled == "payment"
        ):
            return
        self.listed = name_payments(self.listed, bookings, pairs)
        self._doubtful = [name_payments(some, bookings, pairs) for some in self._doubtful]

    def of_column(self, rows: pl.DataFrame) -> pl.DataFrame:
        """The column's verdicts that count. `rows` must have every version of each of their ids."""
        known, counts = merge_labels(rows, self._source.missing == "licit")
        self._counts.update(counts)
        self._doubtful.append(
            compacted(rows.select("id", DOUBTFUL).filter(DOUBTFUL).drop(DOUBTFUL))
        )
        if self.listed.is_empty():
            return known
        is_listed = pl.col("id").is_in(self.listed["id"].implode())
        self._also_listed.append(compacted(known.filter(is_listed)))
        return not_overridden(known, self.listed)

    def tables(
        self, payments: pl.DataFrame, column: pl.DataFrame, rejected: pl.DataFrame
    ) -> Tables:
        """Call it last. `payments` need only have each account, and each payment that is listed."""
        source, in_both = self._source, pl.concat(self._also_listed)
        if source.labels:
            check_labelled(source.labels, source, self.listed["id"], payments, self._parties)
        disputes = count_disputes(pl.concat([in_both, self.listed])) - count_disputes(in_both)
        counts = dict(self._counts) | {
            "corrected_labels": self._counts["corrected_labels"] + disputes
        }
        frames = {
            "payments": payments,
            "labels": pl.concat([column, self.listed]),
            "rejected": pl.concat([rejected, *self._rejected]),
            "doubtful": pl.concat(self._doubtful, how="diagonal"),
        }
        clock = source.clock(self._dated)
        return Tables(frames, Facts(clock, source.labelled, source.missing, counts=counts))
