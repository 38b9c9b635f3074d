"""Reads the records of what a challenger scored in the shadow."""

import polars as pl

from aml_pipeline.model.archive import Archive
from aml_pipeline.model.summaries import ShadowRecord

SHADOW = "shadow.parquet"  # case_id, score, rank, would_alert and disputed
_DISPUTED = pl.Schema({"period": pl.Int64(), "case_id": pl.String()})


def issued_by_champion(archive: Archive) -> dict[int, int]:
    """For each period whose alerts today's champion issued, the record of their scores."""
    champion = archive.standing().champion
    issued = (record.summary for record in archive.latest_alerts().values())
    return {a["period"]: a["scores_record"] for a in issued if a["version"] == champion}


def standing_shadows(archive: Archive) -> dict[int, ShadowRecord]:
    """By period. A record lapses when either model is replaced, or its period is corrected."""
    challenger, issued = archive.standing().challenger, issued_by_champion(archive)
    return {
        record.summary["period"]: record
        for record in archive.shadows.all()
        if record.summary["version"] == challenger
        and record.summary["scores_record"] == issued.get(record.summary["period"])
    }


def disputed_cases(archive: Archive) -> pl.DataFrame:
    """The `period` and `case_id` of each issued case that the challenger disputes."""
    tables = (
        pl.scan_parquet(record.path(SHADOW), glob=False)
        .filter("disputed")
        .select(pl.lit(period, pl.Int64).alias("period"), "case_id")
        for period, record in standing_shadows(archive).items()
    )
    return pl.concat([_DISPUTED.to_frame().lazy(), *tables]).collect()
