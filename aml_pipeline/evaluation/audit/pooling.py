"""Pools the answers of several audit samples, whose frames may overlap."""

import polars as pl

_POOLED = pl.Schema(
    {"case_id": pl.String(), "chance": pl.Float64(), "asked": pl.Float64(), "label": pl.Int8()}
)


def pool(returned: list[tuple[pl.LazyFrame, pl.DataFrame]]) -> pl.DataFrame:
    """A row for each case in any of these frames, each of which comes with its answers.

    A sheet's order is random, so one that is half filled in counts as a sample of half the size.

    chance   The case's chance of an answer, from all samples together.
    asked    That chance once the draws are known: 0 unless the case was drawn.
    label    The latest sample's answer, or null.
    """
    if not returned:
        return _POOLED.to_frame()
    in_any = 1 - (1 - pl.col("chance", "asked")).product()
    return (
        pl.concat(_with_answers(frame, answers) for frame, answers in returned)
        .group_by("case_id")
        .agg(in_any.name.keep(), pl.col("label").drop_nulls().last())
        .collect()
    )


def _with_answers(frame: pl.LazyFrame, answers: pl.DataFrame) -> pl.LazyFrame:
    filled_in = len(answers) / pl.col("drawn").sum()
    cases = frame.select("case_id", pl.col("chance") * filled_in, asked=pl.col("drawn") * filled_in)
    return cases.join(answers.lazy(), "case_id", "left").cast(_POOLED)
