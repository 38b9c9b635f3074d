"""Large inputs for timing. Scores on them mean nothing."""

import json
import os
import shutil
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from aml_pipeline.engine.code import code_digest
from aml_pipeline.simulator.bank import simulate_bank

PUBLIC_DATA = Path(os.environ.get("AML_TEST_DATA", "../shared/data"))


def blended_features(count: int) -> np.ndarray:
    """Each row blends two rows of Elliptic's step 30."""
    path = PUBLIC_DATA / "elliptic_step30/elliptic_txs_features.csv"
    rows, rng = pl.read_csv(path, has_header=False).to_numpy()[:, 2:], np.random.default_rng(0)
    first, second = rows[rng.integers(len(rows), size=(2, count))]
    share = rng.beta(0.5, 0.5, (count, 1))
    return share * first + (1 - share) * second


def full_size_elliptic(folder: Path) -> dict[str, Any]:
    """The real graph, steps and labels, with blended features."""
    graph = PUBLIC_DATA / "elliptic_graph"
    for name in ("elliptic_txs_classes.csv", "elliptic_txs_edgelist.csv"):
        shutil.copyfile(graph / name, folder / name)
    nodes = pl.read_csv(graph / "time_steps.csv")
    features = pl.DataFrame(blended_features(len(nodes)))
    nodes.hstack(features).write_csv(folder / "elliptic_txs_features.csv", include_header=False)
    return {"format": "elliptic", "path": "."}


def bank(folder: Path, payments: int, days: int = 60) -> dict[str, Any]:
    """With AML_BENCH_INPUTS, the file is kept in that folder for the next time."""
    if "AML_BENCH_INPUTS" not in os.environ:
        return simulate_bank(folder, payments, seed=0, days=days)
    name = f"bank-{payments}-{days}-{code_digest(simulate_bank.__module__)[:8]}"
    kept = Path(os.environ["AML_BENCH_INPUTS"]).resolve() / name
    if not (kept / "entry.json").exists():
        entry = simulate_bank(kept, payments, seed=0, days=days)
        (kept / "entry.json").write_text(json.dumps(entry))
    entry = json.loads((kept / "entry.json").read_text())
    (folder / entry["path"]).symlink_to(kept / entry["path"])
    return entry


def awkward_bank(folder: Path, payments: int) -> dict[str, Any]:
    """Dated by the day and without ids. A fifth of the rows each: a hub's, one chain, copies."""
    entry = simulate_bank(folder, payments, seed=0)
    rows = pl.read_csv(folder / entry["path"], infer_schema=False).drop("payment_id")
    place = pl.int_range(pl.len())
    kind, link = place % 10, place // 10 * 2 + place % 10
    chained = kind.is_in([2, 3]) & (pl.col("is_laundering") == "0")

    def party(side: str, hub_kind: int, step: int) -> pl.Expr:
        in_chain = pl.when(chained).then(pl.format("L{}", link + step)).otherwise(side)
        return pl.when(kind == hub_kind).then(pl.lit("HUB")).otherwise(in_chain).alias(side)

    rows = rows.with_columns(
        pl.col("time").str.head(10), party("sender", 0, 0), party("receiver", 1, 1)
    )
    copied = pl.when(kind >= 8).then(place // 10_000 * 10_000 + 4).otherwise(place)
    rows.select(pl.all().gather(copied)).write_csv(folder / entry["path"])
    del entry["columns"]["id"]
    return entry
