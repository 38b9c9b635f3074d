"""What the package offers to notebooks and scripts. Nothing heavy is imported until it is used."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from aml_pipeline.errors import UserError

if TYPE_CHECKING:
    import numpy as np
    import polars as pl

    from aml_pipeline.settings.home import Home

_TABLES = ("payments", "labels", "scores", "alerts")


def load(dataset: str, table: str, config: str | Path | None = None) -> "pl.LazyFrame":
    """A dataset's `payments`, `labels`, `scores` or `alerts`. `config` names its aml.yaml."""
    from aml_pipeline.admission.start import start_run
    from aml_pipeline.admission.step import admit_and_report
    from aml_pipeline.engine.activity import at_work
    from aml_pipeline.engine.run import Run
    from aml_pipeline.ledger.published import payments
    from aml_pipeline.model.archive import Archive
    from aml_pipeline.scoring.published import alerts, scores
    from aml_pipeline.settings.sources import PaymentsSource
    from aml_pipeline.training.published import labels

    if table not in _TABLES:
        raise UserError(f"There is no table {table!r}. Choose one of {', '.join(_TABLES)}.")
    home = _home(config)
    if table in ("scores", "alerts"):
        home.settings(dataset)  # names a misspelt dataset, which would have no records
        archive = Archive(home, dataset)
        return scores(archive) if table == "scores" else alerts(archive)
    log = logging.getLogger(__name__).warning  # of the rows that are held, for one
    with at_work(home):
        if table == "labels":
            return labels(start_run(home, dataset, log=log))
        run = Run(home, dataset, "default", home.settings(dataset), sources={}, log=log)
        if not isinstance(run.settings.source, PaymentsSource):
            raise UserError(f"{dataset} is a graph, so it has no payments.")
        return payments(admit_and_report(run, for_scoring=False))


def detector_input(
    dataset: str,
    detector: str,
    features: Literal["lf", "af"] = "af",
    preset: str = "default",
    config: str | Path | None = None,
) -> "dict[str, np.ndarray]":
    """Every case of a trained dataset, as the arrays that a detector's logged model predicts on."""
    from aml_pipeline.admission.start import start_run
    from aml_pipeline.training.grid import Grid
    from aml_pipeline.training.names import require_variant

    run = start_run(_home(config), dataset, preset)
    require_variant(run.settings, detector, features)
    return Grid(run, detector, features).cells()[-1].load_slice().to_arrays()


def _home(config: str | Path | None) -> "Home":
    from aml_pipeline.settings.home import Home

    return Home.locate(Path(config) if config else None)
