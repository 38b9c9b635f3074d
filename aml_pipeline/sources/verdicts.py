"""Which verdict stands, by what it covers and when it was known. Names of files play no part.

A report is a verdict of illicit, and a clearance is one of licit. A report on a case stands unless
later clearances cover all that it says about the case. A dated verdict is later than an undated
one. A case is illicit while any report on it stands.
"""

import numpy as np
import polars as pl

from aml_pipeline.settings.clock import DAY
from aml_pipeline.sources.matching import without_rows

_OUTCOME = ["row", "label", "known_at", "typology", "open_ended"]
_SUBJECT = ["id", "active_from", "active_to"]


def standing_verdicts(verdicts: pl.DataFrame) -> pl.DataFrame:
    """One verdict for each case, from verdicts that name their case by its `row`.

    Both have the columns in _OUTCOME. Verdicts on accounts also need `active_from`, and `first` and
    `last`: the part of the case's time that they cover, inclusive. Others cover all of their case.
    """
    rows = verdicts["row"].to_numpy()
    is_shared = np.bincount(rows)[rows] > 1
    if not is_shared.any():
        return verdicts.select(_OUTCOME)
    shared = verdicts.filter(is_shared)
    reported = shared.select("row", "label").filter(label=1)["row"]
    disputed = shared.filter(pl.col("row").is_in(reported.implode())).with_row_index("verdict")
    reports = disputed.filter(~pl.col("verdict").is_in(_overruled(disputed).implode()), label=1)
    clearances = shared.filter(~pl.col("row").is_in(reports["row"].implode()), label=0)
    latest = pl.max("known_at"), pl.col("open_ended").all()
    # A report that only confirms another seldom repeats its typology.
    typology = pl.col("typology").drop_nulls().last()
    settled = [
        verdicts.select(_OUTCOME).filter(~is_shared),
        reports.sort("known_at", "typology").group_by("row", "label").agg(*latest, typology),
        clearances.group_by("row").agg(pl.first("label"), *latest),
    ]
    return pl.concat(settled, how="diagonal")


def _overruled(verdicts: pl.DataFrame) -> pl.Series:
    """The `verdict` numbers of the reports that later clearances cover from end to end."""
    if "first" not in verdicts.columns:
        verdicts = verdicts.with_columns(first=0, last=0, active_from=pl.lit(None, pl.Int64))
    clearances = verdicts.filter(label=0).select(
        "row", cleared_at="known_at", cleared_from="first", cleared_to="last"
    )
    cleared_at, cleared_from, cleared_to = map(pl.col, ("cleared_at", "cleared_from", "cleared_to"))
    pairs = (
        verdicts.filter(label=1)
        .join(clearances.drop_nulls("cleared_at"), on="row")
        .filter(
            (cleared_at > pl.col("known_at")).fill_null(True),
            # Nobody can clear what has not begun. A date alone reads as its day's midnight.
            (cleared_at + DAY > pl.col("active_from")).fill_null(True),
            cleared_from <= pl.col("last"),
            cleared_to >= pl.col("first"),
        )
        .sort("cleared_from")
    )
    covered_until = cleared_to.cum_max().shift().over("verdict").fill_null(pl.col("first") - 1)
    reports = (
        pairs.with_columns(leaves_gap=cleared_from > covered_until + 1)
        .group_by("verdict")
        .agg(pl.any("leaves_gap"), reaches_end=(cleared_to >= pl.col("last")).any())
    )
    return reports.filter("reaches_end", leaves_gap=False)["verdict"]


def with_label_files(column: pl.DataFrame, listed: pl.DataFrame) -> pl.DataFrame:
    """The verdicts of a label column and of its label files, in LABEL_SCHEMA."""
    return pl.concat([not_overridden(column, listed), listed])


def not_overridden(column: pl.DataFrame, listed: pl.DataFrame) -> pl.DataFrame:
    """The verdicts of a label column that its label files leave.

    The files exist to correct the column. So the column's label goes where a file says otherwise,
    unless that file's `known_at` tells which of the two came first.
    """
    opposing = listed.select(
        "id", "active_from", "active_to", label=1 - pl.col("label"), at="known_at"
    )
    # Where the column labels one time of a node, a verdict on other times does not oppose it.
    time = pl.col("time")
    elsewhen = (time < pl.col("active_from")) | (time > pl.col("active_to"))
    opposed = (
        column.select("id", "label", "known_at", time="active_from")
        .with_row_index("place")
        .filter(pl.col("id").is_in(listed["id"].implode()))
        .join(opposing, on=["id", "label"])
        .filter(~elsewhen.fill_null(False))
    )
    overridden = opposed.filter(pl.col("at").is_null() | (pl.col("at") == pl.col("known_at")))
    return without_rows(column, overridden["place"])


def contradictions(labels: pl.DataFrame) -> pl.DataFrame:
    """The clearances that only the user can weigh against a report, which has the suffix `_right`.

    Without dates, nothing says whether one corrects the other. With equal dates in one file, the
    export is at fault. Two files may well disagree on one day, and then the report stands.
    """
    is_undated = pl.col("known_at").is_null()
    labels = _disputed(labels).with_columns(within=pl.when(~is_undated).then("file"))
    key = [*_SUBJECT, "known_at", "within"]
    reports = labels.filter(label=1).unique(key, keep="first")
    return labels.filter(label=0).join(reports, on=key, nulls_equal=True)


def count_disputes(labels: pl.DataFrame) -> int:
    """How many ids, each with its activity dates, were called both illicit and licit."""
    subjects = _disputed(labels).group_by(_SUBJECT).agg(pl.n_unique("label"))
    return len(subjects.filter(label=2))


def _disputed(labels: pl.DataFrame) -> pl.DataFrame:
    """The verdicts on ids that have a report, which are few among millions."""
    reported = labels.select("id", "label").filter(label=1)["id"]
    return labels.filter(pl.col("id").is_in(reported.implode()))
