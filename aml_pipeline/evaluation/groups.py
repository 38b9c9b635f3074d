"""A model's figures for each group of customers: by each attribute, and numbers in bands."""

from itertools import pairwise

import polars as pl

from aml_pipeline.evaluation.audit.estimates import Population, estimate
from aml_pipeline.evaluation.metrics import Figures
from aml_pipeline.sources.tables import ATTRIBUTE

_MOST_VALUES = 20  # rarer values of a text share one group
_BANDS = 4  # a number with more values than `_FEW_NUMBERS` is cut into bands of equal size
_FEW_NUMBERS = 10
_UNKNOWN, _OTHERS = "(unknown)", "(others)"


def figures_by_attribute(cases: pl.DataFrame, fewest: int) -> list[Figures]:
    """A row for each group of each `attribute:<name>` column of the cases.

    `cases` also has flagged, alerted and `verdict`, which is the label if it may be measured on.
    The columns that `estimate` reads are null where no audit speaks for the case. A precision needs
    `fewest` flagged labels, and a recall so many illicit ones.
    """
    rows = []
    for column in cases.select(pl.selectors.starts_with(ATTRIBUTE)).iter_columns():
        grouped = cases.select(~pl.selectors.starts_with(ATTRIBUTE)).with_columns(
            group=_groups(column)
        )
        for part in grouped.sort("group").partition_by("group"):
            named = {"attribute": column.name.removeprefix(ATTRIBUTE), "group": part["group"][0]}
            rows.append(named | _figures(part, fewest))
    return rows


def _groups(values: pl.Series) -> pl.Series:
    """The name of each value's group, as an Enum in the order in which to show them."""
    if not values.dtype.is_numeric():
        values = values.cast(pl.String).alias("value")
        counts = values.drop_nulls().value_counts().sort("count", "value", descending=[True, False])
        names = counts["value"].head(_MOST_VALUES).sort().to_list()
        groups = values.set(~values.is_in(names).fill_null(True), _OTHERS)
    elif (values := values.fill_nan(None)).drop_nulls().n_unique() <= _FEW_NUMBERS:
        written = {number: _write(number) for number in values.drop_nulls().unique().sort()}
        names = list(written.values())
        groups = values.replace_strict(written, default=None, return_dtype=pl.String)
    else:
        known = values.drop_nulls().sort()
        cuts = known.gather([len(known) * n // _BANDS for n in range(1, _BANDS)]).unique().sort()
        ends = [_write(cut) for cut in cuts]
        between = (f"over {low}, up to {high}" for low, high in pairwise(ends))
        names = [f"up to {ends[0]}", *between, f"over {ends[-1]}"]
        groups = (
            pl.Series(names).gather(cuts.search_sorted(values, "left")).set(values.is_null(), None)
        )
    return groups.fill_null(_UNKNOWN).cast(
        pl.Enum(list(dict.fromkeys([*names, _OTHERS, _UNKNOWN])))
    )


def _write(number: float) -> str:
    return f"{number:,.15g}"


def _figures(cases: pl.DataFrame, fewest: int) -> Figures:
    labelled, audited = cases.drop_nulls("verdict"), cases.drop_nulls("chance")
    flagged, illicit = labelled.filter("flagged")["verdict"], labelled.filter(verdict=1)["flagged"]
    return {
        "cases": len(cases),
        "alert_rate": cases["alerted"].mean(),
        "flagged_rate": cases["flagged"].mean(),
        "about": "all cases" if len(labelled) == len(cases) else "labelled cases",
        "labels": len(labelled),
        "illicit_labels": len(illicit),
        "precision": flagged.mean() if len(flagged) >= fewest else None,
        "recall": illicit.mean() if len(illicit) >= fewest else None,
        "audit_answers": audited["label"].count(),
        "population": _population(audited, fewest),
    }


def _population(audited: pl.DataFrame, fewest: int) -> Population | None:
    answers = audited.drop_nulls("label")
    has_precision, has_recall = (answers[name].sum() >= fewest for name in ("flagged", "label"))
    if not (has_precision or has_recall):
        return None
    found = estimate(audited)
    return {
        "recall": found["recall"] if has_recall else None,
        "precision": found["precision"] if has_precision else None,
    }
