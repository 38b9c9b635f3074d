"""One review period's payments, as each account sees them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from aml_pipeline.cases.ledger import EXTERNAL, OWN_MOVE, Ledger
from aml_pipeline.features.ledger.columns import Column
from aml_pipeline.features.ledger.flows import Flows
from aml_pipeline.features.table import Feature


@dataclass(frozen=True)
class Period:
    """The targets of `flows` are the period's payments. `accounts` are the codes of its cases."""

    flows: Flows
    accounts: np.ndarray

    @cached_property
    def account_count(self) -> int:
        return max(self.flows.ledger.account_count, int(self.accounts.max(initial=-1)) + 1)

    def inside(self, values: np.ndarray) -> np.ndarray:
        """Of a value for each row of `flows`, those of the period."""
        return values[self.flows.targets.start : self.flows.targets.stop]

    @cached_property
    def sides(self) -> dict[str, np.ndarray]:
        """The case's party that sent each payment, and the one that received it, or EXTERNAL."""
        return _by_verb(self.dealings)

    @cached_property
    def sides_with_own_moves(self) -> dict[str, np.ndarray]:
        return _by_verb(self.flows.target_ledger.own)

    @cached_property
    def ends(self) -> dict[str, np.ndarray]:
        """Both parties of each payment in the graph, outside counterparties included."""
        return _by_verb(self.flows.target_ledger)

    @cached_property
    def dealings(self) -> Ledger:
        """The own parties' payments. A move between a customer's accounts is no turnover."""
        own = self.flows.target_ledger.own
        if OWN_MOVE not in own.payments.columns:
            return own
        codes = pl.when(~pl.col(OWN_MOVE)).then(pl.col("sender_code", "receiver_code"))
        return Ledger(own.payments.with_columns(codes.otherwise(EXTERNAL)))

    @cached_property
    def pair_rows(self) -> np.ndarray:
        """One of the period's payments for each sender and receiver that it links."""
        ledger = self.flows.target_ledger
        earlier = ledger.time - self.inside(self.flows.pair_gaps[0]).clip(max=self.length + 1)
        return np.flatnonzero(self.inside(self.flows.linking) & (earlier < ledger.time[:1]))

    @property
    def length(self) -> int:
        """From the first payment to the last."""
        time = self.flows.target_ledger.time
        return int(time[-1] - time[0]) if len(time) else 0

    def count(self, owners: np.ndarray) -> np.ndarray:
        """How often each account occurs."""
        return np.bincount(owners[owners >= 0], minlength=self.account_count)

    def aggregate(self, owners: np.ndarray, values: np.ndarray, *how: pl.Expr) -> list[np.ndarray]:
        """Each account's aggregates of its `value`s that are not NaN; NaN where it has none."""
        frame = pl.DataFrame({"owner": owners, "value": values}, nan_to_null=True).drop_nulls()
        named = [expression.alias(str(index)) for index, expression in enumerate(how)]
        groups = frame.filter(pl.col("owner") >= 0).group_by("owner").agg(named)
        results = np.full((len(how), self.account_count), np.nan)
        results[:, groups["owner"].to_numpy()] = groups.drop("owner").cast(pl.Float64).to_numpy().T
        return list(results)

    def total(self, owners: np.ndarray, whole_numbers: np.ndarray) -> np.ndarray:
        """Each account's exact sum."""
        totals = np.zeros(self.account_count + 1, np.int64)  # the last place takes external ones
        np.add.at(totals, owners, whole_numbers.astype(np.int64))
        return totals[:-1]

    def column(self, name: str, family: str, phrase: str, by_account: np.ndarray) -> Column:
        return Column(Feature(name, family, phrase), by_account[self.accounts])


def _by_verb(ledger: Ledger) -> dict[str, np.ndarray]:
    return {"sent": ledger.sender, "received": ledger.receiver}


VALUE = pl.col("value")
