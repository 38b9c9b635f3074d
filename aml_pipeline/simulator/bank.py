"""A simulated bank's ledger, for trials and for timing. Its scores say nothing about quality."""

from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from aml_pipeline.errors import UserError
from aml_pipeline.simulator.habits import FIRST_DAY, clock_times, rounded
from aml_pipeline.simulator.laundering import laundering_payments
from aml_pipeline.simulator.lawful import StandingOrders, everyday_payments
from aml_pipeline.simulator.population import CASH, EXCHANGE_RATES, UNITS_PER_EURO, Population

FEWEST_PAYMENTS = 3_000
MOST_DAYS = 3_650
FILE = "payments.csv"
_CASH_NAME = "CASH"
_COLUMNS = {
    "id": "payment_id",
    "time": "time",
    "sender": "sender",
    "receiver": "receiver",
    "amount": "amount",
    "currency": "currency",
    "label": "is_laundering",
    "typology": "typology",
}
_HEADER = [*_COLUMNS.values(), "channel"]
_PAYMENTS_AT_ONCE = 250_000
_PAYMENTS_PER_PERSON = 50
_LAUNDERING_SHARE = 0.004
_FEWEST_LAUNDERING = 450  # so that each fifth of a small bank's time has enough to learn from


def simulate_bank(folder: Path, payments: int, seed: int, days: int = 60) -> dict[str, Any]:
    """Write payments.csv, and return its entry for aml.yaml, with a path relative to `folder`."""
    path = folder / FILE
    if path.exists():
        with path.open("rb") as file:
            if file.readline().rstrip() != ",".join(_HEADER).encode():
                raise UserError(f"{path} is not a simulated bank. Move it, or use another folder.")
    folder.mkdir(parents=True, exist_ok=True)
    write_payments(path, payments, seed, days)
    return bank_entry(FILE)


def write_payments(path: Path, payments: int, seed: int, days: int = 60) -> None:
    """Write exactly `payments` rows. The same arguments give the same file."""
    if payments < FEWEST_PAYMENTS or not 1 <= days <= MOST_DAYS or seed < 0:
        raise UserError(
            f"A simulated bank needs at least {FEWEST_PAYMENTS:,} payments, 1 to {MOST_DAYS:,} "
            f"days and a seed of 0 or more, not {payments:,}, {days:,} and {seed}."
        )
    with path.open("wb") as file:
        for number, rows in enumerate(_ledger(payments, days, np.random.default_rng(seed))):
            rows.write_csv(
                file,
                include_header=number == 0,
                datetime_format="%Y-%m-%dT%H:%M:%S",
                float_precision=2,
            )


def bank_entry(path: str) -> dict[str, Any]:
    """The entry in aml.yaml for a simulated bank at `path`."""
    return {
        "format": "ledger",
        "path": path,
        "columns": dict(_COLUMNS),
        "attributes": ["channel"],
        "external_accounts": [_CASH_NAME],
        # A dotted name can stand beside a `features` section that is added to the entry.
        "features.exchange_rates": dict(EXCHANGE_RATES),
    }


def _ledger(payments: int, days: int, rng: np.random.Generator) -> Iterator[pl.DataFrame]:
    """The rows in order of time, a stretch at a time so that few are in memory."""
    population = Population.draw(payments // _PAYMENTS_PER_PERSON, rng)
    wanted = max(int(_LAUNDERING_SHARE * payments), _FEWEST_LAUNDERING)
    laundering = laundering_payments(population, wanted, days, rng)
    orders = StandingOrders.draw(population, payments, days, rng)
    stretches = list(pairwise(np.linspace(0, days, payments // _PAYMENTS_AT_ONCE + 2)))
    planned = len(laundering) + sum(len(orders.between(*stretch)) for stretch in stretches)
    everyday = rng.multinomial(payments - planned, np.full(len(stretches), 1 / len(stretches)))
    written = 0
    for (start, end), count in zip(stretches, everyday, strict=True):
        kinds = [
            laundering.filter(pl.col("day").is_between(start, end, closed="left")),
            orders.between(start, end),
            everyday_payments(population, count, start, end, rng),
        ]
        flows = pl.concat(kinds).sort("day", maintain_order=True)
        yield _as_rows(flows, population, days, first_id=written + 1)
        written += len(flows)


def _as_rows(flows: pl.DataFrame, population: Population, days: int, first_id: int) -> pl.DataFrame:
    """Lawful or not, every payment gets its time, currency and rounding in the same way."""
    sender, receiver = flows["sender"].to_numpy(), flows["receiver"].to_numpy()
    currency = population.currency[np.where(sender == CASH, receiver, sender)]
    rates = np.array(list(UNITS_PER_EURO.values()))
    return flows.with_columns(
        payment_id=pl.format(
            "P{}", (pl.int_range(pl.len()) + first_id).cast(pl.String).str.zfill(9)
        ),
        time=clock_times(flows["day"].to_numpy(), FIRST_DAY, days),
        sender=_account_names(sender, population),
        receiver=_account_names(receiver, population),
        amount=rounded(flows["euros"].to_numpy() * rates[currency]),
        currency=pl.Series(list(UNITS_PER_EURO)).gather(currency),
        is_laundering=pl.col("typology").is_not_null().cast(pl.Int8),
    ).select(_HEADER)


def _account_names(accounts: np.ndarray, population: Population) -> pl.Series:
    names = "A" + pl.Series(population.number[accounts]).cast(pl.String).str.zfill(7)
    return names.set(pl.Series(accounts == CASH), _CASH_NAME)
