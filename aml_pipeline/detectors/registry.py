"""The detectors by name. Nothing heavy is imported until one is used."""

import importlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:
    from aml_pipeline.detectors.base import Detector, Scorer

ENSEMBLE = "ensemble"


@dataclass(frozen=True)
class DetectorKind:
    """A detector's settings are the section of its name."""

    module: str  # within `detectors`
    class_name: str
    description: str
    feature_sets: tuple[Literal["lf", "af"], ...] = ("af",)
    neural: bool = False
    needs_encoder: bool = False
    needs_sequences: bool = False

    def load_class(self) -> type["Detector"]:
        module = importlib.import_module(f"aml_pipeline.detectors.{self.module}")
        return getattr(module, self.class_name)


DETECTORS = {
    "gbdt": DetectorKind("baselines.gbdt", "Gbdt", "Boosted trees (LightGBM)."),
    "random_forest": DetectorKind("baselines.random_forest", "RandomForest", "A random forest."),
    "gcpal": DetectorKind(
        "gcpal.detector",
        "Gcpal",
        "A classifier on the pretrained embedding and the features.",
        feature_sets=("lf", "af"),
        neural=True,
        needs_encoder=True,
    ),
    "transformer": DetectorKind(
        "transformer.detector",
        "Transformer",
        "A Transformer over each case's sequence, with a graph loss.",
        neural=True,
        needs_sequences=True,
    ),
    ENSEMBLE: DetectorKind("ensemble", "Ensemble", "A weighted mean of the other detectors."),
}


def load_detector(folder: Path) -> "Scorer":
    from aml_pipeline.detectors.base import DESCRIPTION

    description = json.loads((folder / DESCRIPTION).read_text())
    return DETECTORS[description["detector"]].load_class().read(folder, description["state"])
