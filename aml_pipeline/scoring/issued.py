"""Reads the records of issued scores."""

import polars as pl

from aml_pipeline.evaluation.alert_rule import AlertRule
from aml_pipeline.model.summaries import ScoresRecord

SCORES, PROFILE, ALERTS = "scores.parquet", "profile.json", "alerts.json"


def issued_rule(record: ScoresRecord, todays: AlertRule) -> AlertRule:
    """The rule under which the scores were issued."""
    summary = record.summary
    if "budget" in summary:
        return AlertRule(summary["budget"], summary["threshold"])
    # Format 1 marks the cases within the budget, but does not say what the budget was.
    marked = int(pl.read_parquet(record.path(SCORES), glob=False)["in_budget"].sum())
    is_unchanged = marked == min(todays.places(summary["cases"]), summary["cases"])
    return AlertRule(todays.budget if is_unchanged else marked, summary["threshold"])


def read_scores(record: ScoresRecord) -> pl.DataFrame:
    return scan_scores(record).collect()


def scan_scores(record: ScoresRecord) -> pl.LazyFrame:
    scores, summary = pl.scan_parquet(record.path(SCORES), glob=False), record.summary
    if "in_budget" in scores.collect_schema():  # as release 0.1.0 recorded it
        scores = scores.with_columns(alerted=pl.col("flagged") & pl.col("in_budget"))
    return scores.drop("in_budget", strict=False).with_columns(
        threshold=pl.lit(summary["threshold"], pl.Float64),
        model_version=summary["version"],
        input_digest=pl.lit(summary["input_digest"]),
    )
