"""A ledger's accounts or customers as cases: one for each review period, or one for all time."""

import numpy as np
import polars as pl

from aml_pipeline.cases.ledger import EXTERNAL, SIDES, Ledger
from aml_pipeline.cases.order import shuffled_order
from aml_pipeline.cases.table import Cases
from aml_pipeline.settings.cases import CaseSettings
from aml_pipeline.settings.review_periods import ReviewPeriods
from aml_pipeline.tensors.csr import Csr


def account_cases(ledger: Ledger, settings: CaseSettings, periods: ReviewPeriods | None) -> Cases:
    """A case for each own party with a payment in a period, linked to the cases that it dealt with.

    Without `periods`, the one period runs from the ledger's first payment to its last.
    """
    table = _active_accounts(ledger.own, periods)
    case_id = pl.col("account")
    if periods:
        names = {start: periods.name(start) for start in table["start"].unique()}
        case_id += "@" + pl.col("start").replace_strict(names, return_dtype=pl.String)
    table = table.select(case_id.alias("case_id"), "time", "account", "account_code", "start")
    return Cases(table, _flows(_case_rows(ledger, table), len(table), settings.max_neighbours))


def party_rows(ledger: Ledger, table: pl.DataFrame) -> np.ndarray:
    """int32 [payments, 2]: the two cases that each payment counts for, as rows, or EXTERNAL."""
    return _case_rows(ledger.own, table)


def _case_rows(ledger: Ledger, table: pl.DataFrame) -> np.ndarray:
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
        row_of[code[cases]] = EXTERNAL
    return rows


def _active_accounts(ledger: Ledger, periods: ReviewPeriods | None) -> pl.DataFrame:
    spans = pl.DataFrame(
        _spans(ledger.time, periods), {"start": pl.Int64, "time": pl.Int64}, orient="row"
    )
    payments_in_each = np.diff(
        np.searchsorted(ledger.time, spans["start"].to_numpy()), append=len(ledger)
    )
    bounds = spans[np.arange(len(spans), dtype=np.int32).repeat(payments_in_each)]
    sides = [
        ledger.payments.select(account=side, account_code=f"{side}_code")
        .hstack(bounds)
        .unique(["account_code", "start"])
        .filter(pl.col("account_code") != EXTERNAL)
        for side in SIDES
    ]
    active = pl.concat(sides).unique(["account_code", "start"]).cast({"account": pl.String})
    accounts = active.select("account", "account_code").unique("account_code")
    shuffled = accounts[shuffled_order(accounts["account"])].with_row_index("place")
    return active.join(shuffled.drop("account"), on="account_code").sort("start", "place")


def _spans(times: np.ndarray, periods: ReviewPeriods | None) -> list[tuple[int, int]]:
    """The periods that hold any of the ascending `times`."""
    spans, row = [], 0
    while row < len(times):
        spans.append(periods.span(int(times[row])) if periods else (int(times[0]), int(times[-1])))
        row = int(np.searchsorted(times, spans[-1][1], "right"))
    return spans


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
