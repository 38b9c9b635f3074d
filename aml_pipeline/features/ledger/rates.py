"""Where exchange rates come from. None is ever guessed."""

import math
from collections.abc import Mapping

import polars as pl
import yaml

from aml_pipeline.errors import UserError
from aml_pipeline.features.ledger.money import UNNAMED, Money

MONEY_COLUMNS = ("amount", "currency", "amount_received", "currency_received")
_DIGITS_KEPT = 5  # of a typical amount

Conversion = tuple[str, str, float]  # the paid and the received currency, and what one unit buys

_currency = pl.col("currency").cast(pl.String).fill_null(UNNAMED)
_currency_received = pl.col("currency_received").cast(pl.String)


def fit_money(payments: pl.DataFrame, given: Mapping[str, float]) -> Money:
    """Rates are as given, else as the ledger's own conversions imply, else they are asked for."""
    typical = _typical_amounts(payments)
    rates = _follow_conversions(_first_rates(typical, given), _conversions(payments))
    if missing := [currency for currency in typical if currency not in rates]:
        raise UserError(_request_for(missing, _first_rates(typical, given)))
    commonest_worth = next((amount * rates[name] for name, amount in typical.items()), 1.0)
    unit = 10.0 ** (math.floor(math.log10(commonest_worth)) - _DIGITS_KEPT)
    return Money(rates=dict(sorted(rates.items())), unit=unit)


def complete_rates(
    given: Mapping[str, float],
    payments: pl.DataFrame,
    earlier: Mapping[str, float],
    later_payments: pl.DataFrame,
) -> dict[str, float]:
    """The given rates, and more if `payments` need them: an earlier model's, else later ones.

    The result is the same when it is itself passed as `earlier`, so a rerun builds nothing anew.
    """
    typical, conversions = _typical_amounts(payments), _conversions(payments)
    rates = _follow_conversions(_first_rates(typical, given), conversions)
    if typical.keys() <= rates.keys():
        return dict(given)
    rates = with_further_rates(rates, earlier)
    return _follow_conversions(rates, conversions + _conversions(later_payments))


def with_further_rates(
    rates: Mapping[str, float], further: Mapping[str, float]
) -> dict[str, float]:
    """Adds the currencies that only `further` has, if the two have one in common to scale by."""
    shared = next((name for name in rates if name in further), None)
    if shared is None:
        return dict(rates)
    scale = rates[shared] / further[shared]  # the two may be written in different currencies
    return {name: rate * scale for name, rate in further.items()} | dict(rates)


def _first_rates(typical: Mapping[str, float], given: Mapping[str, float]) -> dict[str, float]:
    """Without given rates, the commonest currency is the reference."""
    names_no_currency = list(typical) == [UNNAMED] and UNNAMED not in given
    if given and not names_no_currency:
        return dict(given)
    return {next(iter(typical), UNNAMED): 1.0}


def _request_for(missing: list[str], known: Mapping[str, float]) -> str:
    example = {**known, **dict.fromkeys(missing, "RATE")}
    line = yaml.safe_dump(
        example, default_flow_style=True, sort_keys=False, allow_unicode=True, width=math.inf
    )
    return (
        f"There is no exchange rate for {', '.join(missing)}, in the settings or in the ledger's "
        "own conversions. Put this in the dataset's entry in aml.yaml, with the worth of one unit "
        f"of each currency in place of RATE:\n  features.exchange_rates: {line.strip()}"
    )


def _typical_amounts(payments: pl.DataFrame) -> dict[str, float]:
    """Each currency's median amount, commonest currency first."""
    moving = payments.select("amount", "currency").filter(pl.col("amount") != 0)
    groups = moving.group_by(_currency).agg(pl.len(), pl.col("amount").abs().median())
    ranked = groups.sort("len", "currency", descending=[True, False])
    return dict(ranked.select("currency", "amount").iter_rows())


def _conversions(payments: pl.DataFrame) -> list[Conversion]:
    """The best attested come first."""
    price = pl.col("amount_received") / pl.col("amount")
    groups = (
        payments.select(MONEY_COLUMNS)
        .filter(_currency != _currency_received, price > 0, price.is_finite())
        .group_by(_currency, _currency_received)
        .agg(pl.len(), price=price.median())
        .sort("len", "currency", "currency_received", descending=[True, False, False])
    )
    return groups.drop("len").rows()


def _follow_conversions(
    known: Mapping[str, float], conversions: list[Conversion]
) -> dict[str, float]:
    """Adds a rate for each currency that a chain of conversions links to a known one."""
    rates = dict(known)
    while step := next((c for c in conversions if (c[0] in rates) != (c[1] in rates)), None):
        paid, received, price = step
        if paid in rates:
            rates[received] = rates[paid] / price
        else:
            rates[paid] = rates[received] * price
    return rates
