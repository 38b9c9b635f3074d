"""Keeps the forgotten and the expired out of a ledger's tables of parties.

These functions change the contents of `draft`, a version that is about to be committed.
"""

from collections.abc import Collection, Iterable

import numpy as np
import polars as pl

from aml_pipeline.ledger.closed_accounts import booked_accounts
from aml_pipeline.ledger.index import hashes
from aml_pipeline.ledger.retention import account_keys
from aml_pipeline.ledger.version import LedgerVersion
from aml_pipeline.sources.aliases import account_ids, plain_names
from aml_pipeline.sources.parties import ENDS
from aml_pipeline.validation.party_links import FAULTS

_KEYS = pl.Schema({"key": pl.Int64})


def mentions_any(text: pl.Expr, names: Iterable[str]) -> pl.Expr:
    """Whether one of the names stands in the text as a whole word, in any case."""
    words = "|".join(rf"(?:^|\W){pl.escape_regex(name)}(?:\W|$)" for name in names)
    return text.str.contains(f"(?i){words}")


def listed_names(ledger: LedgerVersion, account: str) -> list[str]:
    """The id and the aliases of the bank's account that has this name, in any case."""
    accounts = booked_accounts(ledger)
    if accounts is None:
        return []
    plain = plain_names(pl.Series([account])).item().lower()
    ids = accounts.filter(pl.col("name").str.to_lowercase() == plain)["id"]
    return accounts.filter(pl.col("id").is_in(ids.implode()))["name"].to_list()


def drop_forgotten(draft: LedgerVersion, until: dict[int, int]) -> None:
    """An account that has payments again stays, or forgetting it would hide what it goes on to do.

    `until` is as `Shelf.forgotten_accounts` gives it.
    """
    accounts = draft.own_accounts() if until else None
    if accounts is None:
        return
    names = accounts["name"]
    if "owners" in draft.contents.parties:  # it may have been read again while `accounts` was not
        names = pl.concat([names, plain_names(draft.party_rows("owners")["account"])])
    ids = account_ids(names.filter(np.isin(account_keys(names), list(until))), accounts).unique()
    _keep_out_customers(draft)
    if ids.is_empty():
        return
    later = draft.payments(first=min(until.values()) + 1)
    sides = pl.concat(later.select(id=side) for side in ("sender", "receiver"))
    active = sides.filter(pl.col("id").is_in(ids.implode())).unique().collect()["id"]
    drop_accounts(draft, set(ids) - set(active))


def drop_accounts(draft: LedgerVersion, names: Collection[str]) -> None:
    """Their rows go, and so do the attributes of those who hold no other account."""
    accounts, tables = draft.own_accounts(), draft.contents.parties
    if accounts is None or not names:
        return
    ids = account_ids(pl.Series(list(names)), accounts).implode()
    words = {*names, *accounts.filter(pl.col("id").is_in(ids))["name"]}
    if "accounts" in tables:
        _keep(draft, "accounts", ~pl.col("id").is_in(ids), may_return=True)
    if "owners" in tables:
        is_kept = ~account_ids(draft.party_rows("owners")["account"], accounts).is_in(ids)
        words |= set(_keep_owners(draft, is_kept, may_return=True))
    is_kept_fault = ~mentions_any(pl.col("reason"), words)
    for table in tables.values():
        faults = draft.side_table(table.faults, FAULTS).filter(is_kept_fault)
        table.faults = draft.folder.write_side_table(faults)
    faults = draft.side_table(draft.contents.link_faults, FAULTS).filter(is_kept_fault)
    draft.contents.link_faults = draft.folder.write_side_table(faults)


def drop_expired(draft: LedgerVersion, first_kept: int) -> None:
    """Rows go once they ended before the first kept payment, and a customer with their last."""
    if "owners" in draft.contents.parties:
        _keep_owners(draft, first_kept <= ENDS, may_return=False)
    if "customers" in draft.contents.parties:
        _keep(draft, "customers", first_kept <= ENDS, may_return=False)


def is_dropped_customer(ledger: LedgerVersion, ids: pl.Series) -> pl.Series:
    """Their verdicts may stay in the user's label files, and are no mistake there."""
    dropped = ledger.side_table(ledger.contents.dropped_customers, _KEYS)["key"]
    return pl.Series(hashes(ids)).is_in(dropped.implode())


def _keep_owners(draft: LedgerVersion, is_kept: pl.Expr | pl.Series, may_return: bool) -> pl.Series:
    """Returns the customers who are left without an account."""
    owners, contents = draft.party_rows("owners"), draft.contents
    gone = owners.join(owners.filter(is_kept), on="customer", how="anti")["customer"].unique()
    _keep(draft, "owners", is_kept, may_return)
    if len(gone):
        known = draft.side_table(contents.dropped_customers, _KEYS)
        keys = pl.concat([known, pl.DataFrame({"key": hashes(gone)})]).unique().sort("key")
        contents.dropped_customers = draft.folder.write_side_table(keys)
    _keep_out_customers(draft)
    return gone


def _keep_out_customers(draft: LedgerVersion) -> None:
    """Those who were dropped have no attributes stored until they hold an account again."""
    if draft.contents.dropped_customers and "customers" in draft.contents.parties:
        ids, holders = draft.party_rows("customers")["id"], draft.party_rows("owners")["customer"]
        is_kept = ~is_dropped_customer(draft, ids) | ids.is_in(holders.implode())
        _keep(draft, "customers", is_kept, may_return=True)


def _keep(draft: LedgerVersion, role: str, is_kept: pl.Expr | pl.Series, may_return: bool) -> None:
    rows, table = draft.party_rows(role), draft.contents.parties[role]
    if len(kept := rows.filter(is_kept)) < len(rows):
        table.rows = draft.folder.write_side_table(kept)
        table.lacks_someone |= may_return
