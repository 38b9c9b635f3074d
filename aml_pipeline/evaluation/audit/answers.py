"""Which verdicts are the answers to an audit sample.

A drawn case may also have a verdict because a rule or an alert picked it. Such verdicts are mostly
reports, so counting them for a row that is still blank would flatter the model. Only a verdict that
is new since the draw is an answer, and only in a file that shows itself to hold the sheet.
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

_VERDICT = ["case_id", "id", "file", "label", "known_at"]
_STRAYS = 0.1  # the share of a sheet's verdicts that may be about other cases
_COINCIDENCE = 1e-3  # verdicts that would all fall on drawn cases this often are not yet a sheet


@dataclass(frozen=True)
class Draw:
    """An audit sample, with the tables that `model/samples.py` describes."""

    frame: pl.LazyFrame
    sheet: pl.DataFrame
    earlier: pl.DataFrame
    verdicts_by_file: dict[str, int]  # at the draw


def verdicts_on(sheet: pl.DataFrame, labels: pl.DataFrame) -> pl.DataFrame:
    """The verdicts that cover a sheet's rows. For each row, the one that fits best comes last."""
    middle = (pl.col("first") + pl.col("last")) // 2
    covers = (pl.col("active_from") <= middle).fill_null(True) & (
        middle <= pl.col("active_to")
    ).fill_null(True)
    found = sheet.join(labels, "id").filter(covers)
    return found.sort("active_from", "known_at", "file", "line").select(_VERDICT)


def find_answers(
    draws: list[Draw], labels: pl.DataFrame, verdicts_by_file: dict[str, int]
) -> list[pl.DataFrame]:
    """For each draw, the `case_id` and `label` of the cases that have been answered."""
    returned = returned_verdicts(draws, labels, verdicts_by_file)
    return [_of_cases(draw.sheet, own) for draw, own in zip(draws, returned, strict=True)]


def returned_verdicts(
    draws: list[Draw], labels: pl.DataFrame, verdicts_by_file: dict[str, int]
) -> list[pl.DataFrame]:
    """For each draw, the verdicts that came back on its sheet.

    `labels` must have every verdict on the sheets' ids, and `verdicts_by_file` counts all.
    """
    # An audit may draw all of our alerts, and their own sheet would then pass for a part of its.
    labels = labels.filter(pl.col("origin").ne_missing("alerts"))
    fresh = [_without(verdicts_on(draw.sheet, labels), draw.earlier) for draw in draws]
    pairs = list(zip(draws, fresh, strict=True))
    sheets = [_sheet_files(draw, verdicts, verdicts_by_file) for draw, verdicts in pairs]
    answers = []
    for (draw, verdicts), own in zip(pairs, sheets, strict=True):
        files = own | (_files_with_most(draw, verdicts) - set().union(*sheets))
        answers.append(verdicts.filter(pl.col("file").is_in(files)))
    return answers


def overturned_labels(draw: Draw, returned: pl.DataFrame, labels: pl.DataFrame) -> set[int]:
    """The labels that another verdict gave to a row which the audit answered otherwise."""
    answers = returned.unique(["case_id", "id"], keep="last")
    pairs = verdicts_on(draw.sheet, labels).join(answers, ["case_id", "id"], suffix="_answered")
    return set(pairs.filter(pl.col("label") != pl.col("label_answered"))["label"])


def _without(verdicts: pl.DataFrame, earlier: pl.DataFrame) -> pl.DataFrame:
    """A verdict that is now there twice is new once."""
    repeat = pl.int_range(pl.len()).over(_VERDICT).alias("repeat")
    now, then = verdicts.with_columns(repeat), earlier.with_columns(repeat)
    return now.join(then, now.columns, "anti", nulls_equal=True, maintain_order="left")


def _sheet_files(draw: Draw, fresh: pl.DataFrame, verdicts_by_file: dict[str, int]) -> set[str]:
    """The files in which nearly all verdicts, or nearly all added ones, are about drawn cases."""
    drawn = draw.frame.filter("drawn").select("case_id", "chance").collect()
    files = set()
    for (file,), verdicts in fresh.group_by("file"):
        held = verdicts_by_file[file]
        added = held - draw.verdicts_by_file.get(file, 0)
        # Two drawn accounts may share a payment, and then its verdict is here for both.
        counts = np.array([len(verdicts), verdicts["id"].n_unique()])
        fits = any((abs(counts - whole) <= _STRAYS * whole).any() for whole in (held, added))
        if fits and drawn.join(verdicts, "case_id", "semi")["chance"].product() < _COINCIDENCE:
            files.add(file)
    return files


def _files_with_most(draw: Draw, fresh: pl.DataFrame) -> set[str]:
    """Nothing but the audit answers most of the drawn cases, whatever else a file has gained."""
    cases = fresh.group_by("file").agg(pl.n_unique("case_id"))
    return set(cases.filter(pl.col("case_id") > draw.sheet["case_id"].n_unique() / 2)["file"])


def _of_cases(sheet: pl.DataFrame, verdicts: pl.DataFrame) -> pl.DataFrame:
    """A case with several rows is illicit if any is, and licit only if all are."""
    standing = verdicts.unique(["case_id", "id"], keep="last")
    label = pl.col("label")
    return (
        sheet.join(standing, ["case_id", "id"], "left")
        .group_by("case_id")
        .agg(label.max(), is_complete=label.null_count() == 0)
        .filter((label == 1) | pl.col("is_complete"))
        .drop("is_complete")
    )
