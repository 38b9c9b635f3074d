"""The scores and alerts that stand, as tables for notebooks and for a team's own assets."""

from collections.abc import Collection, Iterable
from typing import TypeVar

import polars as pl

from aml_pipeline.model.archive import Archive
from aml_pipeline.model.summaries import AlertsRecord, ScoresRecord
from aml_pipeline.reports.alert_files import alerts_table
from aml_pipeline.scoring.alerts import current_alerts
from aml_pipeline.scoring.issued import scan_scores

_Record = TypeVar("_Record", ScoresRecord, AlertsRecord)
_SCORES = pl.Schema(
    {
        "period": pl.String(),
        "case_id": pl.String(),
        "score": pl.Float64(),
        "flagged": pl.Boolean(),
        "alerted": pl.Boolean(),
        "rank": pl.Int64(),
        "threshold": pl.Float64(),
        "model_version": pl.Int64(),
    }
)


def scores(archive: Archive, periods: Collection[str] | None = None) -> pl.LazyFrame:
    """The latest scores of the periods with these names, or of all."""
    tables = [
        scan_scores(record)
        .with_columns(period=pl.lit(record.summary["period_name"]))
        .select(_SCORES.names())
        .cast(_SCORES)
        for record in _of_periods(archive.latest_scores().values(), periods)
    ]
    return pl.concat([_SCORES.to_frame().lazy(), *tables])


def alerts(archive: Archive, periods: Collection[str] | None = None) -> pl.LazyFrame:
    """The latest revision of each alert of the periods with these names, or of all."""
    return alerts_table(current_alerts(_of_periods(archive.alerts.all(), periods))).lazy()


def _of_periods(records: Iterable[_Record], periods: Collection[str] | None) -> list[_Record]:
    """In order of time. A period's revisions keep their order."""
    chosen = (r for r in records if periods is None or r.summary["period_name"] in periods)
    return sorted(chosen, key=lambda record: record.summary["period"])
