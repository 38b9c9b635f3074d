"""Reads one version of a ledger, lazily and by time span."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import polars as pl

from aml_pipeline.engine.fingerprints import file_digest, value_digest
from aml_pipeline.engine.outputs import CorruptOutputError
from aml_pipeline.ledger.contents import Batch, Contents, Page, side_file
from aml_pipeline.ledger.folder import REPAIR, LedgerFolder
from aml_pipeline.ledger.rows import STATE, UNREADABLE, row_schema, with_state
from aml_pipeline.settings.clock import DAY, FOREVER, Clock
from aml_pipeline.sources.aliases import with_account_ids
from aml_pipeline.sources.attributes import with_one_reading
from aml_pipeline.sources.parties import Parties, account_rows, party_tables
from aml_pipeline.sources.party_files import party_schema
from aml_pipeline.sources.payments import LABEL_COLUMNS
from aml_pipeline.sources.sides import PAIRS
from aml_pipeline.sources.tables import BATCH


@dataclass(frozen=True)
class LedgerVersion:
    """It holds no row, so a worker can be sent it and read only its own span."""

    folder: LedgerFolder
    number: int | None  # None for a ledger that has no commit yet
    contents: Contents
    _verified: set[str] = field(default_factory=set, compare=False)

    @classmethod
    def open(cls, path: Path, number: int | None = None) -> "LedgerVersion | None":
        """That version, or the latest. None where the ledger has none."""
        folder = LedgerFolder(path)
        number = folder.latest() if number is None else number
        return None if number is None else cls(folder, number, folder.contents(number))

    @property
    def name(self) -> str:
        return self.folder.path.name

    @property
    def label(self) -> str:
        """How records name this version."""
        return f"{self.name}@{self.number}"

    @property
    def clock(self) -> Clock:
        dated = bool(self.contents.conventions.dated)
        return Clock(dated, self.contents.reading["time_unit"] or "day")

    @cached_property
    def batches(self) -> dict[int, Batch]:
        return {batch.number: batch for batch in self.contents.batches}

    @cached_property
    def digest(self) -> str:
        """Of all that a reader can learn from it. Files that come and go leave it as it is."""
        contents = self.contents
        stored = [(page.payments, page.aside) for page in contents.pages]
        stored += [(page.bookings, None) for page in contents.pages if page.bookings]
        found: list[object] = [stored, contents.unreadable, contents.numeric_attributes]
        for role, table in contents.parties.items():
            numeric = table.numeric(table.attributes, table.text_attributes)
            found.append([role, table.rows, table.faults, table.attributes, numeric])
        return value_digest([*found, *filter(None, [contents.link_faults])])

    def faulty_batches(self) -> list[tuple[int, bool]]:
        """The batches of which something is held or unreadable, each with whether it is gone."""
        faulty = {number for page in self.contents.pages if page.held for number in page.batches}
        faulty |= set(self.unreadable()[BATCH])
        batches = (b for b in self.contents.batches if b.held_by or b.number in faulty)
        return [(batch.number, batch.is_gone) for batch in batches]

    def payments(
        self, first: int = -FOREVER, last: int = FOREVER, numeric: Collection[str] | None = None
    ) -> pl.LazyFrame:
        """The canonical table, in time order. `numeric` overrides which attributes are numbers."""
        rows = self.payment_rows(self.pages_between(first, last)).filter(
            pl.col("time").is_between(first, last)
        )
        numeric = self.contents.numeric_attributes if numeric is None else numeric
        rows = with_one_reading(rows.drop(*LABEL_COLUMNS, BATCH), numeric)
        return with_account_ids(rows, self.own_accounts())

    def parties(
        self, attributes: Sequence[str] | None = None, text_attributes: Collection[str] = ()
    ) -> Parties:
        """The canonical tables. The customers have the declared `attributes` by default."""
        rows = {role: self.party_rows(role) for role in self.contents.parties}
        customers = self.contents.parties.get("customers")
        if not customers:
            return party_tables(rows, [], [])
        if attributes is None:
            attributes, text_attributes = customers.attributes, customers.text_attributes
        return party_tables(rows, attributes, customers.numeric(attributes, text_attributes))

    def own_accounts(self) -> pl.DataFrame | None:
        """The table `accounts`, at less cost than all of `parties`."""
        roles = [role for role in ("accounts", "owners") if role in self.contents.parties]
        rows = account_rows({role: self.party_rows(role) for role in roles[:1]})
        return None if rows is None else rows.select("id", "name")

    def party_rows(self, role: str) -> pl.DataFrame:
        """One table as it is stored, with each row's place."""
        table = self.contents.parties[role]
        return self.side_table(table.rows, party_schema(role, table.stored_attributes))

    def periods(self, length: int) -> dict[int, tuple[int, int]]:
        """By each period's start: how many payments it has, and the sum of their ties."""
        totals: dict[int, tuple[int, int]] = {}
        for page in self.contents.pages:
            parts = (
                page.payment_days
                if length % DAY == 0
                else sum_by(self.payment_rows([page]), length)
            )
            for time, (rows, ties) in parts.items():
                start = time // length * length
                rows_so_far, ties_so_far = totals.get(start, (0, 0))
                totals[start] = rows_so_far + rows, ties_so_far + ties
        return totals

    def pages_between(self, first: int, last: int) -> list[Page]:
        return [page for page in self.contents.pages if page.first <= last and page.last >= first]

    def payment_rows(self, pages: Iterable[Page]) -> pl.LazyFrame:
        """The payments as they are stored. They are the rows that stand, or are made of those."""
        schema = row_schema(self.contents.reading["attributes"])
        return self._scan([page.payments_file for page in pages], schema)

    def pairs(self, pages: Iterable[Page] | None = None) -> pl.LazyFrame:
        """The bookings on these pages that are the second side of a payment."""
        pages = self.contents.pages if pages is None else pages
        digests = (page.joined.pairs for page in pages if page.joined)
        return self._scan([digest and side_file(digest) for digest in digests], PAIRS)

    def standing(self, pages: Iterable[Page] | None = None) -> pl.LazyFrame:
        """The rows as they are stored. Their accounts are as written, and may be aliases."""
        pages = self.contents.pages if pages is None else pages
        return self._scan([page.standing_file for page in pages], self._schema)

    def aside(self, pages: Iterable[Page] | None = None) -> pl.LazyFrame:
        pages = self.contents.pages if pages is None else pages
        return self._scan([page.aside_file for page in pages], pl.Schema(self._schema | STATE))

    def every_row(self, pages: list[Page]) -> pl.LazyFrame:
        return pl.concat([with_state(self.standing(pages), stands=True), self.aside(pages)])

    def unreadable(self) -> pl.DataFrame:
        return self.side_table(self.contents.unreadable, UNREADABLE)

    def side_table(self, digest: str | None, schema: pl.Schema) -> pl.DataFrame:
        return self._scan([digest and side_file(digest)], schema).collect()

    @property
    def _schema(self) -> pl.Schema:
        return row_schema(self.contents.reading["attributes"], self.contents.has_bookings)

    def _scan(self, names: list[str | None], schema: pl.Schema) -> pl.LazyFrame:
        paths = [self._whole(name) for name in names if name]
        if not paths:
            return schema.to_frame().lazy()
        rows = pl.scan_parquet(paths, glob=False, hive_partitioning=False)
        return (
            rows.with_columns(pl.col("tie").reinterpret(signed=False)) if "tie" in schema else rows
        )

    def _whole(self, name: str) -> Path:
        path = self.folder.path / name
        if name not in self._verified and not (path.is_file() and file_digest(path) == path.stem):
            raise CorruptOutputError(f"{path} is missing or damaged. {REPAIR}")
        self._verified.add(name)
        return path


def sum_by(payments: pl.LazyFrame, length: int) -> dict[int, tuple[int, int]]:
    totals = payments.group_by(pl.col("time") // length * length).agg(
        pl.len(), pl.col("tie").cast(pl.Int128).sum()
    )
    return {start: (rows, ties) for start, rows, ties in totals.sort("time").collect().iter_rows()}
