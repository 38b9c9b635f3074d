"""Test predictions from the product's own steps, run without Dagster and MLflow."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from aml_pipeline.admission.start import start_run
from aml_pipeline.catalog import LEDGER, catalog
from aml_pipeline.engine.run import Run
from aml_pipeline.settings.home import Home
from aml_pipeline.settings.reading import parse_assignments
from aml_pipeline.training.cases import CaseLabels, CaseTable
from aml_pipeline.training.cells import Cell
from aml_pipeline.training.grid import Grid
from aml_pipeline.training.split import SplitCases
from benchmarks.homes import DATASET, write_home

SEEDS = 5


@dataclass(frozen=True)
class Setup:
    """A dataset with its settings. Setups of one dataset reuse each other's outputs."""

    dataset: Callable[[Path], dict[str, Any]]  # gives its entry, and may write to the folder
    assignments: tuple[str, ...] = ()  # as for `aml run --set`

    def start(self, scratch: Path, seeds: int) -> Run:
        folder = scratch / self.dataset.__name__
        folder.mkdir(exist_ok=True)
        write_home(folder, self.dataset(folder) | {"seeds": list(range(seeds))})
        home = Home(folder / "aml.yaml", folder / ".aml")
        return start_run(home, DATASET, overrides=parse_assignments(self.assignments))


def build(run: Run, asset: str) -> None:
    """With all that it needs."""
    step = _ready(run, asset)
    for part in step.cells() if isinstance(step, Grid) else [step]:
        part.ensure()


def _ready(run: Run, asset: str) -> Any:
    entry = catalog(run.settings)[asset]
    for needed in entry.needs:
        if needed != LEDGER:  # starting the run has admitted its payments
            run.remember(("built", needed), partial(build, run, needed))
    return entry.bind(run)


def cells(run: Run, asset: str, ratios: Sequence[float]) -> list[Cell]:
    """A detector's cells, ready to be trained."""
    return [cell for cell in _ready(run, asset).cells() if cell.ratio in ratios]


def cell_predictions(cell: Cell) -> pl.DataFrame:
    threshold = cell.ensure().summary["threshold"]
    return predictions(cell.run, cell.seed, cell.scores()["scores"], threshold)


def predictions(run: Run, seed: int, scores: np.ndarray, threshold: float) -> pl.DataFrame:
    """The labelled test cases: seed, row, group, label, score and flagged."""
    cases = SplitCases(run).parts(seed).with_row_index("row")
    cases = cases.with_columns(
        seed=seed,
        group=run.remember("groups", lambda: _groups(run)),
        score=scores.astype(float),
        flagged=scores >= threshold,
    )
    return cases.filter("mature", part="test").drop_nulls("label").drop("part", "mature")


def _groups(run: Run) -> np.ndarray:
    """Cases that move together: a laundering pattern, else one account's payments."""
    cases = CaseTable(run)
    if not cases.kind.is_payment:
        return np.arange(len(cases.table("time")))
    ledger = cases.data().ledger
    groups = np.where(ledger.sender >= 0, ledger.sender, ledger.receiver)
    patterns = CaseLabels(run).scan().filter(label=1).drop_nulls("typology").collect()
    numbers = patterns["typology"].rank("dense").to_numpy()
    groups[patterns["row"].to_numpy()] = ledger.account_count + numbers
    return groups


def our_predictions(
    scratch: Path, seeds: int, setup: Setup, asset: str, ratio: float
) -> pl.DataFrame:
    return pl.concat(map(cell_predictions, cells(setup.start(scratch, seeds), asset, [ratio])))
