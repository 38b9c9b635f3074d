"""The detectors that a dataset's settings call for, and the names of their assets."""

from aml_pipeline.detectors.registry import ENSEMBLE
from aml_pipeline.errors import UserError
from aml_pipeline.settings.compute import Work
from aml_pipeline.settings.pipeline import FeatureSet, Settings
from aml_pipeline.settings.reading import suggest
from aml_pipeline.settings.registry import DETECTORS


def variants(settings: Settings) -> list[tuple[str, FeatureSet]]:
    """Each configured detector with each of its feature sets."""
    for name in settings.detectors:
        if name not in DETECTORS:
            raise UserError(f"detectors: there is no {name!r}.{suggest(name, DETECTORS)}")
    if settings.detectors == [ENSEMBLE]:
        raise UserError("detectors: the ensemble needs other detectors to combine. Add some.")
    return [(name, kind) for name in settings.detectors for kind in DETECTORS[name].feature_sets]


def require_variant(settings: Settings, detector: str, feature_set: str) -> None:
    configured = variants(settings)
    if (detector, feature_set) not in configured:
        listed = ", ".join(f"{name} on {kind}" for name, kind in configured)
        raise UserError(f"This dataset trains {listed}, but not {detector} on {feature_set}.")


def detector_asset(detector: str, feature_set: str) -> str:
    kind = DETECTORS[detector]
    stem = f"{detector}_finetuned" if kind.needs_encoder else detector
    return stem if kind.feature_sets == (feature_set,) else f"{stem}_{feature_set}"


def encoder_asset(detector: str, feature_set: str) -> str:
    return f"{detector}_encoder_{feature_set}"


def detector_work(detector: str) -> Work:
    kind = DETECTORS[detector]
    if not kind.neural:
        return "cpu"
    return "transformer" if kind.needs_sequences else "finetuning"
