"""Amounts on one scale, whatever their currency."""

import math
from collections.abc import Mapping

import numpy as np
import polars as pl
from pydantic import BaseModel, ConfigDict

from aml_pipeline.errors import UserError

UNNAMED = ""  # the currency of a payment that names none
_MOST_UNITS = 2.0**50  # leaves room in int64 for the sum of thousands of absurd amounts
_DIGITS_KEPT = 5  # of a typical amount

_currency = pl.col("currency").cast(pl.String).fill_null(UNNAMED)
_currency_received = pl.col("currency_received").cast(pl.String)


class Money(BaseModel):
    """Converts amounts to the reference currency."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    rates: dict[str, float]  # the worth of one unit of each currency
    unit: float  # sums count in whole units: integer sums are exact in any order and any slice

    def worth(self, payments: pl.DataFrame) -> np.ndarray:
        """NaN where neither of a payment's currencies has a rate."""
        worth = self._convert(payments["amount"], payments["currency"], self.rates.get(UNNAMED))
        unknown = np.flatnonzero(np.isnan(worth))
        received = payments.select("amount_received", "currency_received")[unknown]
        worth[unknown] = self._convert(received[:, 0], received[:, 1], None)
        return worth

    def _convert(
        self, amounts: pl.Series, currencies: pl.Series, unnamed: float | None
    ) -> np.ndarray:
        currencies = currencies.cast(pl.Categorical)
        named = currencies.unique().drop_nulls()
        codes = named.to_physical().to_numpy()
        rates = np.full(codes.max(initial=0) + 2, unnamed, float)  # the last is for no currency
        rates[codes] = [self.rates.get(name, np.nan) for name in named]
        places = currencies.to_physical().fill_null(len(rates) - 1).to_numpy()
        return amounts.cast(pl.Float64).to_numpy() * rates[places]

    def to_units(self, worth: np.ndarray) -> np.ndarray:
        """An unknown worth adds nothing to a sum."""
        largest = _MOST_UNITS * self.unit
        return np.rint(np.nan_to_num(worth).clip(-largest, largest) / self.unit).astype(np.int64)


def fit_money(payments: pl.DataFrame, given_rates: Mapping[str, float]) -> Money:
    """Rates as given, else as the ledger's own conversions imply, else by typical amounts."""
    moving = payments.select("amount", "currency", "amount_received", "currency_received").filter(
        pl.col("amount") != 0
    )
    typical = _typical_amounts(moving)
    conversions = _conversions(moving)
    rates = dict(given_rates) or {next(iter(typical), UNNAMED): 1.0}
    _follow_conversions(rates, conversions)
    known_worths = [amount * rates[name] for name, amount in typical.items() if name in rates]
    if typical and not known_worths:
        found = ", ".join(name for name in typical if name) or "none is declared"
        raise UserError(
            f"features.exchange_rates names none of the payments' currencies ({found}). "
            "Spell the currencies as the data does, or remove the setting."
        )
    typical_worth = known_worths[0] if known_worths else 1.0
    for currency, amount in typical.items():
        rates.setdefault(currency, typical_worth / amount)
        _follow_conversions(rates, conversions)
    unit = 10.0 ** (math.floor(math.log10(typical_worth)) - _DIGITS_KEPT)
    return Money(rates=dict(sorted(rates.items())), unit=unit)


def _typical_amounts(payments: pl.DataFrame) -> dict[str, float]:
    """Each currency's median amount, commonest currency first."""
    groups = payments.group_by(_currency).agg(pl.len(), pl.col("amount").abs().median())
    ranked = groups.sort("len", "currency", descending=[True, False])
    return dict(ranked.select("currency", "amount").iter_rows())


def _conversions(payments: pl.DataFrame) -> list[tuple[str, str, float]]:
    """Paid currency, received currency and what one unit buys; the best attested first."""
    price = pl.col("amount_received") / pl.col("amount")
    groups = (
        payments.filter(_currency != _currency_received, price > 0, price.is_finite())
        .group_by(_currency, _currency_received)
        .agg(pl.len(), price=price.median())
        .sort("len", "currency", "currency_received", descending=[True, False, False])
    )
    return groups.drop("len").rows()


def _follow_conversions(rates: dict[str, float], conversions: list[tuple[str, str, float]]) -> None:
    while step := next((c for c in conversions if (c[0] in rates) != (c[1] in rates)), None):
        paid, received, price = step
        if paid in rates:
            rates[received] = rates[paid] / price
        else:
            rates[paid] = rates[received] * price
