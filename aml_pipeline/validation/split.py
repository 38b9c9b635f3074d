"""Validate that a split can be learnt from, and honestly."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl

from aml_pipeline.engine.checks import Check
from aml_pipeline.sources.tables import ATTRIBUTE
from aml_pipeline.validation.expectations import judge
from aml_pipeline.validation.findings import Finding
from aml_pipeline.validation.leaks import Guesses, find_leak
from aml_pipeline.validation.rules import LEDGER_SPLIT_RULES, SPLIT_RULES

_Leak = tuple[str, str, Guesses]  # the attribute, what it is one of, and how well it guesses

_FEWEST_ILLICIT = 2  # a single case shows no pattern


def validate_split(
    class_counts: dict[str, tuple[int, int]],
    attributes: pl.DataFrame | None,
    labels: np.ndarray | None,
    trusted: Sequence[str],
    docs: Path,
    customers: pl.DataFrame | None = None,
) -> list[Check]:
    """One check for each of SPLIT_RULES, or of LEDGER_SPLIT_RULES given `attributes`.

    `class_counts` holds (licit, illicit) for each part. `attributes` holds the training
    payments' attributes, row for row with `labels`, where anything but 0 and 1 is unknown.
    `customers` holds the labelled training cases' `account`, `label` and customers' attributes.
    """
    findings = {"both_classes": _missing_classes(class_counts)}
    if attributes is None:
        return judge("Split", SPLIT_RULES, findings, docs)
    leaks = _payment_leaks(attributes, labels)
    leaks += [] if customers is None else _customer_leaks(customers)
    findings["no_label_leak"] = _leaking_attributes(leaks, trusted)
    return judge("Split", LEDGER_SPLIT_RULES, findings, docs)


def _missing_classes(class_counts: dict[str, tuple[int, int]]) -> Finding:
    """Only training needs both classes. A test without them leaves its model unchecked."""
    trained_on = [counts for part, counts in class_counts.items() if part != "test"]
    licit, illicit = map(sum, zip(*trained_on, strict=True))
    reason = f"training has {illicit:,} illicit and {licit:,} licit labels"
    in_all_parts = sum(count for _, count in class_counts.values())
    missing = (not licit) + (not illicit or in_all_parts < _FEWEST_ILLICIT)
    examples = [{"reason": reason}] if missing else []
    return Finding(missing, "Classes that training lacks", _advice(class_counts), examples)


def _advice(class_counts: dict[str, tuple[int, int]]) -> str:
    licit, illicit = map(sum, zip(*class_counts.values(), strict=True))
    if illicit < _FEWEST_ILLICIT:
        return (
            "There are too few illicit labels (positives) to train on. It takes at least two, and "
            "dozens for a model worth having. Add confirmed cases, or data of a longer time."
        )
    if not licit:
        return (
            "There are too few licit labels to train on. Add cleared cases, or, if a ledger's "
            "label file lists all the laundering, set labels.missing to licit."
        )
    return (
        "Training uses only what was known when the test began, by known_at or after label_delay. "
        "Add older labels, move split.test_from later, or set split.protocol to random."
    )


def _payment_leaks(attributes: pl.DataFrame, labels: np.ndarray | None) -> list[_Leak]:
    return [
        (column.name.removeprefix(ATTRIBUTE), "payments", leak)
        for column in attributes
        if labels is not None and (leak := find_leak(column, labels))
    ]


def _customer_leaks(cases: pl.DataFrame) -> list[_Leak]:
    """A party counts once for each value, or a value of its own would predict its other cases."""
    leaks = []
    for name in cases.select(pl.selectors.starts_with(ATTRIBUTE)).columns:
        parties = cases.group_by("account", value=name).agg(pl.max("label"))
        if leak := find_leak(parties["value"], parties["label"].to_numpy()):
            leaks.append((name.removeprefix(ATTRIBUTE), "customers", leak))
    return leaks


def _leaking_attributes(leaks: list[_Leak], trusted: Sequence[str]) -> Finding:
    examples = [_describe(*leak) for leak in leaks if leak[0] not in trusted]
    kept = ", ".join(name for name, _, _ in leaks if name in trusted)
    return Finding(
        len(examples),
        "Attributes that give the label away",
        "Remove each from attributes. If one is truly known before anyone judges the case, "
        "list it in trusted_attributes.",
        examples,
        remark=f"Kept only because of trusted_attributes: {kept}." if kept else "",
    )


def _describe(name: str, subjects: str, leak: Guesses) -> dict[str, str]:
    reason = (
        f"{name} alone, read as {leak.reading}, finds {leak.found:,} of {leak.illicit:,} illicit "
        f"training {subjects} and flags {leak.false_alarms:,} of {leak.licit:,} licit ones"
    )
    return {"attribute": name, "reason": reason}
