"""Finds a saved detector's class. Nothing heavy is imported until one is used."""

import json
from pathlib import Path
from typing import TYPE_CHECKING

from aml_pipeline.settings.registry import DETECTORS

if TYPE_CHECKING:
    from aml_pipeline.detectors.base import Scorer

ENSEMBLE = "ensemble"


def load_detector(folder: Path) -> "Scorer":
    from aml_pipeline.detectors.base import DESCRIPTION

    description = json.loads((folder / DESCRIPTION).read_text())
    return DETECTORS[description["detector"]].load_class().read(folder, description["state"])
