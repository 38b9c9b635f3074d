"""A simulated retail bank, as its own systems hold it. Its scores say nothing about quality."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from aml_pipeline.errors import UserError
from aml_pipeline.simulator.bank import FEWEST_PAYMENTS
from aml_pipeline.simulator.population import EXCHANGE_RATES, UNITS_PER_EURO, Population
from aml_pipeline.simulator.retail.bookings import book
from aml_pipeline.simulator.retail.kyc import draw_kyc
from aml_pipeline.simulator.retail.laundering import customers_laundering
from aml_pipeline.simulator.retail.lawful import lawful_payments
from aml_pipeline.simulator.retail.months import month_start
from aml_pipeline.simulator.retail.owners import by_holder, draw_owners
from aml_pipeline.simulator.retail.parties import Parties
from aml_pipeline.simulator.retail.rules import (
    CLEARED,
    REPORTED,
    investigate,
    raise_alerts,
    true_outcomes,
)

MONTHS = 12
OUTCOMES_FOLDER = "outcomes"
# The file of each of the bank's tables.
FILES = {
    "bookings": "bookings.csv",
    "accounts": "accounts.csv",
    "owners": "owners.csv",
    "kyc": "kyc.csv",
    "rule_alerts": "rule_alerts.csv",
    "outcomes": f"{OUTCOMES_FOLDER}/investigations.csv",
    "truth": "truth.csv",
}
_COLUMNS = {
    "id": "booking",
    "payment": "reference",
    "time": "booked_at",
    "account": "account",
    "counterparty": "counterparty",
    "direction": "direction",
    "amount": "amount",
    "currency": "currency",
}
_ATTRIBUTES = ["channel", "country"]
_MONTHLY_PAYMENTS_PER_PERSON = 6
_FEWEST_MONTHS, _MOST_MONTHS = 3, 120


@dataclass(frozen=True)
class RetailBank:
    """The bank's tables. `truth` has the outcome of every case, and no dataset reads it."""

    months: int
    bookings: pl.DataFrame
    accounts: pl.DataFrame
    owners: pl.DataFrame
    kyc: pl.DataFrame
    rule_alerts: pl.DataFrame
    outcomes: pl.DataFrame
    truth: pl.DataFrame

    @classmethod
    def draw(
        cls, payments: int, seed: int, months: int = MONTHS, laundering_share: float = 0.03
    ) -> "RetailBank":
        """A bank with about `payments` payments. The same arguments give the same tables.

        `laundering_share` is roughly the share of the customers' months that have laundering.
        """
        if payments < FEWEST_PAYMENTS or not _FEWEST_MONTHS <= months <= _MOST_MONTHS or seed < 0:
            raise UserError(
                f"A simulated bank needs at least {FEWEST_PAYMENTS:,} payments, {_FEWEST_MONTHS} "
                f"to {_MOST_MONTHS} months and a seed of 0 or more, not {payments:,}, {months:,} "
                f"and {seed}."
            )
        rng = np.random.default_rng(seed)
        population = Population.draw(payments // months // _MONTHLY_PAYMENTS_PER_PERSON, rng)
        parties = Parties.draw(population, rng)
        accounts = parties.draw_accounts(rng)
        lawful = lawful_payments(parties, payments, months, rng)
        laundering = customers_laundering(parties, laundering_share, months, rng)
        bookings = book(pl.concat([lawful, laundering]), parties, accounts, months, rng)
        owners = draw_owners(parties, accounts, months, rng)
        kyc = draw_kyc(parties, lawful, months, rng)
        held = by_holder(bookings, owners)
        alerts, truth = raise_alerts(held, kyc), true_outcomes(held)
        currency = pl.col("currency").replace_strict(dict(enumerate(UNITS_PER_EURO)))
        return cls(
            months,
            bookings.select(*_COLUMNS.values(), *_ATTRIBUTES),
            accounts.filter("is_ours").select("account", "iban", currency).sort("account"),
            owners,
            kyc,
            alerts,
            investigate(alerts, truth, months, rng),
            truth,
        )

    def write_table(self, table: str, path: Path) -> None:
        rows: pl.DataFrame = getattr(self, table)
        rows.write_csv(path, datetime_format="%Y-%m-%dT%H:%M:%S", float_precision=2)

    def write(self, folder: Path) -> None:
        """Write every table, over any file of its name."""
        (folder / OUTCOMES_FOLDER).mkdir(parents=True, exist_ok=True)
        for table, file in FILES.items():
            self.write_table(table, folder / file)

    def entry(self, folder: str) -> dict[str, Any]:
        """The entry in aml.yaml for the bank's files in `folder`. The last third is the test."""
        paths = {table: f"{folder}/{file}" for table, file in FILES.items()}
        case = {"id": "customer", "active_from": "period_from", "active_to": "period_to"}
        return {
            "format": "bookings",
            "path": paths["bookings"],
            "unit": "customer",
            "review_period": "month",
            "columns": dict(_COLUMNS),
            "attributes": list(_ATTRIBUTES),
            "accounts": {"path": paths["accounts"], "id": "account", "aliases": ["iban"]},
            "owners": {
                "path": paths["owners"],
                "account": "account",
                "customer": "customer",
                "valid_from": "held_from",
                "valid_to": "held_to",
            },
            "customers": {
                "path": paths["kyc"],
                "id": "customer",
                "valid_from": "valid_from",
                "attributes": ["segment", "risk_rating", "monthly_turnover"],
            },
            "rules": {"path": paths["rule_alerts"], **case, "scenario": "scenario"},
            "labels": {
                "path": f"{folder}/{OUTCOMES_FOLDER}",
                **case,
                "label": "outcome",
                "known_at": "closed_on",
            },
            "illicit_values": [REPORTED],
            "licit_values": [CLEARED],
            # A dotted name can stand beside a section of that name which is added to the entry.
            "split.test_from": month_start(self.months - self.months // 3),
            "features.exchange_rates": dict(EXCHANGE_RATES),
        }
