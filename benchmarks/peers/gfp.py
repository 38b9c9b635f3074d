"""snapml's Graph Feature Preprocessor (GFP), fed from pandas. It uses nothing of ours."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from snapml import GraphFeaturePreprocessor

BATCH = 128
DAY = 86_400
_TIME = 3
_EDGE_COLUMNS = 5  # id, source, target, time and amount, which GFP repeats in its output
_PATTERNS = ("fan", "degree", "scatter-gather", "temp-cycle", "lc-cycle")


def edge_list(
    payments: pd.DataFrame, external: Sequence[str | int]
) -> tuple[np.ndarray, np.ndarray]:
    """The rows between two real accounts, and their edges. An external account would be a hub.

    `payments` has sender, receiver, seconds and amount, in order of time.
    """
    inside = ~(payments["sender"].isin(external) | payments["receiver"].isin(external))
    rows, kept = np.flatnonzero(inside), payments[inside]
    codes = pd.factorize(pd.concat([kept["sender"], kept["receiver"]]))[0].reshape(2, -1)
    return rows, np.column_stack([rows, *codes, kept["seconds"], kept["amount"]]).astype(float)


def _preprocessor(threads: int, window: int) -> GraphFeaturePreprocessor:
    """Every pattern, with cycles as long as ours, and the statistics of times and amounts."""
    preprocessor = GraphFeaturePreprocessor()
    preprocessor.set_params(
        dict.fromkeys(_PATTERNS, True)
        | {f"{name}_tw": window for name in (*_PATTERNS, "vertex_stats")}
        | {f"{name}_bins": [2, 3, 5] for name in _PATTERNS}
        | {"time_window": window, "lc-cycle_len": 5}
        | {"vertex_stats_cols": [3, 4], "num_threads": threads}
    )
    return preprocessor


def graph_features(
    payments: pd.DataFrame,
    external: Sequence[str | int],
    threads: int,
    window: int = DAY,
    by_timestamp: bool = False,
) -> np.ndarray:
    """A row for each payment; NaN for those with an external account.

    Timings give it one day of history, though ours reads 84: on the simulated bank, a week
    makes it a hundred times slower.
    """
    rows, edges = edge_list(payments, external)
    new_times = np.flatnonzero(np.diff(edges[:, _TIME])) + 1
    starts = new_times if by_timestamp else np.arange(BATCH, len(edges), BATCH)
    preprocessor, table = _preprocessor(threads, window), np.empty((0, 0), np.float32)
    for places, batch in zip(np.split(rows, starts), np.split(edges, starts), strict=True):
        features = preprocessor.transform(batch)[:, _EDGE_COLUMNS:]
        if not len(table):
            table = np.full((len(payments), features.shape[1]), np.nan, np.float32)
        table[places] = features
    return table


def read_bank(path: str) -> pd.DataFrame:
    """The simulator's CSV, which is in order of time."""
    payments = pd.read_csv(path, engine="pyarrow", parse_dates=["time"])
    return payments.assign(seconds=(payments["time"] - payments["time"].min()).dt.total_seconds())
