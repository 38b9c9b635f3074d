"""Payments in their one canonical order, with accounts as numbers."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

EXTERNAL = -1


@dataclass(frozen=True)
class Ledger:
    """The `payments` table sorted by time, tie and id, so that row order never matters.

    `sender_code` and `receiver_code` number the accounts from 0, or are EXTERNAL. The numbers
    mean nothing: no result may depend on them.
    """

    payments: pl.DataFrame

    @classmethod
    def from_payments(cls, payments: pl.DataFrame, external_accounts: Sequence[str]) -> "Ledger":
        payments = payments.drop("file", "line", strict=False)
        accounts = pl.concat([payments["sender"], payments["receiver"]]).unique().sort()
        known = pl.Enum(accounts.filter(~accounts.is_in(list(external_accounts))))
        codes = pl.col("sender", "receiver").cast(known, strict=False).to_physical()
        # Coding before sorting reads the names in memory order, which is a third faster.
        coded = payments.with_columns(codes.cast(pl.Int32).fill_null(EXTERNAL).name.suffix("_code"))
        return cls(coded.sort("time", "tie", "id"))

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
