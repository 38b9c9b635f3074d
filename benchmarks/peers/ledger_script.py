"""From the simulator's CSV to scores with pandas, GFP and LightGBM, in our protocol.

The last fifth is the test and the quarter before it stops the trees, which are then refitted.
"""

import os
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd

from benchmarks.peers import gfp

_MOST_LICIT = 200_000  # all of them would make this script several times slower
_PARAMETERS = {
    "objective": "binary",
    "metric": "average_precision",
    "learning_rate": 0.04,
    "lambda_l2": 10,
    "feature_fraction_bynode": 0.3,
    "max_bin": 127,
    "verbosity": -1,
}


def score_ledger(source: Path, out: Path) -> None:
    payments = gfp.read_bank(str(source))
    kinds = [pd.factorize(payments[name])[0] for name in ("currency", "channel")]
    own = np.column_stack([payments["amount"], *kinds]).astype(np.float32)
    graph = gfp.graph_features(payments, ["CASH"], threads=os.cpu_count() or 1)
    labels, rng = payments["is_laundering"].to_numpy(), np.random.default_rng(0)
    validation_from, test_from = int(0.6 * len(payments)), int(0.8 * len(payments))

    def dataset(start: int, stop: int, most_licit: int) -> lightgbm.Dataset:
        licit, illicit = (start + np.flatnonzero(labels[start:stop] == label) for label in (0, 1))
        rows = np.sort(np.concatenate([rng.permutation(licit)[:most_licit], illicit]))
        return lightgbm.Dataset(np.hstack([own[rows], graph[rows]]), labels[rows])

    stopped = lightgbm.train(
        _PARAMETERS,
        dataset(0, validation_from, _MOST_LICIT),
        1000,
        [dataset(validation_from, test_from, _MOST_LICIT // 2)],
        callbacks=[lightgbm.early_stopping(100, verbose=False)],
    )
    model = lightgbm.train(_PARAMETERS, dataset(0, test_from, _MOST_LICIT), stopped.best_iteration)
    chunks = zip(np.array_split(own, 20), np.array_split(graph, 20), strict=True)
    pd.DataFrame(
        {
            "case_id": payments["payment_id"],
            "score": np.concatenate([model.predict(np.hstack(chunk)) for chunk in chunks]),
        }
    ).to_parquet(out)
