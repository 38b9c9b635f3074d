"""Laundering schemes in the eight typologies of AMLworld (Altman et al. 2023).

The accounts are ordinary customers who also pay lawfully, so only the flow of money tells.
"""

from collections.abc import Callable, Iterable
from itertools import pairwise, product

import numpy as np
import polars as pl

from aml_pipeline.simulator.population import Population, flows, transfer_channels

_LONGEST_SCHEME_DAYS = 4.0
_MEDIAN_PAYMENT_EUROS = 2200

# The payments of each stage in turn, between members numbered from 0.
Stages = list[list[tuple[int, int]]]


def _layers(*layers: Iterable[int]) -> Stages:
    """Every member of a layer pays every member of the next."""
    return [list(product(senders, receivers)) for senders, receivers in pairwise(layers)]


def _path(members: Iterable[int]) -> Stages:
    return _layers(*([member] for member in members))


def _random_walk(size: int, rng: np.random.Generator) -> Stages:
    """The money wanders among the members, and may visit one twice."""
    visits = np.cumsum(rng.integers(1, size, size + 1)) % size
    return _path(np.unique(visits, return_inverse=True)[1])


TYPOLOGIES: dict[str, Callable[[int, np.random.Generator], Stages]] = {
    "fan-out": lambda n, _: _layers([0], range(1, n + 3)),
    "fan-in": lambda n, _: _layers(range(1, n + 3), [0]),
    "cycle": lambda n, _: _path([*range(n), 0]),
    "bipartite": lambda n, _: _layers([0, 1], range(2, n + 2)),
    "stack": lambda n, _: _layers([0, 1], range(4, 4 + n // 2), [2, 3]),
    "random": _random_walk,
    "scatter-gather": lambda n, _: _layers([0], range(2, n + 2), [1]),
    "gather-scatter": lambda n, _: _layers(range(1, n + 1), [0], range(n + 1, 2 * n + 1)),
}


def laundering_payments(
    population: Population, wanted: int, days: int, rng: np.random.Generator
) -> pl.DataFrame:
    """Whole schemes, with at least `wanted` payments in all, spread evenly over the days."""
    names = list(rng.permutation(list(TYPOLOGIES)))
    schemes: list[tuple[np.ndarray, ...]] = []
    typology: list[str] = []
    while len(typology) < wanted:
        name = str(names[len(schemes) % len(names)])
        stages = TYPOLOGIES[name](int(rng.integers(4, 8)), rng)
        duration = rng.uniform(0.15, 1) * min(_LONGEST_SCHEME_DAYS, days / 15)
        start = len(typology) / wanted * (days - duration)
        progress, *rest = _play(stages, population, rng)
        schemes.append((start + duration * progress, *rest))
        typology += [name] * len(progress)
    day, sender, receiver, euros = (np.concatenate(column) for column in zip(*schemes, strict=True))
    channels = transfer_channels(rng, len(day))
    return flows(day, sender, receiver, euros, channels, pl.Series(typology))


def _play(
    stages: Stages, population: Population, rng: np.random.Generator
) -> tuple[np.ndarray, ...]:
    """Each payment's progress through the scheme (0 to 1), sender, receiver and euros."""
    pairs = np.concatenate(stages)
    stage = np.repeat(np.arange(len(stages)), [len(payments) for payments in stages])
    members = rng.choice(population.accounts, pairs.max() + 1, replace=False)
    progress = (stage + rng.random(len(stage))) / len(stages)
    return progress, members[pairs[:, 0]], members[pairs[:, 1]], _amounts(stages, rng)


def _amounts(stages: Stages, rng: np.random.Generator) -> np.ndarray:
    """After the first stage, each member passes on what it has just received, less a fee."""
    usual = rng.lognormal(np.log(_MEDIAN_PAYMENT_EUROS), 0.7)
    amounts = [usual * rng.uniform(0.7, 1.3, len(stages[0]))]
    for earlier, payments in pairwise(stages):
        received = np.bincount([receiver for _, receiver in earlier], amounts[-1])
        senders = [sender for sender, _ in payments]
        weights = rng.uniform(0.7, 1.3, len(senders))
        shares = weights / np.bincount(senders, weights)[senders]
        amounts.append(received[senders] * shares * rng.uniform(0.93, 0.99))
    return np.concatenate(amounts)
