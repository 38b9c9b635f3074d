"""What pretraining adds to GCPAL, over an encoder that is random or learns from labels alone.

Within a seed, all three have the same labels and start from the same weights.
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from scipy import stats

from benchmarks.detection import datasets
from benchmarks.detection.intervals import by_seed, compare, in_words
from benchmarks.detection.runs import SEEDS, Setup, cell_predictions, cells
from benchmarks.harness import Facts, Session

_ENCODERS = {
    "pretrained": (),
    "frozen random": ("pretraining.epochs=0", "gcpal.train_encoder=false"),
    "from scratch": ("pretraining.epochs=0", "gcpal.train_encoder=true"),
}


def _train(
    scratch: Path, seeds: int, dataset: Callable[[Path], dict[str, Any]]
) -> dict[float, dict[str, pl.DataFrame]]:
    found: dict[float, dict[str, list[pl.DataFrame]]] = {}
    for name, assignments in _ENCODERS.items():
        for seed in range(seeds):
            run = Setup(dataset, (*assignments, f"pretraining.seed={seed}")).start(scratch, seeds)
            for cell in cells(run, "gcpal_finetuned_af", sorted(run.settings.label_ratios)[:2]):
                if cell.seed == seed:
                    arms = found.setdefault(cell.ratio, {})
                    arms.setdefault(name, []).append(cell_predictions(cell))
    return {r: {name: pl.concat(p) for name, p in arms.items()} for r, arms in found.items()}


def _judge(arms: dict[str, pl.DataFrame]) -> Facts:
    f1 = {name: by_seed(found, "f1") for name, found in arms.items()}
    rival = max(list(_ENCODERS)[1:], key=lambda name: np.mean(f1[name]))
    figures = compare(arms["pretrained"], arms[rival], "f1")
    over_seeds = stats.ttest_rel(f1["pretrained"], f1[rival]).confidence_interval()
    paired = {"mean": figures["gain"]["mean"], "interval": np.nan_to_num(over_seeds).tolist()}
    precision = {name: np.mean(by_seed(found, "average_precision")) for name, found in arms.items()}
    clear = min(paired["interval"][0], figures["gain"]["interval"][0]) > 0
    return figures | {"rival": rival, "paired": paired, "clear": clear, "f1": f1, "ap": precision}


class Pretraining:
    """Its ratio is of the errors (1 - F1), where pretraining does worst."""

    def run(self, session: Session) -> Facts:
        where = session.scratch, session.repeats or SEEDS
        rows = [
            {"dataset": dataset.__name__, "label_ratio": ratio} | _judge(arms)
            for dataset in (datasets.elliptic_step30, datasets.amlsim)
            for ratio, arms in session.once(_train, *where, dataset).items()
        ]
        return {"ratio": min(row["ratio"] for row in rows), "rows": rows}

    def describe(self, figures: Facts) -> str:
        lines = ["GCPAL on all features: test F1 and AP, and gains in F1 with 95% intervals"]
        for row in figures["rows"]:
            verdict = "a clear gain" if row["clear"] else "no clear gain"
            lines.append(f"{row['dataset']}, {row['label_ratio']:.0%} of labels: {verdict}")
            lines += [
                f"  {name}: F1 {np.mean(seeds):.3f}, AP {row['ap'][name]:.3f}"
                for name, seeds in row["f1"].items()
            ]
            gains = f"{in_words(row['paired'])} by seeds, {in_words(row['gain'])} by cases"
            lines.append(f"  over {row['rival']}: {gains}")
        return "\n".join(lines)


BENCHMARK = Pretraining()
