"""Validate that a split can be learnt from, and honestly."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl

from aml_pipeline.sources.tables import ATTRIBUTE
from aml_pipeline.validation.expectations import judge
from aml_pipeline.validation.findings import Finding
from aml_pipeline.validation.leaks import Guesses, find_leak
from aml_pipeline.validation.rules import LEDGER_SPLIT_RULES, SPLIT_RULES, Verdict


def validate_split(
    class_counts: dict[str, tuple[int, int]],
    attributes: pl.DataFrame | None,
    labels: np.ndarray | None,
    trusted: Sequence[str],
    docs: Path,
) -> list[Verdict]:
    """One verdict for each of SPLIT_RULES, or of LEDGER_SPLIT_RULES given `attributes`.

    `class_counts` holds (licit, illicit) for each part. `attributes` holds the training
    payments' attributes, row for row with `labels`, where anything but 0 and 1 is unknown.
    """
    findings = {"both_classes": _one_sided_parts(class_counts)}
    if attributes is None:
        return judge("Split", SPLIT_RULES, findings, docs)
    findings["no_label_leak"] = _leaking_attributes(attributes, labels, trusted)
    return judge("Split", LEDGER_SPLIT_RULES, findings, docs)


def _one_sided_parts(class_counts: dict[str, tuple[int, int]]) -> Finding:
    examples = [
        {"part": part, "reason": f"{part} has {illicit:,} illicit and {licit:,} licit labels"}
        for part, (licit, illicit) in class_counts.items()
        if not (licit and illicit)
    ]
    return Finding(len(examples), "Parts that lack a class", _advice(class_counts), examples)


def _advice(class_counts: dict[str, tuple[int, int]]) -> str:
    licit = sum(count for count, _ in class_counts.values())
    illicit = sum(count for _, count in class_counts.values())
    if illicit < len(class_counts):
        return (
            f"There are too few illicit labels (positives) to train and test on: {illicit} in "
            "these parts together. Each needs at least one, and dozens for figures that mean "
            "much. Add confirmed cases, or use data that covers a longer time."
        )
    if licit < len(class_counts):
        return (
            f"There are too few licit labels to train and test on: {licit} in these parts "
            "together. Add cleared cases, or, if a ledger's label file lists all the laundering, "
            "set labels.missing to licit."
        )
    return (
        "Move split.validation_from and split.test_from so that each part holds both classes, "
        "add labels, or set split.protocol to random."
    )


def _leaking_attributes(
    attributes: pl.DataFrame, labels: np.ndarray | None, trusted: Sequence[str]
) -> Finding:
    leaks = {
        column.name.removeprefix(ATTRIBUTE): leak
        for column in attributes
        if labels is not None and (leak := find_leak(column, labels))
    }
    examples = [_describe(name, leak) for name, leak in leaks.items() if name not in trusted]
    kept = ", ".join(name for name in leaks if name in trusted)
    return Finding(
        len(examples),
        "Attributes that give the label away",
        "Remove each from attributes. If one is truly known before anyone judges the payment, "
        "list it in trusted_attributes.",
        examples,
        remark=f"Kept only because of trusted_attributes: {kept}." if kept else "",
    )


def _describe(name: str, leak: Guesses) -> dict[str, str]:
    reason = (
        f"{name} alone, read as {leak.reading}, finds {leak.found:,} of {leak.illicit:,} illicit "
        f"training payments and flags {leak.false_alarms:,} of {leak.licit:,} licit ones"
    )
    return {"attribute": name, "reason": reason}
