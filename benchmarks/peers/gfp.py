"""snapml's Graph Feature Preprocessor (GFP), fed from pandas. It uses nothing of ours."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from snapml import GraphFeaturePreprocessor

BATCH = 128
HOUR, DAY = 3600, 86_400
_EDGE_COLUMNS = 5  # id, source, target, time and amount, which GFP repeats in its output
_PATTERNS = ("fan", "degree", "scatter-gather", "temp-cycle", "lc-cycle")


def edge_list(payments: pd.DataFrame, external: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """The rows between two real accounts, and their edges. An external account would be a hub.

    `payments` has sender, receiver, seconds and amount, in order of time.
    """
    inside = ~(payments["sender"].isin(external) | payments["receiver"].isin(external))
    rows, kept = np.flatnonzero(inside), payments[inside]
    codes = pd.factorize(pd.concat([kept["sender"], kept["receiver"]]))[0].reshape(2, -1)
    return rows, np.column_stack([rows, *codes, kept["seconds"], kept["amount"]]).astype(float)


def batches(edges: np.ndarray, threads: int, window: int = DAY) -> Iterator[np.ndarray]:
    """The features of each batch of edges: every pattern, and the vertex statistics.

    By default patterns span a day, and scatter-gather a quarter of that.
    """
    preprocessor = GraphFeaturePreprocessor()
    preprocessor.set_params(
        dict.fromkeys(_PATTERNS, True)
        | {f"{name}_tw": window for name in (*_PATTERNS, "vertex_stats")}
        | {f"{name}_bins": [2, 3, 5] for name in _PATTERNS}
        | {"scatter-gather_tw": window // 4, "time_window": window, "lc-cycle_len": 5}
        | {"vertex_stats_cols": [3, 4], "num_threads": threads}
    )
    for start in range(0, len(edges), BATCH):
        yield preprocessor.transform(edges[start : start + BATCH])[:, _EDGE_COLUMNS:]


def graph_features(
    payments: pd.DataFrame, external: Sequence[str], threads: int, window: int = DAY
) -> np.ndarray:
    """A row for each payment; NaN for those with an external account."""
    rows, edges = edge_list(payments, external)
    table = np.empty((0, 0), np.float32)
    for number, batch in enumerate(batches(edges, threads, window)):
        if not number:
            table = np.full((len(payments), batch.shape[1]), np.nan, np.float32)
        table[rows[number * BATCH : (number + 1) * BATCH]] = batch
    return table


def read_bank(path: str) -> pd.DataFrame:
    """The simulator's CSV, which is in order of time."""
    payments = pd.read_csv(path, engine="pyarrow", parse_dates=["time"])
    return payments.assign(seconds=(payments["time"] - payments["time"].min()).dt.total_seconds())
