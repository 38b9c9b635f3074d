"""The customers' lawful life: that of the plain ledger, savings, and what looks like laundering."""

import numpy as np
import polars as pl

from aml_pipeline.simulator.lawful import (
    PAY_PERIOD_DAYS,
    StandingOrders,
    draw_euros,
    everyday_payments,
)
from aml_pipeline.simulator.population import flows
from aml_pipeline.simulator.retail.episodes import Episode, Side
from aml_pipeline.simulator.retail.parties import Parties

_SAVINGS_A_MONTH = 0.5  # for each customer with several accounts
_CASH_TRADE_SHARE = 0.3  # of the businesses and the self-employed

# A trader banks the takings every month, which looks like structuring.
_TAKINGS = Episode(Side((2, 5), cash_share=1), 2200, Side((1, 3)), (0.3, 0.9), days=(14, 27))

# Each of these happens to a customer with this chance in a month.
_EVENTS = {
    # A car or an heirloom is sold for cash.
    Episode(Side((1, 2), cash_share=1), 5500, Side((0, 1)), (0.3, 1), days=(2, 20)): 0.006,
    # Friends pay their parts of a holiday to one of them, who looks like a mule.
    Episode(Side((3, 8)), 450, Side((1, 2), cash_share=0.15), (0.8, 1.1), days=(3, 20)): 0.012,
    # One home is sold and another is bought, which looks like passing money through.
    Episode(Side((1, 2)), 22_000, Side((1, 2)), (0.5, 1.05), days=(2, 25)): 0.008,
    # A loan or a bonus goes to the family abroad.
    Episode(Side((1, 1)), 3000, Side((1, 2), high_risk_share=0.7), (0.3, 1), days=(2, 20)): 0.012,
}


def lawful_payments(
    parties: Parties, payments: int, months: int, rng: np.random.Generator
) -> pl.DataFrame:
    """`payments` ordinary ones among all parties, and the customers' own on top of those."""
    population, days = parties.population, months * PAY_PERIOD_DAYS
    orders = StandingOrders.draw(population, payments, days, rng).between(0, days)
    kinds = [
        orders,
        everyday_payments(population, payments - len(orders), 0, days, rng),
        _savings(parties, months, rng),
        _takings(parties, months, rng),
    ]
    for event, chance in _EVENTS.items():
        count = rng.poisson(chance * len(parties.customers) * months)
        customers, when = rng.choice(parties.customers, count), rng.integers(months, size=count)
        kinds.append(event.play(parties, customers, when, rng))
    return pl.concat(kinds)


def _savings(parties: Parties, months: int, rng: np.random.Generator) -> pl.DataFrame:
    """A payment from a party to itself moves money between two of its accounts."""
    savers = np.flatnonzero(parties.account_count > 1)
    party = np.repeat(savers, rng.poisson(_SAVINGS_A_MONTH * months, len(savers)))
    day = rng.uniform(0, months * PAY_PERIOD_DAYS, len(party))
    return flows(day, party, party, draw_euros(rng, 500, 1.2, len(party)), "transfer")


def _takings(parties: Parties, months: int, rng: np.random.Generator) -> pl.DataFrame:
    traders = np.flatnonzero(parties.is_customer & (parties.segment != "personal"))
    traders = traders[rng.random(len(traders)) < _CASH_TRADE_SHARE]
    every_month = np.tile(np.arange(months), len(traders))
    return _TAKINGS.play(parties, np.repeat(traders, months), every_month, rng)
