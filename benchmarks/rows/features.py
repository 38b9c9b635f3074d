"""Every ledger feature family against GFP, from a ledger in memory to a table in memory."""

from pathlib import Path

import numpy as np

from benchmarks.harness import Facts, Row, Trial, require
from benchmarks.homes import DATASET, write_bank_home

_EXTERNAL = ["CASH"]
_WARM_UP = 1000  # payments; compiling, or loading what was compiled, is not timed


def ours(trial: Trial) -> Facts:
    from aml_pipeline.cases.ledger import Ledger
    from aml_pipeline.features.ledger.build import fit_plan, payment_features
    from aml_pipeline.settings.home import Home
    from aml_pipeline.sources.formats import read_source

    settings = Home.locate(trial.folder / "aml.yaml").settings(DATASET)
    payments = read_source(settings.source)["payments"]

    def features(count: int) -> np.ndarray:
        ledger = Ledger.from_payments(payments.head(count), _EXTERNAL)
        plan = fit_plan(ledger, int(ledger.time[-1]) + 1, settings.features, hindsight=0)
        return payment_features(ledger, plan, range(count), local_only=False).values

    features(_WARM_UP)
    with trial.timed():
        table = features(len(payments))
    return _facts(table)


def peer(trial: Trial) -> Facts:
    from benchmarks.peers import gfp

    payments = gfp.read_bank(str(trial.folder / "payments.csv"))
    with trial.timed():
        table = gfp.graph_features(payments, _EXTERNAL, threads=1)  # more would spin when idle
    return _facts(table)


def _facts(table: np.ndarray) -> Facts:
    sample = table[:: len(table) // 50_000 + 1]
    varying = np.fmax.reduce(sample) > np.fmin.reduce(sample)
    return {"payments": len(table), "varying_columns": int(varying.sum())}


def check(folder: Path, ours: Facts, peer: Facts) -> Facts:
    require(ours["payments"] == peer["payments"], "the tables differ in length")
    columns = ours["varying_columns"], peer["varying_columns"]
    require(columns[0] >= columns[1] > 0, f"ours has fewer columns that vary: {columns}")
    return {"our columns": columns[0], "its columns": columns[1]}


BENCHMARK = Row(
    work="ledger features per CPU-second",
    peer_name="GFP, batch 128",
    target=10,
    size=1_000_000,
    prepare=write_bank_home,
    ours=ours,
    peer=peer,
    check=check,
    peer_repeats=1,
    clock="cpu_seconds",
)
