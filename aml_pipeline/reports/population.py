"""An audit's estimates, in words and as plain numbers."""

from typing import Any


def ranged(population: dict[str, Any] | None, name: str) -> str:
    """One figure with its interval, or nothing where the audit gives none."""
    found = population and population[name]
    return "{:.2f} ({:.2f} to {:.2f})".format(*found) if found else ""


def population_sentence(figures: dict[str, Any]) -> str:
    """`figures` has `population` and `audit`. Without an audit there is nothing to say."""
    population, audit = figures["population"], figures["audit"]
    if not population:
        return ""
    recall, precision = (ranged(population, name) or "unknown" for name in ("recall", "precision"))
    return (
        f"By {audit['answers']:,} audit answers, the selected model has recall {recall} and "
        f"precision {precision} at its threshold, with 95% intervals. These figures are about all "
        f"{audit['cases']:,} cases scored from {audit['span'][0]} to {audit['span'][1]}."
    )


def population_numbers(figures: dict[str, Any]) -> dict[str, float]:
    """For Dagster and MLflow, which plot only single numbers."""
    return {
        f"population_{name}{end}": value
        for name, found in (figures["population"] or {}).items()
        if found
        for end, value in zip(("", "_low", "_high"), found, strict=True)
    }
