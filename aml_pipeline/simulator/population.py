"""The simulated bank's accounts, and the form in which their payments are made."""

from dataclasses import dataclass

import numpy as np
import polars as pl

CASH = -1  # the account that stands for the outside world
UNITS_PER_EURO = {"EUR": 1.0, "USD": 1.1, "GBP": 0.85, "SEK": 11.0}
EXCHANGE_RATES = {currency: round(1 / units, 6) for currency, units in UNITS_PER_EURO.items()}
_CURRENCY_SHARES = [0.6, 0.2, 0.1, 0.1]
_FEWEST_PEOPLE = 200
_PEOPLE_PER_BUSINESS = 12
_CONTACTS = 4


@dataclass(frozen=True)
class Population:
    """Accounts are numbered from 0: people first, then businesses."""

    people: int
    businesses: int
    currency: np.ndarray  # for each account, a position in UNITS_PER_EURO
    number: np.ndarray  # what the ledger calls each account; it says nothing about its owner
    contacts: np.ndarray  # [account, _CONTACTS]: the people or the suppliers that it usually pays
    shops: np.ndarray  # [person, _CONTACTS]

    @classmethod
    def draw(cls, people: int, rng: np.random.Generator) -> "Population":
        people = max(people, _FEWEST_PEOPLE)
        businesses = people // _PEOPLE_PER_BUSINESS
        friends = rng.integers(people, size=(people, _CONTACTS))
        suppliers = people + rng.integers(businesses, size=(businesses, _CONTACTS))
        return cls(
            people,
            businesses,
            currency=rng.choice(len(UNITS_PER_EURO), people + businesses, p=_CURRENCY_SHARES),
            number=rng.permutation(people + businesses),
            contacts=np.concatenate([friends, suppliers]),
            shops=people + skewed(rng, businesses, people * _CONTACTS).reshape(people, _CONTACTS),
        )

    @property
    def accounts(self) -> int:
        return self.people + self.businesses

    def some_businesses(self, rng: np.random.Generator, count: int) -> np.ndarray:
        return self.people + skewed(rng, self.businesses, count)


def skewed(rng: np.random.Generator, limit: int, count: int, power: float = 3) -> np.ndarray:
    """Integers below `limit`, the low ones far more often: a few accounts become hubs."""
    return (limit * rng.random(count) ** power).astype(np.int64)


def transfer_channels(rng: np.random.Generator, count: int) -> pl.Series:
    """Launderers and everyone else choose among these alike."""
    return pl.Series(["transfer", "instant", "cheque"]).gather(
        rng.choice(3, count, p=[0.6, 0.3, 0.1])
    )


def flows(
    day: np.ndarray,
    sender: np.ndarray,
    receiver: np.ndarray,
    euros: np.ndarray,
    channel: pl.Series | str,
    typology: pl.Series | None = None,
) -> pl.DataFrame:
    """Payments before they are written. `day` counts from 0, evenly in the bank's activity."""
    frame = pl.DataFrame({"day": day, "sender": sender, "receiver": receiver, "euros": euros})
    return frame.with_columns(channel=pl.lit(channel), typology=pl.lit(typology, pl.String))
