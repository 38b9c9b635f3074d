"""What unattended retraining trains, and which other runs can stand in for it."""

from typing import Any

from aml_pipeline.settings.pipeline import Settings


def _can_become_champion(settings: Settings) -> dict[str, Any]:
    return {"label_ratios": [max(settings.label_ratios)], "seeds": settings.seeds[:1]}


def retraining_overrides(settings: Settings) -> dict[str, Any]:
    """It trains only what can become champion, on windows that end with the data."""
    rolling = dict.fromkeys(("validation_from", "test_from", "as_of"))
    return _can_become_champion(settings) | {"split": rolling}


def recipe(settings: Settings) -> dict[str, Any]:
    """Two runs on the same data with equal recipes offer the same model for promotion."""
    return settings.model_dump() | _can_become_champion(settings)
