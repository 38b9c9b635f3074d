"""Makes payments of bookings, once `pairing.py` has found the two sides of each.

The first side makes the payment. A side with the same time completes it, and a later side is
absorbed and changes nothing, so that no feature learns of it too early.
"""

from dataclasses import dataclass
from functools import cached_property

import polars as pl

from aml_pipeline.settings.bookings import NO_COUNTERPARTY
from aml_pipeline.settings.clock import FOREVER
from aml_pipeline.sources.aliases import with_account_ids
from aml_pipeline.sources.bookings import ACCOUNT, BOOKING, COUNTERPARTY
from aml_pipeline.sources.pairing import find_pairs
from aml_pipeline.sources.tables import BATCH

# A row for each second side. `payment` is the id of its first side.
PAIRS = pl.Schema(
    {
        "id": pl.String(),
        "time": pl.Int64(),
        "is_debit": pl.Boolean(),
        "amount": pl.Float64(),
        "currency": pl.String(),
        "payment": pl.String(),
        "payment_time": pl.Int64(),
        "is_joined": pl.Boolean(),  # false where the second side remains a payment of its own
    }
)
FIRST = "_first"  # ends the names of a first side's columns, where it stands beside its second


def knows_aliases(accounts: pl.DataFrame | None) -> bool:
    return accounts is not None and bool((accounts["name"] != accounts["id"]).any())


@dataclass(frozen=True)
class Sides:
    """Bookings whose partners are known. Those before `since` are only there to be found."""

    bookings: pl.DataFrame  # with ids in place of aliases
    accounts: pl.DataFrame | None
    window: int
    since: int
    taken: pl.Series  # which of the bookings had found a partner before `since`

    @classmethod
    def of(
        cls,
        bookings: pl.DataFrame,
        accounts: pl.DataFrame | None,
        window: int,
        since: int = -FOREVER,
        earlier_pairs: pl.DataFrame | None = None,
    ) -> "Sides":
        pairs = PAIRS.to_frame() if earlier_pairs is None else earlier_pairs
        pairs = pairs.filter(pl.col("time") < since)
        taken = bookings["id"].is_in(pl.concat([pairs["id"], pairs["payment"]]).implode())
        named = with_account_ids(bookings.lazy(), accounts).collect()
        return cls(named, accounts, window, since, taken & (bookings["time"] < since))

    @cached_property
    def partners(self) -> pl.DataFrame:
        """Each second side beside its first, with `is_joined`."""
        has_aliases = knows_aliases(self.accounts)
        rows = find_pairs(self.bookings, self.window, has_aliases, self.since, self.taken)
        sides = self.bookings.with_row_index("row").select(
            *("row", "id", "time", "is_debit", ACCOUNT, COUNTERPARTY, "amount", "currency"),
            *("sender", "receiver", "tie", "file", "line"),
            pl.selectors.by_name(BATCH, require_all=False),
        )
        firsts = sides[rows["first"]].select(pl.all().name.suffix(FIRST))
        # An absorbed side would be lost to its account, unless the first side names that account.
        is_joined = _same("time") | (pl.col(f"counterparty{FIRST}") == pl.col("account"))
        both = sides[rows["second"]].hstack(firsts)
        return both.with_columns(is_joined=is_joined).sort("time", "id")

    @property
    def pairs(self) -> pl.DataFrame:
        renamed = {f"id{FIRST}": "payment", f"time{FIRST}": "payment_time"}
        return self.partners.rename(renamed).select(PAIRS.names())

    def payments(self) -> pl.DataFrame:
        """In the order of their first sides, including those before `since`."""
        partners = self.partners
        rows = (
            self.bookings.with_row_index("row")
            .update(_completions(partners), on="row")
            .update(_parted(partners), on="row")
        )
        absorbed = partners.filter("is_joined")["row"].implode()
        return rows.filter(~pl.col("row").is_in(absorbed)).drop("row", *BOOKING)


def _same(column: str) -> pl.Expr:
    return pl.col(column).eq_missing(pl.col(column + FIRST))


def _completions(partners: pl.DataFrame) -> pl.DataFrame:
    """What a credit adds to the debit of the same time. The tie changes only if it adds news."""
    is_known = (
        _same("amount") & _same("currency") & (pl.col(f"counterparty{FIRST}") == pl.col("account"))
    )
    return partners.filter(_same("time"), ~is_known).select(
        row=f"row{FIRST}",
        receiver="account",
        amount_received="amount",
        currency_received="currency",
        tie=pl.col("tie") ^ pl.col(f"tie{FIRST}"),
    )


def _parted(partners: pl.DataFrame) -> pl.DataFrame:
    """A second side that remains a payment must not count for the first side's account again."""
    names_first = pl.col("counterparty") == pl.col(f"account{FIRST}")
    nobody = pl.lit(NO_COUNTERPARTY)
    return partners.filter(~pl.col("is_joined"), names_first).select(
        "row",
        sender=pl.when(~pl.col("is_debit")).then(nobody),
        receiver=pl.when("is_debit").then(nobody),
    )


def with_later_credits(payments: pl.LazyFrame, pairs: pl.LazyFrame) -> pl.LazyFrame:
    """For people and not for features: with what a credit booked after its debit received."""
    is_later = pl.col("time") > pl.col("payment_time")
    credits = pairs.filter("is_joined", is_later, ~pl.col("is_debit")).select(
        id="payment",
        amount_received=pl.when(pl.col("currency").is_not_null()).then("amount"),
        currency_received="currency",
    )
    return payments.update(credits, on="id")
