"""Whom a figure is about, where only some cases have a label."""

from typing import TypedDict

import polars as pl

from aml_pipeline.evaluation.origins import BY_MODEL, ORIGINS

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


def describe_labels(cases: pl.DataFrame) -> About | None:
    """None where figures are about everyone: each case has a `label`, or there is no `origin`."""
    if "origin" not in cases.columns or not cases["label"].has_nulls():
        return None
    labelled = cases.select("label", "origin").drop_nulls("label")
    origins = {name: int((labelled["origin"] == name).sum()) for name in ORIGINS}
    # Reports that a model's scores led to are ones that it finds, whatever else it misses.
    withheld = bool(labelled.filter(label=1)["origin"].is_in(BY_MODEL).any())
    text = (
        f"These figures are about the {len(labelled):,} of {len(cases):,} cases that have a "
        "label, not about everyone."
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
