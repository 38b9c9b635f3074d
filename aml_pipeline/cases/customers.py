"""A ledger between customers, made from one between accounts.

`sender` and `receiver` and their codes name the customer who held the account at the payment's
time, or else the account as before. `sender_account` and `receiver_account` keep the accounts.

A payment has a row for each pair of its two accounts' holders, so that all of them are linked.
It must count only once for each customer, so their further rows are marked `sender_is_repeat` or
`receiver_is_repeat`. OWN_MOVE marks the row of a customer who holds both accounts.
"""

import polars as pl

from aml_pipeline.cases.kyc import IS_VALID
from aml_pipeline.cases.ledger import OWN_MOVE, SIDES, Ledger


def between_customers(ledger: Ledger, owners: pl.DataFrame) -> Ledger:
    # Customers are numbered after the accounts, since a customer and an account may share an id.
    code = pl.col("customer").rank("dense").cast(pl.Int32) + (ledger.account_count - 1)
    holdings = owners.select("account", "customer", "valid_from", "valid_to", holder_code=code)
    pairs = pl.select(row=pl.int_range(len(ledger), dtype=pl.UInt32))
    for side in SIDES:
        pairs = pairs.join(_holders(ledger, side, holdings), "row", "left")
    is_move = (pl.col("sender_holder_code") == pl.col("receiver_holder_code")).fill_null(False)
    # An own move comes first, so that it is the row that counts for its customer.
    pairs = pairs.with_columns(is_move.alias(OWN_MOVE)).sort(
        "row", ~pl.col(OWN_MOVE), "sender_holder_code", "receiver_holder_code"
    )
    rows = ledger.payments[pairs["row"]].hstack(pairs)
    rows = rows.with_columns(column for side in SIDES for column in _as_customer(side))
    return Ledger(rows.drop("row", pl.selectors.matches("^(sender|receiver)_holder")).rechunk())


def _holders(ledger: Ledger, side: str, holdings: pl.DataFrame) -> pl.DataFrame:
    """A row for each payment and each customer who held its account on that side."""
    return (
        ledger.payments.lazy()
        .with_row_index("row")
        .filter(f"{side}_is_own")
        .select("row", "time", account=pl.col(side).cast(pl.String))
        .join(holdings.lazy(), "account")
        .filter(IS_VALID)
        .select("row", **{f"{side}_holder": "customer", f"{side}_holder_code": "holder_code"})
        .unique(["row", f"{side}_holder_code"])
        .collect()
    )


def _as_customer(side: str) -> list[pl.Expr]:
    holder, code = pl.col(f"{side}_holder"), pl.col(f"{side}_holder_code")
    return [
        pl.col(side).alias(f"{side}_account"),
        pl.coalesce(holder.cast(pl.Categorical), side).alias(side),
        pl.coalesce(code, f"{side}_code").alias(f"{side}_code"),
        code.is_not_null().alias(f"{side}_is_own"),
        (~pl.struct("row", code).is_first_distinct()).alias(f"{side}_is_repeat"),
    ]
