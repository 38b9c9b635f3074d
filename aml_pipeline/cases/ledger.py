"""Payments in their one canonical order, with accounts as numbers."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from aml_pipeline.cases.order import in_order
from aml_pipeline.sources.tables import compact

EXTERNAL = -1
SIDES = ("sender", "receiver")
OWN_MOVE = "is_own_move"


@dataclass(frozen=True)
class Ledger:
    """The `payments` table sorted by time, tie and id, so that row order never matters.

    `sender_code` and `receiver_code` number the accounts from 0, or are EXTERNAL. The numbers
    mean nothing: no result may depend on them. Text other than `id` is Categorical.

    Where the bank's own accounts are known, `sender_is_own` and `receiver_is_own` mark them.
    `cases.customers` describes the further columns of a ledger between customers.
    """

    payments: pl.DataFrame

    @classmethod
    def from_payments(
        cls,
        payments: pl.DataFrame,
        external_accounts: Sequence[str],
        own_accounts: pl.Series | None = None,
    ) -> "Ledger":
        ordered = in_order(compact(payments.lazy()).collect())
        ordered = ordered.hstack(_account_codes(ordered, external_accounts))
        if own_accounts is not None:
            ordered = ordered.with_columns(_is_own(side, own_accounts) for side in SIDES)
        return cls(ordered)

    def __len__(self) -> int:
        return len(self.payments)

    @cached_property
    def time(self) -> np.ndarray:
        return self.payments["time"].to_numpy()

    @cached_property
    def sender(self) -> np.ndarray:
        return self.payments["sender_code"].to_numpy()

    @cached_property
    def receiver(self) -> np.ndarray:
        return self.payments["receiver_code"].to_numpy()

    @property
    def knows_own_accounts(self) -> bool:
        return "sender_is_own" in self.payments.columns

    @cached_property
    def own(self) -> "Ledger":
        """The same rows, in which every party that a row does not count for is EXTERNAL.

        A row counts for neither an outside counterparty nor a customer for whom it is a repeat.
        """
        if not self.knows_own_accounts:
            return self
        codes = []
        for side in SIDES:
            counts = pl.col(f"{side}_is_own")
            if f"{side}_is_repeat" in self.payments.columns:
                counts &= ~pl.col(f"{side}_is_repeat")
            codes.append(pl.when(counts).then(f"{side}_code").otherwise(EXTERNAL))
        return Ledger(self.payments.with_columns(codes))

    @cached_property
    def account_count(self) -> int:
        return int(max(self.sender.max(initial=EXTERNAL), self.receiver.max(initial=EXTERNAL))) + 1


def _is_own(side: str, own_accounts: pl.Series) -> pl.Expr:
    is_listed = pl.col(side).cast(pl.String).is_in(own_accounts.implode())
    return (is_listed & (pl.col(f"{side}_code") != EXTERNAL)).alias(f"{side}_is_own")


def _account_codes(payments: pl.DataFrame, external_accounts: Sequence[str]) -> list[pl.Series]:
    sides = [payments[side].cast(pl.Categorical) for side in SIDES]
    accounts = pl.concat(side.unique() for side in sides).unique()
    accounts = accounts.gather(accounts.cast(pl.String).arg_sort())
    numbers = accounts.to_physical().to_numpy()
    internal = numbers[~accounts.cast(pl.String).is_in(list(external_accounts)).to_numpy()]
    codes = np.full(numbers.max(initial=0) + 1, EXTERNAL, np.int32)
    codes[internal] = np.arange(len(internal))
    return [pl.Series(f"{side.name}_code", codes[side.to_physical().to_numpy()]) for side in sides]
