"""A ledger's accounts as cases: one for each review period, or one for the whole file."""

import numpy as np
import polars as pl

from aml_pipeline.cases.ledger import EXTERNAL, Ledger
from aml_pipeline.cases.order import shuffled_order
from aml_pipeline.cases.table import Cases
from aml_pipeline.errors import UserError
from aml_pipeline.settings.cases import CaseSettings
from aml_pipeline.settings.clock import Clock
from aml_pipeline.tensors.csr import Csr


def account_cases(
    ledger: Ledger, settings: CaseSettings, review_period: int | None, clock: Clock
) -> Cases:
    """A case for each internal account with a payment in a period, linked to its counterparties.

    Periods are counted from the epoch, so they do not move with the file. Without a
    `review_period`, the one period runs from the ledger's first payment to its last.
    """
    if review_period is not None and review_period <= 0:
        raise UserError("review_period must be longer than 0. Write it as 7d or 30d, for example.")
    table = _active_accounts(ledger, review_period)
    case_id = pl.col("account")
    if review_period is not None:
        written = {start: clock.write(start) for start in table["start"].unique()}
        case_id += "@" + pl.col("start").replace_strict(written, return_dtype=pl.String)
    table = table.select(case_id.alias("case_id"), "time", "account", "account_code", "start")
    return Cases(table, _flows(party_rows(ledger, table), len(table), settings.max_neighbours))


def party_rows(ledger: Ledger, table: pl.DataFrame) -> np.ndarray:
    """int32 [payments, 2]: the sender's and the receiver's row in the case table, or EXTERNAL."""
    start, code = table["start"].to_numpy(), table["account_code"].to_numpy()
    starts, first_cases = np.unique(start, return_index=True)
    case_bounds = np.append(first_cases, len(table))
    payment_bounds = np.append(np.searchsorted(ledger.time, starts), len(ledger))

    rows = np.full((len(ledger), 2), EXTERNAL, np.int32)
    row_of = np.full(ledger.account_count + 1, EXTERNAL, np.int32)  # EXTERNAL reads the spare end
    for period in range(len(starts)):
        cases = np.arange(*case_bounds[period : period + 2])
        payments = slice(*payment_bounds[period : period + 2])
        row_of[code[cases]] = cases
        rows[payments, 0] = row_of[ledger.sender[payments]]
        rows[payments, 1] = row_of[ledger.receiver[payments]]
    return rows


def _active_accounts(ledger: Ledger, review_period: int | None) -> pl.DataFrame:
    time = pl.col("time")
    if review_period is None:
        start, end = time.min(), time.max()
    else:
        start = time // review_period * review_period
        end = start + review_period - 1
    sides = [
        ledger.payments.select(account=side, account_code=f"{side}_code", start=start, time=end)
        .unique(["account_code", "start"])
        .filter(pl.col("account_code") != EXTERNAL)
        for side in ("sender", "receiver")
    ]
    active = pl.concat(sides).unique(["account_code", "start"]).cast({"account": pl.String})
    accounts = active.select("account", "account_code").unique("account_code")
    shuffled = accounts[shuffled_order(accounts["account"])].with_row_index("place")
    return active.join(shuffled.drop("account"), on="account_code").sort("start", "place")


def _flows(parties: np.ndarray, size: int, max_neighbours: int) -> Csr:
    """Counterparties in either direction. Over the cap, those dealt with last stay."""
    parties = parties[(parties[:, 0] != parties[:, 1]) & (parties != EXTERNAL).all(axis=1)]
    rows, neighbours = parties.ravel(), parties[:, ::-1].ravel()
    # Few accounts have enough payments to reach the cap, and only theirs need ranking.
    busy = (np.bincount(rows, minlength=size) > max_neighbours)[rows]
    kept = (
        pl.DataFrame({"row": rows[busy], "neighbour": neighbours[busy]})
        .unique(keep="last", maintain_order=True)
        .group_by("row")
        .tail(max_neighbours)
    )
    rows = np.concatenate([rows[~busy], kept["row"].to_numpy()])
    neighbours = np.concatenate([neighbours[~busy], kept["neighbour"].to_numpy()])
    return Csr.from_pairs(rows, neighbours, size)
