"""What makes a readable row implausible against the ledger: its date, currency or spelling."""

from collections.abc import Collection

import numpy as np
import polars as pl

from aml_pipeline.ledger.contents import Contents, Span
from aml_pipeline.ledger.index import Index, hashes
from aml_pipeline.ledger.rows import hold
from aml_pipeline.settings.clock import DAY, FOREVER, Clock
from aml_pipeline.sources.aliases import is_iban, is_own
from aml_pipeline.sources.attributes import stray_words
from aml_pipeline.sources.bookings import ACCOUNT
from aml_pipeline.validation.findings import quoted
from aml_pipeline.validation.ledger import PLAUSIBLE_YEARS
from aml_pipeline.validation.rows import unreadable

_SMALL_SHARE = 0.1  # of the largest stretch, below which a new ledger's outlying stretch is stray


def plausible_spans(days: pl.DataFrame, ledger: Contents, max_gap: int) -> list[Span]:
    """The stretches of the ledger, each with all that no long gap parts from it, in order.

    `days` has the `first` time, the `last` time and the count of `rows` of each day's new rows.
    """
    days = days.select("first", "last", pl.col("rows").cast(pl.Int64), is_ledger=False)
    if span := ledger.span:
        starts = (day for page in ledger.pages for day in page.days)
        known = [(max(day, span[0]), min(day + DAY - 1, span[1]), 0, True) for day in starts]
        days = pl.concat([days, pl.DataFrame(known, days.schema, orient="row")])
    gap = pl.col("first") - pl.col("last").cum_max().shift()
    stretches = (
        days.sort("first")
        .group_by((gap > max_gap).fill_null(False).cum_sum().alias("stretch"), maintain_order=True)
        .agg(pl.min("first"), pl.max("last"), pl.sum("rows"), pl.any("is_ledger"))
    )
    if span or stretches.is_empty():
        return stretches.filter("is_ledger").select("first", "last").rows()
    # With no ledger to go by, a large stretch counts unless it is a placeholder, as 1900 is.
    largest = stretches.sort("rows", "first").row(-1, named=True)
    distance = pl.max_horizontal(
        largest["first"] - pl.col("last"), pl.col("first") - largest["last"]
    )
    is_large = pl.col("rows") >= _SMALL_SHARE * largest["rows"]
    large = stretches.filter(is_large, distance < PLAUSIBLE_YEARS * 365 * DAY)
    return large.select(pl.min("first"), pl.max("last")).rows()


def is_within(times: pl.Expr, spans: list[Span]) -> pl.Expr:
    return pl.any_horizontal(times.is_null(), *(times.is_between(*span) for span in spans))


def hold_stray_dates(rows: pl.DataFrame, spans: list[Span], clock: Clock) -> pl.DataFrame:
    is_stray = ~is_within(pl.col("time"), spans)
    strays = rows.filter(is_stray)["time"].unique()
    if strays.is_empty():
        return rows
    written = pl.col("time").replace_strict(strays, list(map(clock.write, strays)), default=None)
    others = f"{clock.write(spans[0][0])} to {clock.write(spans[-1][1])}"
    why = pl.format(f"the time {{}} lies far from the other payments, of {others}", written)
    return hold(rows, "plausible_dates", is_stray, why)


def respelt_accounts(accounts: pl.Series, index: Index, has_accounts: bool) -> pl.Series:
    """Those that the ledger knows only in another case, or with other leading zeros.

    A ledger that `has_accounts` reads an IBAN alike in any case.
    """
    places, known = index.find(_bare_keys(accounts))
    is_respelt = np.zeros(len(accounts), bool)
    is_respelt[places] = True
    is_respelt[places[known == hashes(accounts)[places]]] = False
    respelt = accounts.filter(is_respelt)
    return respelt.filter(~is_iban(respelt)) if has_accounts else respelt


def note_accounts(accounts: pl.Series, index: Index) -> list[str]:
    """Makes these spellings known. Returns the index's files."""
    index.add(_bare_keys(accounts), hashes(accounts))
    index.finish()
    return index.runs


def _bare_keys(accounts: pl.Series) -> np.ndarray:
    """A spreadsheet drops the zeros before a number, in any part of an id."""
    bare = accounts.str.to_lowercase().str.replace_all(r"(^|/)0+(\d+)\b", "${1}${2}")
    return hashes(bare)


def hold_respelt(rows: pl.DataFrame, accounts: pl.Series) -> pl.DataFrame:
    for side in ("sender", "receiver") if len(accounts) else ():
        why = pl.format(
            "earlier payments have the account {} in another case, or with other zeros",
            quoted(side),
        )
        rows = hold(rows, "same_accounts", pl.col(side).is_in(accounts.implode()), why)
    return rows


def hold_strangers(
    bookings: pl.DataFrame, accounts: pl.DataFrame, is_excused: pl.Series
) -> pl.DataFrame:
    """Holds the bookings on an account that is not listed as the bank's."""
    rows = bookings.with_columns(ACCOUNT)
    why = pl.format("the account {} is not in `accounts`", quoted("account"))
    is_strange = ~is_own(rows["account"], accounts) & ~is_excused
    return hold(rows, "known_accounts", is_strange, why).drop("account")


def lacks_rate(rated: Collection[str] | None) -> pl.Expr:
    """A payment has a worth if either of its sides is in a currency that has a rate."""
    if rated is None:
        return pl.col("currency").is_null() & False
    has_other_side = (
        pl.col("currency_received").is_in(rated) & pl.col("amount_received").is_finite()
    )
    return ~pl.col("currency").is_in(rated).fill_null(True) & ~has_other_side.fill_null(False)


def hold_unusable(
    rows: pl.DataFrame,
    numeric: Collection[str],
    rated: Collection[str] | None,
    rated_from: int = -FOREVER,
) -> pl.DataFrame:
    """Holds the rows that a model could not read. A change in the settings can release them."""
    strays = stray_words(rows, numeric)
    if len(strays):
        reasons = pl.repeat(None, len(rows), dtype=pl.String, eager=True)
        reasons = reasons.scatter(strays["index"], unreadable(strays)["reason"])
        rows = hold(rows, "readable_rows", reasons.is_not_null(), pl.lit(reasons))
    why = pl.format("the currency {} has no exchange rate", quoted("currency"))
    return hold(rows, "known_currencies", lacks_rate(rated) & (pl.col("time") >= rated_from), why)
