"""`aml score`, `aml alerts` and `aml explain`."""

from collections.abc import Sequence
from datetime import date
from pathlib import Path

import click
import polars as pl

from aml_pipeline.commands.console import progress_on_stderr
from aml_pipeline.errors import UserError
from aml_pipeline.reports.spreadsheets import check_destination, write_table
from aml_pipeline.settings.clock import parse_moment
from aml_pipeline.settings.home import Home
from aml_pipeline.settings.reading import parse_assignments
from aml_pipeline.steps.archive import Archive
from aml_pipeline.steps.run import Run
from aml_pipeline.steps.scores import read_scores, score_files

_COLUMNS = pl.Schema(
    {
        "case_id": pl.String(),
        "score": pl.Float64(),
        "flagged": pl.Boolean(),
        "rank": pl.Int64(),
        "threshold": pl.Float64(),
        "model_version": pl.Int64(),
    }
)


def score(
    config: Path | None, dataset: str, files: Sequence[Path], out: Path, assignments: Sequence[str]
) -> None:
    home, overrides = Home.locate(config), parse_assignments(assignments)
    check_destination(out)
    archive = _archive(home, dataset)
    archive.champion()
    with progress_on_stderr() as log:
        run = Run.start(home, dataset, overrides=overrides, labels=False)
        paths = [file.resolve() for file in files]
        if out.resolve() in [*paths, *(Path(source).resolve() for source in run.sources)]:
            raise UserError(f"--out {out} would overwrite an input. Choose another name.")
        if paths:
            run.log = log
            records = [score_files(run, paths)]
        else:
            from aml_pipeline.orchestration.launch import run_scoring

            numbers = run_scoring(home, dataset, overrides).get("scores", {}).get("records", [])
            records = [archive.scores[number] for number in numbers]
    tables = [read_scores(record).select(_COLUMNS.names()).cast(_COLUMNS) for record in records]
    table = pl.concat([_COLUMNS.to_frame(), *tables])
    write_table(table, out)
    found = (
        f"{len(table):,} cases, {table['flagged'].sum():,} flagged" if records else "Nothing is new"
    )
    click.echo(f"{found}: {out}", err=True)


def export_alerts(
    config: Path | None, dataset: str, out: Path, since: str | None, history: bool, verdicts: bool
) -> None:
    from aml_pipeline.reports.alert_files import write_alerts, write_verdict_sheet
    from aml_pipeline.steps.alerts import read_alerts, standing_alerts

    check_destination(out, (".parquet", ".csv") if verdicts else (".parquet", ".csv", ".html"))
    archive = _archive(Home.locate(config), dataset)
    recipe = archive.card(archive.champion()).cases
    records = sorted(archive.alerts.all(), key=lambda record: -record.summary["period"])
    if since:
        start = recipe.clock.read(_moment(since, "--since"), "--since")
        records = [r for r in records if r.summary["period"] + r.summary["period_length"] > start]
    alerts = read_alerts(records) if history else list(standing_alerts(records).values())
    if verdicts:
        write_verdict_sheet(alerts, recipe, out)
    else:
        write_alerts(alerts, dataset, out)
    click.echo(f"{len(alerts):,} alerts: {out}", err=True)


def explain_account(config: Path | None, dataset: str, identity: str, as_of: str | None) -> None:
    from aml_pipeline.steps.explain import explain

    moment = _moment(as_of, "--as-of") if as_of else None
    click.echo(explain(_archive(Home.locate(config), dataset), identity, moment))


def _archive(home: Home, dataset: str) -> Archive:
    home.settings(dataset)  # refuses a name that is not a dataset
    return Archive(home, dataset)


def _moment(text: str, option: str) -> float | date:
    try:
        return parse_moment(text)
    except ValueError as error:
        raise UserError(f"{option} is {text!r}: {error}.") from None
