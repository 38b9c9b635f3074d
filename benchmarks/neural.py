"""What the rows for the KNN search and the networks share: inputs, the device and the clock."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import numpy as np
import torch

from aml_pipeline.detectors.precision import training_precision
from aml_pipeline.settings.detectors import Precision
from aml_pipeline.tensors.slices import Slice
from benchmarks.harness import Facts, Trial

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
PRECISION = cast(Precision, os.environ.get("AML_BENCH_PRECISION", "auto"))


def precision() -> torch.autocast:
    return training_precision(PRECISION, DEVICE)


def place() -> Facts:
    with precision():
        lowered = torch.is_autocast_enabled(DEVICE)
    return {"device": DEVICE, "precision": "bfloat16" if lowered else "float32"}


@contextmanager
def timed(trial: Trial) -> Iterator[None]:
    """A GPU's queue is emptied at both ends."""
    wait = torch.get_device_module(DEVICE).synchronize
    wait()
    with trial.timed():
        yield
        wait()


def write_cases(folder: Path, dataset: Callable[[Path], dict[str, Any]]) -> None:
    """A dataset's cases with all features and sequences, as the pipeline builds them."""
    from aml_pipeline.training.features import CaseSequences, Features
    from benchmarks.detection.runs import Setup, build

    run = Setup(dataset).start(folder, seeds=1)
    build(run, "features_af")
    build(run, "sequences")
    data = replace(Features(run, "af").load(), sequences=CaseSequences(run).load())
    np.savez(folder / "cases.npz", allow_pickle=False, **data.to_arrays())


def read_cases(folder: Path) -> Slice:
    return Slice.from_arrays(dict(np.load(folder / "cases.npz")))
