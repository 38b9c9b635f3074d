"""Stationary banks, and the changes that drift checks must name.

Every bank's payments have `day`, `time`, `sender`, `receiver`, `amount`, `channel` and `label`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from aml_pipeline.simulator.bank import simulate_bank
from benchmarks.inputs import PUBLIC_DATA

_COLUMNS = {name: name for name in ("time", "sender", "receiver", "amount", "label")}
_PAYMENTS_A_DAY = 40_000 / 60
_NEWCOMERS = 0.03  # of the payments


@dataclass(frozen=True)
class Bank:
    payments: pl.DataFrame
    entry: dict[str, Any]
    test_from: int  # a day
    channel: str  # the one that gets lost

    def with_newcomers(self, doubled_from: int) -> pl.DataFrame:
        """Some payments come from accounts that were never seen before, then twice as many."""
        share = pl.when(pl.col("day") < doubled_from).then(_NEWCOMERS).otherwise(2 * _NEWCOMERS)
        is_new = pl.lit(pl.Series(np.random.default_rng(0).random(len(self.payments)))) < share
        name = pl.format("new {}", pl.int_range(pl.len()))
        return self.payments.with_columns(sender=pl.when(is_new).then(name).otherwise("sender"))


def _simulated(folder: Path, seed: int, days: int, test_from: int) -> Bank:
    entry = simulate_bank(folder, round(_PAYMENTS_A_DAY * days), seed, days)
    payments = pl.read_csv(folder / entry["path"], try_parse_dates=True)
    day = (pl.col("time") - pl.col("time").min().dt.truncate("1d")).dt.total_days()
    payments = payments.rename({"is_laundering": "label"}).with_columns(day=day)
    start = payments.filter(day=test_from)["time"].dt.date()[0]
    entry |= {"columns": _COLUMNS | {"currency": "currency"}, "split": {"test_from": start}}
    return Bank(payments, entry, test_from, "cheque")


def plain(folder: Path, seed: int) -> Bank:
    """The ledger of `aml simulate`, with short windows. It is trained on 48 of 150 days."""
    bank = _simulated(folder, seed, days=150, test_from=48)
    bank.entry["features.windows"] = ["1d", "3d", "7d"]
    return bank


def paydays(folder: Path, seed: int) -> Bank:
    """No cheques or transfers at weekends, wages on the 25th, and a look-back that is filling."""
    bank, rng = _simulated(folder, seed, days=150, test_from=48), np.random.default_rng(seed)
    is_closed = (pl.col("time").dt.weekday() > 5) & pl.col("channel").is_in(["cheque", "transfer"])
    payments = bank.payments.filter(~is_closed | (pl.col("label") == 1))
    people = payments.filter(channel="card")["sender"].unique().sort()
    staff = pl.DataFrame(
        {
            "sender": [f"employer {number}" for number in rng.integers(20, size=len(people))],
            "receiver": people,
            "amount": rng.lognormal(np.log(2500), 0.4, len(people)).round(2),
        }
    ).with_columns(channel=pl.lit("transfer"), currency=pl.lit("EUR"), label=0)
    mornings = payments.filter(pl.col("time").dt.day() == 25).group_by("day").agg(pl.min("time"))
    payments = pl.concat([payments, mornings.join(staff, how="cross")], how="diagonal_relaxed")
    return Bank(payments.sort("time", "receiver"), bank.entry, bank.test_from, "instant")


def gentex(folder: Path, seed: int) -> Bank:
    names = {"step": "time", "nameOrig": "sender", "nameDest": "receiver", "isSAR": "label"}
    payments = pl.read_parquet(PUBLIC_DATA / "amlgentex/payments.parquet").rename(names)
    payments = payments.with_columns(
        pl.col("sender", "receiver").cast(str), day="time", channel=pl.col("type").cast(str)
    )
    entry = {
        "format": "ledger",
        "columns": _COLUMNS,
        "attributes": ["channel"],
        "time_unit": "day",
        "external_accounts": ["-1", "-2"],
        "split": {"validation_from": 60, "test_from": 80},
    }
    return Bank(payments, entry, test_from=80, channel="CASH")


def _in_cents(bank: Bank, day: int) -> pl.DataFrame:
    factor = pl.when(pl.col("day") >= day).then(100).otherwise(1)
    return bank.payments.with_columns(pl.col("amount") * factor)


def _without_channel(bank: Bank, day: int) -> pl.DataFrame:
    return bank.payments.filter((pl.col("day") < day) | (pl.col("channel") != bank.channel))


# By the word that a check's message must hold: the bank's payments, changed from a day on.
CHANGES: dict[str, Callable[[Bank, int], pl.DataFrame]] = {
    "amount": _in_cents,
    "channel": _without_channel,
    "new accounts": Bank.with_newcomers,
}
