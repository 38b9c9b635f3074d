"""Counts what a period's payments are made of: each channel or currency, and new accounts."""

from collections.abc import Iterator, Sequence

import numpy as np

from aml_pipeline.cases.ledger import EXTERNAL, Ledger
from aml_pipeline.features.ledger.own_fields import flags
from aml_pipeline.features.ledger.plan import FeaturePlan
from aml_pipeline.settings.clock import FOREVER

# By the words that complete "12% of the …": how many there are, and among how many.
Shares = dict[str, tuple[int, int]]

NEW_ACCOUNTS = "active accounts are new accounts"
_MOST_PAYMENTS = 20_000


def count_shares(
    ledger: Ledger, plan: FeaturePlan, spans: Sequence[tuple[int, int]], silence: int | None
) -> Iterator[Shares]:
    """For each of the inclusive `spans`, which ascend. Only new accounts need history."""
    last_seen, read = np.full(ledger.account_count, -FOREVER), 0
    own = ledger.own  # outside counterparties come and go all the time
    for start, end in spans:
        first, stop = np.searchsorted(ledger.time, [start, end + 1])
        every = max(-(-(stop - first) // _MOST_PAYMENTS), 1)
        shares = dict(_kinds(Ledger(ledger.payments[first:stop].gather_every(every)), plan))
        for side in (own.sender, own.receiver):
            accounts, times = side[read:first], ledger.time[read:first]
            np.maximum.at(last_seen, accounts[accounts != EXTERNAL], times[accounts != EXTERNAL])
        read = first
        if silence:
            parties = np.concatenate([own.sender[first:stop], own.receiver[first:stop]])
            active = np.flatnonzero(np.bincount(parties[parties != EXTERNAL]))
            shares[NEW_ACCOUNTS] = int(np.sum(last_seen[active] < start - silence)), len(active)
        yield shares


def _kinds(ledger: Ledger, plan: FeaturePlan) -> Iterator[tuple[str, tuple[int, int]]]:
    for flag, values in flags(ledger, plan):
        if flag.family != "amount":  # amounts just under a limit come in bursts, with laundering
            counts = int(np.sum(values == 1)), int(np.sum(values >= 0))
            yield f"payments are {flag.phrase.format()}", counts
