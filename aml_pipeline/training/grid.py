"""A detector's asset: its cells over label ratios and seeds, as children of one MLflow run."""

from dataclasses import dataclass
from itertools import product

from aml_pipeline.detectors.registry import ENSEMBLE
from aml_pipeline.engine.fingerprints import value_digest
from aml_pipeline.engine.run import Run
from aml_pipeline.engine.step import Link, Outcome
from aml_pipeline.errors import UserError
from aml_pipeline.reports.tables import percent
from aml_pipeline.settings.pipeline import FeatureSet
from aml_pipeline.tracking.children import parent_run, track_all
from aml_pipeline.training.cells import Cell, DetectorCell
from aml_pipeline.training.ensemble import EnsembleCell
from aml_pipeline.training.names import detector_asset
from aml_pipeline.training.split import SplitCases


def skipped_budgets(run: Run) -> dict[tuple[float, int], str]:
    """The reason for each label ratio and seed that cannot be trained on."""
    reasons = {
        (ratio, seed): f"{percent(ratio)} of labels with seed {seed} is skipped: {reason}"
        for ratio, seed in product(run.settings.label_ratios, run.settings.seeds)
        if (reason := SplitCases(run).reason_to_skip(ratio, seed))
    }
    if len(reasons) == len(run.settings.label_ratios) * len(run.settings.seeds):
        raise UserError("; ".join(reasons.values()) + ". Raise label_ratios, or add labels.")
    return reasons


@dataclass(frozen=True)
class Grid:
    run: Run
    detector: str
    feature_set: FeatureSet

    def cells(self) -> list[Cell]:
        settings, skipped = self.run.settings, skipped_budgets(self.run)
        cell_type = EnsembleCell if self.detector == ENSEMBLE else DetectorCell
        return [
            cell_type(self.run, self.detector, self.feature_set, ratio, seed)
            for ratio, seed in product(sorted(settings.label_ratios), settings.seeds)
            if (ratio, seed) not in skipped
        ]

    def materialise(self) -> Outcome:
        cells = self.cells()
        asset = detector_asset(self.detector, self.feature_set)
        version = value_digest([cell.fingerprint for cell in cells])[:32]
        with parent_run(self.run, asset, version, {"asset": asset}) as parent:
            track_all(self.run, f"{asset}, models", cells, lambda cell: cell.track(parent))
            link = Link(parent.url)
        trained = sum(cell.output().fresh for cell in cells)
        metadata = {"mlflow": link, "trained": trained, "reused": len(cells) - trained}
        skipped = "; ".join(skipped_budgets(self.run).values())
        return Outcome(version, metadata | ({"skipped": skipped} if skipped else {}))
