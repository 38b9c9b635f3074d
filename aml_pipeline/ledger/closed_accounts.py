"""Remembers the aliases of accounts that have left the table `accounts` but still have bookings.

Many exports list only open accounts. Without its aliases, each internal payment of a closed account
would fall apart into two.
"""

import polars as pl

from aml_pipeline.ledger.version import LedgerVersion
from aml_pipeline.sources.aliases import plain_name
from aml_pipeline.sources.bookings import ACCOUNT

_NAMES = pl.Schema({"id": pl.String(), "name": pl.String()})


def booked_accounts(ledger: LedgerVersion) -> pl.DataFrame | None:
    """The table `accounts`, with the closed ones."""
    listed = ledger.own_accounts()
    closed = ledger.side_table(ledger.contents.closed_accounts, _NAMES)
    return None if listed is None else pl.concat([listed, closed])


def note_closed_accounts(before: LedgerVersion, draft: LedgerVersion) -> None:
    """An account is dropped for good once its last booking is forgotten or has expired."""
    old, new = before.contents, draft.contents
    has_expired = old.span and new.span and old.span[0] != new.span[0]
    if old.parties == new.parties and old.edits == new.edits and not has_expired:
        return
    known, listed = booked_accounts(before), draft.own_accounts()
    new.closed_accounts = None
    if known is None or listed is None:
        return
    closed = known.join(listed, on="id", how="anti").join(listed, on="name", how="anti")
    if closed.is_empty():
        return
    names = draft.standing().select(plain_name(ACCOUNT).alias("name"))
    booked = closed.lazy().join(names, on="name", how="semi").collect(engine="streaming")
    kept = closed.join(booked, on="id", how="semi").sort("id", "name")
    new.closed_accounts = draft.folder.write_side_table(kept)
