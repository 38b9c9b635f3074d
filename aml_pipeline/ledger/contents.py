"""What one version of a ledger holds. It is stored as JSON beside the rows."""

from collections import Counter
from collections.abc import Collection, Iterable
from typing import Any, Literal

from pydantic import BaseModel

from aml_pipeline.settings.clock import FOREVER
from aml_pipeline.sources.conventions import Conventions

Span = tuple[int, int]  # of time, inclusive


class Batch(BaseModel):
    """One version of one file, of a zip's entry or of a query's result."""

    number: int
    path: str  # within the source
    name: str  # what its rows have in the `file` column
    kind: Literal["file", "part", "delta", "increment"]
    origin: str  # the file, folder of parts or Delta table whose later versions may restate it
    export: str  # identical rows of one export are separate payments
    stamp: str  # cheap to learn, and different whenever the digest is
    digest: str
    modified: float
    is_current: bool = True  # whether the source still has this version
    is_overwritten: bool = False  # whether a later version has taken its place
    is_forgotten: bool = False  # so it is not read again until it changes
    is_fetched_again: bool = False  # a query's result with faults, which moved no watermark
    rows: int = 0
    sound_rows: int = 0  # those that are not stray
    span: Span | None = None  # of the sound rows
    spelling: str = ""  # a digest of the settings that it was read with
    label_spelling: dict[str, Any] = {}  # the settings that its label column was read with
    no_labels: str | None = None  # why its label column could not be read
    held_by: str | None = None  # the rule under which the whole batch is held
    held_because: str = ""
    unmet: dict[str, str] = {}  # the user's expectations that it misses, with their messages

    @property
    def is_gone(self) -> bool:
        """A query gives each row once, so its earlier increments still stand for the source."""
        return not self.is_current and self.kind != "increment"


class Joined(BaseModel):
    """What a page's bookings have come to, beside its file of payments."""

    inputs: str  # a digest of all that it follows from
    days: dict[int, tuple[int, int]]  # as the page's own, but of the payments
    pairs: str | None  # this and `faults` name tables beside the pages
    faults: str | None


class Page(BaseModel):
    """The rows from the time `first` until the next page's, in two files named by their digests."""

    first: int
    last: int
    payments: str | None  # the rows that stand, which are the Delta table's
    aside: str | None  # the rows that are held, or that a later batch has replaced
    span: Span | None  # of the rows that stand
    standing: dict[int, int]  # how many rows stand, by batch
    batches: list[int]  # that have any row here
    held: int
    days: dict[
        int, tuple[int, int]
    ]  # by each day's start: how many rows stand, and their ties' sum
    currencies: list[tuple[str | None, str | None]]  # the pairs of paid and received that stand
    overruled: list[tuple[int, int]]  # batches, each with one that has its payments otherwise
    # In a ledger of bookings, the rows that stand are these. `payments` is made of them.
    bookings: str | None = None
    joined: Joined | None = None

    @property
    def payment_days(self) -> dict[int, tuple[int, int]]:
        return self.joined.days if self.joined else self.days

    @property
    def payment_count(self) -> int:
        return sum(count for count, _ in self.payment_days.values())

    @property
    def standing_file(self) -> str | None:
        return side_file(self.bookings) if self.bookings else self.payments_file

    @property
    def payments_file(self) -> str | None:
        return self.payments and f"payments/since={self.first}/{self.payments}.parquet"

    @property
    def aside_file(self) -> str | None:
        return self.aside and side_file(self.aside)


class PartyTable(BaseModel):
    """The stored rows of `accounts`, `owners` or `customers`, and what they were read from."""

    settings: str  # a digest of those that shaped the rows
    stamps: dict[str, str] = {}  # by file; a query has none
    digests: dict[str, str] = {}  # by file
    rows: str | None = None  # this and `faults` name tables beside the pages
    faults: str | None = None
    dated: bool | None = None
    lacks_someone: bool = False  # who was forgotten or has expired, but may make payments again
    # These are the customers' attributes.
    attributes: list[str] = []  # as the settings declare them
    text_attributes: list[str] = []
    for_models: list[str] = []  # no longer declared, but a model in use was trained with them
    stored_attributes: list[str] = []  # those of both kinds that the files have
    is_numeric: dict[str, bool] = {}  # settled by each attribute's first values

    def numeric(self, attributes: Iterable[str], text_attributes: Collection[str]) -> list[str]:
        undeclared = (name for name in attributes if name not in text_attributes)
        return [name for name in undeclared if self.is_numeric.get(name, True)]


class Contents(BaseModel):
    reading: dict[str, Any]  # the settings that make this ledger what it is
    spelling: dict[str, Any] = {}  # the other settings that its files were read with
    conventions: Conventions = Conventions()
    batches: list[Batch] = []  # where two have one payment, the later in this list stands
    next_batch: int = 1
    pages: list[Page] = []
    watermark: str | None = None
    next_watermark: str | None = None  # for when the faults of the latest result are given up
    # The rows were last judged by these.
    numeric_attributes: list[str] = []
    rated_currencies: list[str] | None = None
    rated_from: int = -FOREVER  # earlier rows need no rate
    suite: str | None = None
    pairing_window: int = 0
    # These name tables and indexes beside the pages.
    unreadable: str | None = None
    decisions: str | None = None
    id_index: list[str] = []
    account_index: list[str] = []
    link_faults: str | None = None  # between the tables of parties, and with the payments
    closed_accounts: str | None = None  # that have bookings, but have left `accounts`
    dropped_customers: str | None = None  # the hashes of the forgotten and the expired
    # These describe the bank's accounts, owners and customers.
    parties: dict[str, PartyTable] = {}  # by the name of their setting
    links_judged: str = ""  # a digest of all that `link_faults` was found from
    own_accounts: int = 0
    # These are the digests of files.
    as_written: list[str] = []  # admitted although they depart from the conventions or the suite
    dismissed: list[str] = []  # replaced, expired, or left behind in another ledger
    edits: int = 0  # how often the user has admitted or forgotten something
    retired: dict[str, float] = {}  # the files of earlier versions, and when each fell out of use

    @property
    def span(self) -> Span | None:
        """From the first payment that stands to the last, which is the ledger's "now"."""
        spans = [page.span for page in self.pages if page.span]
        return (spans[0][0], spans[-1][1]) if spans else None

    @property
    def has_ids(self) -> bool:
        """Whether the source names its payments. Otherwise ids are made from their content."""
        return "id" in self.reading["columns"]

    @property
    def has_bookings(self) -> bool:
        return bool(self.reading["format"] == "bookings")

    @property
    def payment_count(self) -> int:
        """Fewer than the rows that stand, where two bookings make one payment."""
        return sum(page.payment_count for page in self.pages)

    def rows_by_day(self) -> Counter[int]:
        days: Counter[int] = Counter()
        for page in self.pages:
            days.update({day: rows for day, (rows, _) in page.days.items()})
        return days

    def standing(self) -> dict[int, int]:
        """How many rows stand, for each batch that has any."""
        counts: dict[int, int] = {}
        for page in self.pages:
            for batch, rows in page.standing.items():
                counts[batch] = counts.get(batch, 0) + rows
        return counts

    def files(self) -> set[str]:
        """All that a reader of this version may open."""
        names = [name for page in self.pages for name in (page.payments_file, page.aside_file)]
        digests = [self.unreadable, self.decisions, self.link_faults, self.dropped_customers]
        digests += [one for table in self.parties.values() for one in (table.rows, table.faults)]
        digests += [self.closed_accounts, *(page.bookings for page in self.pages)]
        joined = (page.joined for page in self.pages if page.joined)
        digests += [digest for one in joined for digest in (one.pairs, one.faults)]
        names += [side_file(digest) for digest in digests if digest]
        return {name for name in [*names, *self.id_index, *self.account_index] if name}


def side_file(digest: str) -> str:
    return f"aside/{digest}.parquet"
