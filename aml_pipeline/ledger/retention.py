"""Which rows are too old to keep, and which belong to someone who was forgotten."""

import time
from collections.abc import Mapping

import numpy as np
import polars as pl

from aml_pipeline.ledger.claims import thin_below
from aml_pipeline.ledger.index import hashes
from aml_pipeline.ledger.rows import RULE
from aml_pipeline.settings.clock import DAY, FOREVER, SECOND
from aml_pipeline.sources.aliases import plain_names


def kept_from(rows_by_day: Mapping[int, int], retention: int | None, is_dated: bool) -> int:
    """The first time that is kept. A few mistyped dates must not hurry the end of older rows."""
    if not rows_by_day or retention is None:
        return -FOREVER
    thin = thin_below(list(rows_by_day.values()))
    latest = max(day for day, rows in rows_by_day.items() if rows >= thin)
    now = min(latest, int(time.time()) * SECOND) if is_dated else latest
    return (now - retention) // DAY * DAY


def is_expired(first_kept: int) -> pl.Expr:
    """A stray date says nothing of a payment's age."""
    return (pl.col("time") < first_kept) & pl.col(RULE).ne_missing("plausible_dates")


def account_keys(accounts: pl.Series) -> np.ndarray:
    """The note that an account was forgotten must not itself name the account."""
    return hashes(accounts.str.to_lowercase())


def is_forgotten(accounts: pl.Series, until: dict[int, int]) -> pl.Expr:
    """Later payments are kept, or forgetting someone would hide what they go on to do."""
    if not until:
        return pl.col("time").is_null()
    keys = account_keys(accounts)
    keys = np.where(np.isin(keys, list(until)), keys, account_keys(plain_names(accounts)))
    is_named = np.isin(keys, list(until))
    ends = dict(zip(accounts.filter(is_named), map(until.get, keys[is_named]), strict=True))
    return pl.any_horizontal(
        pl.col("time") <= pl.col(side).replace_strict(ends, default=-FOREVER, return_dtype=pl.Int64)
        for side in ("sender", "receiver")
    )
