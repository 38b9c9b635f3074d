"""Alerts for investigators: a table or a page."""

from pathlib import Path

import polars as pl

from aml_pipeline.alerts.build import Alert
from aml_pipeline.reports.pages import render_page
from aml_pipeline.reports.spreadsheets import write_table

_REASON = {"feature": pl.String, "family": pl.String, "share": pl.Float64, "text": pl.String}
_PAYMENT = dict.fromkeys(("id", "time", "sender", "receiver", "currency"), pl.String)
_SCHEMA = pl.Schema(
    {
        "alert_id": pl.String(),
        "period": pl.String(),
        "rank": pl.Int64(),
        "account": pl.String(),
        "score": pl.Float64(),
        "status": pl.String(),
        "revision": pl.Int64(),
        "about": pl.String(),
        "reasons": pl.List(pl.Struct(_REASON)),
        "case_ids": pl.List(pl.String),
        "payments": pl.List(pl.Struct({**_PAYMENT, "amount": pl.Float64, "flagged": pl.Boolean})),
        "threshold": pl.Float64(),
        "model_version": pl.Int64(),
        "input_digest": pl.String(),
    }
)


def alerts_table(alerts: list[Alert]) -> pl.DataFrame:
    return pl.DataFrame(alerts, _SCHEMA)


def write_alerts(alerts: list[Alert], dataset: str, path: Path) -> None:
    """As Parquet, CSV or HTML, by the file's extension."""
    if path.suffix.lower() == ".html":
        path.write_text(
            render_page("alerts.html", alerts=alerts, dataset=dataset), encoding="utf-8"
        )
        return
    table = alerts_table(alerts)
    if path.suffix.lower() == ".csv":
        table = table.with_columns(
            pl.col("reasons").list.eval(pl.element().struct["text"]).list.join(" | "),
            pl.col("payments").list.eval(pl.element().struct["id"]).list.join(" | "),
            pl.col("case_ids").list.join(" | "),
        )
    write_table(table, path)
