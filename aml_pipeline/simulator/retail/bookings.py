"""How the bank books payments: a row for each side that is on one of its own accounts."""

import numpy as np
import polars as pl

from aml_pipeline.simulator.habits import rounded
from aml_pipeline.simulator.population import CASH, UNITS_PER_EURO
from aml_pipeline.simulator.retail.months import calendar_times
from aml_pipeline.simulator.retail.parties import Parties

DEBIT, CREDIT = "D", "C"
_MAIN_ACCOUNT_SHARE = 0.8  # at least, of the payments that are not cash
_UNITS = np.array(list(UNITS_PER_EURO.values()))


def book(
    flows: pl.DataFrame,
    parties: Parties,
    accounts: pl.DataFrame,
    months: int,
    rng: np.random.Generator,
) -> pl.DataFrame:
    """The bookings in order of time. They still have their `euros` and their `typology`."""
    flows = flows.sort("day", maintain_order=True)
    payer, payee = _choose_accounts(flows, parties, rng)
    # The payment is made out in the payer's currency, and a deposit in that of its account.
    units = _UNITS[accounts["currency"].to_numpy()[np.where(payer == CASH, payee, payer)]]
    payments = flows.select(
        "channel",
        "typology",
        booked_at=calendar_times(flows["day"].to_numpy(), months),
        euros=rounded(flows["euros"].to_numpy() * units).round(2) / units,
        payer=pl.Series(payer).replace(CASH, None),
        # A card's merchant is paid by its acquirer, so the bank sees nobody on the other side.
        payee=pl.when(pl.col("channel") != "card").then(pl.Series(payee).replace(CASH, None)),
        reference=_numbered("T", pl.lit(pl.Series(rng.permutation(len(flows))))),
    ).filter(pl.col("payer").ne_missing(pl.col("payee")))
    debits = _side(payments, accounts, DEBIT, own="payer", other="payee")
    credits = _side(payments, accounts, CREDIT, own="payee", other="payer")
    return (
        pl.concat([debits, credits.with_columns(booked_at=_cleared_at())])
        .sort("booked_at", maintain_order=True)
        .with_columns(booking=_numbered("B", pl.int_range(pl.len())))
    )


def _choose_accounts(
    flows: pl.DataFrame, parties: Parties, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The paying and the paid account. Cash goes to any of a party's accounts alike."""
    party = flows.select("sender", "receiver").to_numpy().T
    count = parties.account_count[party]
    is_free = (rng.random(party.shape) > _MAIN_ACCOUNT_SHARE) | (party == CASH).any(axis=0)
    place = rng.integers(count) * is_free
    place[1] = np.where(party[0] == party[1], (place[0] + 1) % count[0], place[1])
    payer, payee = np.where(party == CASH, CASH, parties.main_account[party] + place)
    return payer, payee


def _side(
    payments: pl.DataFrame, accounts: pl.DataFrame, direction: str, own: str, other: str
) -> pl.DataFrame:
    payments = payments.filter(accounts["is_ours"].gather(payments[own]))
    currency = accounts["currency"].gather(payments[own])
    return payments.drop(own, other).with_columns(
        account=accounts["account"].gather(payments[own]),
        direction=pl.lit(direction),
        amount=(payments["euros"] * _UNITS[currency]).round(2).clip(lower_bound=0.01),
        currency=pl.Series(list(UNITS_PER_EURO)).gather(currency),
        counterparty=accounts["iban"].gather(payments[other]),
        country=accounts["country"].gather(payments[other]),
    )


def _cleared_at() -> pl.Expr:
    """A cheque is credited a day later, unless the month's books close first."""
    time = pl.col("booked_at")
    next_day = time.dt.offset_by("1d")
    waits = (pl.col("channel") == "cheque") & (next_day.dt.month() == time.dt.month())
    return pl.when(waits).then(next_day).otherwise(time)


def _numbered(prefix: str, numbers: pl.Expr) -> pl.Expr:
    return prefix + (numbers + 1).cast(pl.String).str.zfill(9)
