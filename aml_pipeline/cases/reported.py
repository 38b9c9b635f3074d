"""Which cases concern only accounts that nobody has reported before."""

import numpy as np
import polars as pl

from aml_pipeline.cases.ledger import EXTERNAL
from aml_pipeline.cases.table import Cases

_PARTY_COLUMNS = ("sender_code", "receiver_code", "account_code")


def never_reported(cases: Cases, illicit_rows: np.ndarray) -> np.ndarray | None:
    """A mask of the cases that share no internal account with any of `illicit_rows`.

    None for a graph with one case for each node, since no node comes back.
    """
    columns = [name for name in _PARTY_COLUMNS if name in cases.table.columns]
    if not columns:
        return None
    parties = cases.table.select(columns)
    reported = pl.Series(np.setdiff1d(parties[illicit_rows].to_numpy(), [EXTERNAL]))
    return (
        parties.select(~pl.any_horizontal(pl.all().is_in(reported.implode())))
        .to_series()
        .to_numpy()
    )
