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
_DRAWN = pl.Schema({"case_id": pl.String(), "label": pl.Int8()})


def audit_samples(records: DatasetRecords) -> list[SampleRecord]:
    return [record for record in records.samples.all() if record.summary["purpose"] == "audit"]


def scan_frame(sample: SampleRecord) -> pl.LazyFrame:
    return pl.scan_parquet(sample.path(FRAME), glob=False)


def drawn_cases(samples: list[SampleRecord]) -> pl.DataFrame:
    """A drawn case's `case_id`, once with each `label` that its audit may have given it.

    A label that the case had at the draw is left out, since the audit did not lead to it.
    """
    found = [_DRAWN.to_frame()]
    for sample in samples:
        drawn = scan_frame(sample).filter("drawn").select("case_id").collect()
        earlier = pl.read_parquet(sample.path(EARLIER), glob=False)
        possible = drawn.join(pl.DataFrame({"label": [0, 1]}), how="cross").cast(_DRAWN)
        found.append(possible.join(earlier, _DRAWN.names(), "anti"))
    return pl.concat(found).unique()
