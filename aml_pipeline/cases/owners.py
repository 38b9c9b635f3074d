"""The account that a case is counted under, in alerts and in the bootstrap."""

import numpy as np
import polars as pl

from aml_pipeline.cases.ledger import EXTERNAL


def owners(cases: pl.DataFrame, weights: np.ndarray) -> np.ndarray:
    """A number for each case's account; a node counts as an account.

    A payment goes to the party that holds more of `weights`, such as the hub of a fan, and else
    to its sender. It is EXTERNAL only if both parties are.
    """
    if "account_code" in cases.columns:
        return cases["account_code"].to_numpy()
    if "sender_code" not in cases.columns:
        return np.arange(len(cases))
    parties = cases.select("sender_code", "receiver_code").to_numpy()
    held = np.bincount(parties.ravel() - EXTERNAL, np.repeat(weights, 2), 1).astype(float)
    held[0] = -1
    sender, receiver = held[parties - EXTERNAL].T
    return np.where(receiver > sender, parties[:, 1], parties[:, 0])
