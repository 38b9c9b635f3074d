"""Whom a figure is about, where only some cases have a label."""

from typing import TypedDict

import polars as pl

from aml_pipeline.evaluation.origins import BY_MODEL, ORIGINS

FEW = 0.05  # so small a share of the labels cannot bend a figure
_SOURCES = {
    "rules": "from the rules' alerts",
    "alerts": "from our own alerts",
    "audit": "from audit samples",
    "other": "of other origin",
}


class About(TypedDict):
    """The labels behind some figures."""

    cases: int
    labelled: int
    origins: dict[str, int]  # how many labels each origin gave
    recall_withheld: bool
    text: str  # all of this in sentences


def has_silence(cases: pl.DataFrame) -> bool:
    """Whether any case is licit only for want of a verdict, so that its `label` has no `origin`."""
    return "origin" in cases.columns and bool(cases.drop_nulls("label")["origin"].has_nulls())


def is_silence_misleading(cases: pl.DataFrame) -> bool:
    """Whether our scores led to reports, and hardly any came from beyond them and the rules.

    Silence would then count all that the model missed as licit.
    """
    reports = cases.filter(label=1)["origin"]
    few = FEW * len(reports)
    return bool(reports.is_in(BY_MODEL).sum() > few and (reports == "other").sum() <= few)


def _nearly_all_have_verdicts(cases: pl.DataFrame) -> bool:
    """Where the cases have a `period`, that must hold in each, as each has figures of its own."""
    lacking = (pl.col("label").is_null() | pl.col("origin").is_null()).mean()
    if "period" in cases.columns:
        lacking = lacking.over("period")
    return bool(cases.select((lacking <= FEW).all()).item())


def describe_labels(cases: pl.DataFrame) -> About | None:
    """None where figures on the cases' `label` are about everyone, or there is no `origin`."""
    if "origin" not in cases.columns:
        return None
    labelled, is_silent = cases.select("label", "origin").drop_nulls(), has_silence(cases)
    if _nearly_all_have_verdicts(cases) or (is_silent and not is_silence_misleading(cases)):
        return None
    origins = {name: int((labelled["origin"] == name).sum()) for name in ORIGINS}
    # Reports that a model's scores led to are ones that it finds, whatever else it misses.
    withheld = bool(labelled.filter(label=1)["origin"].is_in(BY_MODEL).any())
    text = (
        f"These figures are about the {len(labelled):,} of {len(cases):,} cases that have a "
        "label, not about everyone."
    )
    if is_silent:
        text = (
            f"Only {len(labelled):,} of {len(cases):,} cases have a verdict, and these figures "
            "count silence about the others as licit."
        )
    if origins["other"] < len(labelled):
        shares = [f"{count:,} {_SOURCES[name]}" for name, count in origins.items() if count]
        text += f" The labels are {', '.join(shares)}."
    if withheld:
        text += (
            " Recall, F1 and accuracy are withheld, because our own scores chose reported cases "
            "for review. An audit sample estimates recall."
        )
    return About(
        cases=len(cases),
        labelled=len(labelled),
        origins=origins,
        recall_withheld=withheld,
        text=text,
    )
