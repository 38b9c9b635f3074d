"""Lawful payments, many of which look like laundering.

Payroll fans out, shops and landlords fan in, wages pass straight through as rent, friends pay in
circles, and now and then someone pays a stranger a large sum.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from aml_pipeline.simulator.population import (
    CASH,
    Population,
    flows,
    skewed,
    transfer_channels,
)

PAY_PERIOD_DAYS = 28
_STANDING_SHARE = 0.2  # at most, of all payments
_TENANT_SHARE = 0.6
_PAYMENTS_AT_USUAL_SHOPS = 0.85

# Sender, receiver, euros and channel, row for row.
Draw = tuple[np.ndarray, np.ndarray, np.ndarray, pl.Series | str]


@dataclass(frozen=True)
class StandingOrders:
    """Wages and rents, each paid once in every pay period."""

    first_payments: pl.DataFrame

    @classmethod
    def draw(
        cls, population: Population, payments: int, days: int, rng: np.random.Generator
    ) -> "StandingOrders":
        periods = -(-days // PAY_PERIOD_DAYS)
        affordable = int(_STANDING_SHARE * payments / periods / (1 + _TENANT_SHARE))
        workers = rng.permutation(population.people)[:affordable]
        employers = population.some_businesses(rng, len(workers))
        payday = rng.uniform(0, PAY_PERIOD_DAYS, population.accounts)[employers]
        wage = draw_euros(rng, 2400, 0.45, len(workers))
        wages = flows(payday, employers, workers, wage, transfer_channels(rng, len(workers)))

        tenants = int(_TENANT_SHARE * len(workers))
        landlords = population.people - 1 - skewed(rng, population.people // 10, tenants)
        rent_day = (payday[:tenants] + rng.uniform(0.1, 3, tenants)) % PAY_PERIOD_DAYS
        rent = wage[:tenants] * rng.uniform(0.25, 0.6, tenants)
        rents = flows(rent_day, workers[:tenants], landlords, rent, transfer_channels(rng, tenants))
        return cls(pl.concat([wages, rents]))

    def between(self, start: float, end: float) -> pl.DataFrame:
        """The payments from day `start` up to, but not including, day `end`."""
        periods = range(int(start // PAY_PERIOD_DAYS), int(end // PAY_PERIOD_DAYS) + 1)
        return pl.concat(
            self.first_payments.with_columns(pl.col("day") + period * PAY_PERIOD_DAYS).filter(
                pl.col("day").is_between(start, end, closed="left")
            )
            for period in periods
        )


def everyday_payments(
    population: Population, count: int, start: float, end: float, rng: np.random.Generator
) -> pl.DataFrame:
    shares = {_purchases: 0.48, _to_friends: 0.2, _invoices: 0.17, _cash: 0.09, _to_strangers: 0.06}
    counts = rng.multinomial(count, list(shares.values()))
    return pl.concat(
        flows(rng.uniform(start, end, size), *kind(population, size, rng))
        for kind, size in zip(shares, counts, strict=True)
    )


def _purchases(population: Population, count: int, rng: np.random.Generator) -> Draw:
    buyers = _some_people(population, count, rng)
    shops = np.where(
        rng.random(count) < _PAYMENTS_AT_USUAL_SHOPS,
        _one_of(population.shops, buyers, rng),
        population.some_businesses(rng, count),
    )
    return buyers, shops, draw_euros(rng, 35, 1.2, count), "card"


def _to_friends(population: Population, count: int, rng: np.random.Generator) -> Draw:
    senders = _some_people(population, count, rng)
    friends = _one_of(population.contacts, senders, rng)
    return senders, friends, draw_euros(rng, 180, 1.5, count), transfer_channels(rng, count)


def _invoices(population: Population, count: int, rng: np.random.Generator) -> Draw:
    buyers = population.some_businesses(rng, count)
    suppliers = _one_of(population.contacts, buyers, rng)
    return buyers, suppliers, draw_euros(rng, 2000, 1.3, count), transfer_channels(rng, count)


def _cash(population: Population, count: int, rng: np.random.Generator) -> Draw:
    holders = _some_people(population, count, rng)
    deposit = rng.random(count) < 0.3
    senders, receivers = np.where(deposit, CASH, holders), np.where(deposit, holders, CASH)
    return senders, receivers, draw_euros(rng, 120, 1.1, count), "cash"


def _to_strangers(population: Population, count: int, rng: np.random.Generator) -> Draw:
    senders, receivers = rng.integers(population.accounts, size=(2, count))
    return senders, receivers, draw_euros(rng, 200, 1.5, count), transfer_channels(rng, count)


def _some_people(population: Population, count: int, rng: np.random.Generator) -> np.ndarray:
    return skewed(rng, population.people, count, power=1.4)


def _one_of(choices: np.ndarray, owners: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return choices[owners, rng.integers(choices.shape[1], size=len(owners))]


def draw_euros(rng: np.random.Generator, median: float, spread: float, count: int) -> np.ndarray:
    return rng.lognormal(np.log(median), spread, count)
