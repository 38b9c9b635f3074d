"""What the package offers to notebooks and scripts. Nothing heavy is imported until it is used."""

from pathlib import Path
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    import numpy as np


def detector_input(
    dataset: str,
    detector: str,
    features: Literal["lf", "af"] = "af",
    preset: str = "default",
    config: str | Path | None = None,
) -> "dict[str, np.ndarray]":
    """Every case of a trained dataset, as the arrays that a detector's logged model predicts on."""
    from aml_pipeline.settings.home import Home
    from aml_pipeline.sources.pinning import start_run
    from aml_pipeline.training.grid import Grid
    from aml_pipeline.training.names import require_variant

    run = start_run(Home.locate(Path(config) if config else None), dataset, preset)
    require_variant(run.settings, detector, features)
    return Grid(run, detector, features).cells()[-1].load_slice().to_arrays()
