"""Payments in their one canonical order, with accounts as numbers."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from aml_pipeline.cases.order import in_order
from aml_pipeline.sources.tables import compact

EXTERNAL = -1


@dataclass(frozen=True)
class Ledger:
    """The `payments` table sorted by time, tie and id, so that row order never matters.

    `sender_code` and `receiver_code` number the accounts from 0, or are EXTERNAL. The numbers
    mean nothing: no result may depend on them. Text other than `id` is Categorical.
    """

    payments: pl.DataFrame

    @classmethod
    def from_payments(cls, payments: pl.DataFrame, external_accounts: Sequence[str]) -> "Ledger":
        ordered = in_order(compact(payments.lazy()).collect())
        return cls(ordered.hstack(_account_codes(ordered, external_accounts)))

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

    @cached_property
    def account_count(self) -> int:
        return int(max(self.sender.max(initial=EXTERNAL), self.receiver.max(initial=EXTERNAL))) + 1


def _account_codes(payments: pl.DataFrame, external_accounts: Sequence[str]) -> list[pl.Series]:
    sides = [payments[side].cast(pl.Categorical) for side in ("sender", "receiver")]
    accounts = pl.concat(side.unique() for side in sides).unique()
    accounts = accounts.gather(accounts.cast(pl.String).arg_sort())
    numbers = accounts.to_physical().to_numpy()
    internal = numbers[~accounts.cast(pl.String).is_in(list(external_accounts)).to_numpy()]
    codes = np.full(numbers.max(initial=0) + 1, EXTERNAL, np.int32)
    codes[internal] = np.arange(len(internal))
    return [pl.Series(f"{side.name}_code", codes[side.to_physical().to_numpy()]) for side in sides]
