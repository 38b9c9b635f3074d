"""Reads the records of audit samples.

A record has three files:

    frame     A row for each case that could be drawn: case_id, period, score, flagged, stratum
              (its place in the summary's `strata`), chance and drawn.
    sheet     A row for each drawn case and each thing that its verdict must name: case_id, id, and
              the `first` and `last` time of the activity.
    earlier   The verdicts that those rows had at the draw: case_id, id, file, label and known_at.
"""

import polars as pl

from aml_pipeline.model.records import DatasetRecords
from aml_pipeline.model.summaries import SampleRecord

FRAME, SHEET, EARLIER = "frame.parquet", "sheet.parquet", "earlier.parquet"
_DRAWN = pl.Schema({"case_id": pl.String(), "chance": pl.Float64()})


def audit_samples(records: DatasetRecords) -> list[SampleRecord]:
    return [record for record in records.samples.all() if record.summary["purpose"] == "audit"]


def scan_frame(sample: SampleRecord) -> pl.LazyFrame:
    return pl.scan_parquet(sample.path(FRAME), glob=False)


def drawn_cases(samples: list[SampleRecord]) -> pl.DataFrame:
    """The `case_id` of each case that a sample drew, and its `chance` to be drawn by any of them.

    The draws are independent, so a case in several frames had a chance in each.
    """
    if not samples:
        return _DRAWN.to_frame()
    frames = pl.concat(scan_frame(sample) for sample in samples)
    return (
        frames.join(frames.filter("drawn"), "case_id", "semi")
        .group_by("case_id")
        .agg(chance=1 - (1 - pl.col("chance")).product())
        .sort("case_id")
        .collect()
    )
