"""A model's attributions in plain words."""

from typing import Any

import numpy as np

from aml_pipeline.features.ledger.money import is_money
from aml_pipeline.features.table import Feature
from aml_pipeline.model.card import Card
from aml_pipeline.model.package import Package
from aml_pipeline.tensors.slices import Slice

_MOST_PER_FAMILY = 2  # a family's windows say much the same


def number(value: float) -> str:
    if abs(value) >= 100:
        return f"{value:,.0f}"
    return np.format_float_positional(value, 2 if abs(value) < 1 else 3, False, False, "-")


def explain_targets(package: Package, inputs: Slice, count: int) -> list[list[dict[str, Any]]]:
    """For each target, the features that raised its score most, each with its share of the rise."""
    credits = package.detector.attribute(inputs)
    values = inputs.features[inputs.targets]
    return [_reasons(package.card, *case, count) for case in zip(credits, values, strict=True)]


def _reasons(
    card: Card, credit: np.ndarray, values: np.ndarray, count: int
) -> list[dict[str, Any]]:
    reasons: list[dict[str, Any]] = []
    raised = credit.clip(min=0)
    for column in np.argsort(-raised, kind="stable")[: np.count_nonzero(raised)]:
        feature = card.features[column]
        if sum(reason["family"] == feature.family for reason in reasons) >= (
            _MOST_PER_FAMILY if card.plan else count
        ):
            continue
        share = float(raised[column] / raised.sum())
        text = _sentence(card, int(column), values)
        reasons.append(
            {"feature": feature.name, "family": feature.family, "share": share, "text": text}
        )
        if len(reasons) == count:
            break
    return reasons


def _sentence(card: Card, column: int, values: np.ndarray) -> str:
    feature, median = card.features[column], card.reference.features[column].median
    if np.isnan(values[column]):
        return f"nothing to measure for: {feature.phrase.format(value='…')}"
    said = feature.phrase.format(value=number(values[column]) + _conversion(card, feature))
    if feature.usual:
        usual = values[[other.name for other in card.features].index(feature.usual)]
        if not np.isnan(usual):
            return f"{said}; usually {number(usual)}"
    return said if median is None else f"{said}; {number(median)} is typical"


def _conversion(card: Card, feature: Feature) -> str:
    """A converted amount must not pass for the amount that was paid."""
    if not card.plan or len(card.plan.money.rates) == 1 or not is_money(feature):
        return ""
    reference = card.plan.money.reference
    return f" (converted to {reference})" if reference else " (converted at the model's rates)"
