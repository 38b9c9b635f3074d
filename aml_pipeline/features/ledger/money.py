"""Amounts on one scale, whatever their currency."""

import re

import numpy as np
import polars as pl
from pydantic import BaseModel, ConfigDict

from aml_pipeline.features.table import Feature

UNNAMED = ""  # the currency of a payment that names none
_MOST_UNITS = 2.0**50  # leaves room in int64 for the sum of thousands of absurd amounts
_MONEY_NAME = re.compile(r"(^|_)amount$|_sum(_|$)")


class Money(BaseModel):
    """Converts amounts to the reference currency."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    rates: dict[str, float]  # the worth of one unit of each currency
    unit: float  # sums count in whole units: integer sums are exact in any order and any slice

    @property
    def reference(self) -> str | None:
        """The currency that amounts are converted to, unless no rate is 1."""
        return next((name for name, rate in self.rates.items() if name and rate == 1), None)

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


def is_money(feature: Feature) -> bool:
    """Whether a ledger feature's value is an amount in the reference currency.

    It goes by the name, which every stored model has.
    """
    return feature.family != "attributes" and bool(_MONEY_NAME.search(feature.name))
