"""Which of the population are the bank's customers, what they are like, and their accounts."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from aml_pipeline.simulator.population import Population

HOME_COUNTRY = "DE"
HIGH_RISK_COUNTRIES = ["XA", "XB"]  # ISO 3166 gives these codes to no country
RISK_RATINGS = ["low", "medium", "high"]
_RISK_SHARES = [0.72, 0.22, 0.06]
_OUTSIDE_COUNTRIES = [HOME_COUNTRY, "FR", "GB", "SE", *HIGH_RISK_COUNTRIES]
_COUNTRY_SHARES_OF_PEOPLE = [0.6, 0.1, 0.08, 0.06, 0.08, 0.08]
_COUNTRY_SHARES_OF_BUSINESSES = [0.76, 0.1, 0.08, 0.06, 0, 0]
_CUSTOMER_SHARE = 0.75
_SELF_EMPLOYED_SHARE = 0.08
_SHARES_WITH_ONE_TO_THREE_ACCOUNTS = [0.55, 0.33, 0.12]
_FOREIGN_CURRENCY_SHARE = 0.5  # of the further accounts, at most


@dataclass(frozen=True)
class Parties:
    """Each array has a place for every party, in the order of the population.

    A party's accounts have numbers that follow one another, and its main account is the first.
    """

    population: Population
    is_customer: np.ndarray
    segment: np.ndarray
    risk: np.ndarray  # a position in RISK_RATINGS
    country: np.ndarray
    account_count: np.ndarray

    @classmethod
    def draw(cls, population: Population, rng: np.random.Generator) -> "Parties":
        count = population.accounts
        is_customer = rng.random(count) < _CUSTOMER_SHARE
        segment = np.where(rng.random(count) < _SELF_EMPLOYED_SHARE, "self-employed", "personal")
        segment[population.people :] = "business"
        abroad = np.concatenate(
            [
                rng.choice(_OUTSIDE_COUNTRIES, population.people, p=_COUNTRY_SHARES_OF_PEOPLE),
                rng.choice(
                    _OUTSIDE_COUNTRIES, population.businesses, p=_COUNTRY_SHARES_OF_BUSINESSES
                ),
            ]
        )
        accounts = 1 + rng.choice(3, count, p=_SHARES_WITH_ONE_TO_THREE_ACCOUNTS)
        return cls(
            population,
            is_customer,
            segment,
            risk=draw_risks(rng, count),
            country=np.where(is_customer, HOME_COUNTRY, abroad),
            account_count=np.where(is_customer, accounts, 1),
        )

    @property
    def customers(self) -> np.ndarray:
        return np.flatnonzero(self.is_customer)

    @property
    def main_account(self) -> np.ndarray:
        return np.cumsum(self.account_count) - self.account_count

    def customer_ids(self, parties: np.ndarray) -> pl.Series:
        return "C" + _digits(self.population.number[parties], 6)

    def some_outsiders(
        self, rng: np.random.Generator, count: int, high_risk_share: float = 0
    ) -> np.ndarray:
        """Parties at other banks. At least about `high_risk_share` are in a high-risk country."""
        outsiders = np.flatnonzero(~self.is_customer)
        risky = outsiders[np.isin(self.country[outsiders], HIGH_RISK_COUNTRIES)]
        chosen = rng.choice(outsiders, count)
        if not len(risky):
            return chosen
        return np.where(rng.random(count) < high_risk_share, rng.choice(risky, count), chosen)

    def draw_accounts(self, rng: np.random.Generator) -> pl.DataFrame:
        """A row for each account, here or at another bank, at the position of its number."""
        party = np.repeat(np.arange(len(self.account_count)), self.account_count)
        is_main = np.arange(len(party)) == self.main_account[party]
        may_be_foreign = ~is_main & (rng.random(len(party)) < _FOREIGN_CURRENCY_SHARE)
        number, is_ours = rng.permutation(len(party)) + 1, self.is_customer[party]
        bank = np.where(is_ours, 1, rng.integers(2, 100, len(party)))
        return pl.DataFrame(
            {
                "party": party,
                "is_ours": is_ours,
                "is_main": is_main,
                "account": _digits(number, 8),
                "iban": _ibans(self.country[party], bank * 10**10 + number),
                "country": self.country[party],
                "currency": np.where(may_be_foreign, self.population.currency[party], 0),
            }
        )


def draw_risks(rng: np.random.Generator, count: int) -> np.ndarray:
    return rng.choice(len(RISK_RATINGS), count, p=_RISK_SHARES)


def _ibans(country: np.ndarray, number: np.ndarray) -> pl.Series:
    """The check digits are right (ISO 13616), and every country gets the German length."""
    letters = country.astype("U2").view(np.uint32).reshape(-1, 2).astype(np.int64) - ord("A") + 10
    check = 98 - (number % 97 * 10**6 + letters @ [10**4, 10**2]) % 97
    return pl.Series(country) + _digits(check, 2) + _digits(number, 18)


def _digits(numbers: np.ndarray, width: int) -> pl.Series:
    return pl.Series(numbers).cast(pl.String).str.zfill(width)
