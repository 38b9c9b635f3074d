"""Every detector against a random forest, on time step 30 of Elliptic."""

from pathlib import Path

import numpy as np
import polars as pl

from aml_pipeline.training.names import detector_asset, variants
from benchmarks.detection import datasets
from benchmarks.detection.intervals import by_seed, compare, in_words
from benchmarks.detection.peers import forest_predictions
from benchmarks.detection.runs import SEEDS, Setup, cell_predictions, cells
from benchmarks.harness import Facts, Session

_SETUP = Setup(datasets.elliptic_step30)
_TARGETS = {0.05: 0.91, 0.1: 0.925, 0.2: 0.94}
_HEADLINE = "ensemble"  # named beforehand, so that no test figure chooses it


def _every_detector(scratch: Path, seeds: int) -> dict[float, dict[str, pl.DataFrame]]:
    run = _SETUP.start(scratch, seeds)
    assets = [detector_asset(*variant) for variant in variants(run.settings)]
    return {
        ratio: {
            asset: pl.concat(map(cell_predictions, cells(run, asset, [ratio]))) for asset in assets
        }
        for ratio in _TARGETS
    }


class Elliptic:
    """Its ratio is of the errors (1 - F1), at the label ratio where ours does worst."""

    def run(self, session: Session) -> Facts:
        where = session.scratch, session.repeats or SEEDS
        rows: list[Facts] = []
        for ratio, ours in session.once(_every_detector, *where).items():
            peer = session.once(forest_predictions, *where, _SETUP, ratio)
            detectors = {name: by_seed(found, "f1") for name, found in ours.items()}
            figures = compare(ours[_HEADLINE], peer, "f1")
            rows.append(figures | {"label_ratio": ratio, "detectors": detectors})
        return {"ratio": min(row["ratio"] for row in rows), "label_ratios": rows}

    def describe(self, figures: Facts) -> str:
        lines = ["Elliptic, time step 30: test F1 with 95% interval over nodes"]
        for row in figures["label_ratios"]:
            lines += [
                f"{row['label_ratio']:.0%} of labels, target {_TARGETS[row['label_ratio']]}",
                f"  {_HEADLINE} {in_words(row['ours'])}; random forest {in_words(row['peer'])}",
                f"  gain {in_words(row['gain'])}; ratio of errors {row['ratio']:.2f}",
            ]
            lines += [
                f"  {name}: {np.mean(seeds):.3f}; seeds {' '.join(f'{f1:.3f}' for f1 in seeds)}"
                for name, seeds in row["detectors"].items()
            ]
        return "\n".join(lines)


BENCHMARK = Elliptic()
