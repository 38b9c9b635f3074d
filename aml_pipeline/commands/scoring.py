"""`aml score`, `aml alerts` and `aml explain`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
import polars as pl

from aml_pipeline.admission.start import start_run
from aml_pipeline.commands.bucket_destinations import check_format, destination_at
from aml_pipeline.commands.console import progress_on_stderr
from aml_pipeline.commands.destinations import Destination, source_patterns
from aml_pipeline.commands.ledger import refuse_held
from aml_pipeline.commands.moments import read_moment
from aml_pipeline.commands.nights import following_night
from aml_pipeline.engine.activity import at_work
from aml_pipeline.errors import CorrectionsWaitError, OutageError, UserError
from aml_pipeline.model.archive import Archive
from aml_pipeline.model.summaries import ScoresRecord
from aml_pipeline.reports.spreadsheets import write_table
from aml_pipeline.scoring.given_files import score_files
from aml_pipeline.scoring.issued import read_scores
from aml_pipeline.settings.clock import Clock
from aml_pipeline.settings.home import Home
from aml_pipeline.settings.reading import parse_assignments

if TYPE_CHECKING:
    from aml_pipeline.alerts.build import Alert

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
    config: Path | None,
    dataset: str,
    files: Sequence[Path],
    out: Path | str,
    assignments: Sequence[str],
) -> None:
    home, overrides = Home.locate(config), parse_assignments(assignments)
    check_format(out, ".parquet", ".csv")
    archive, paths = _archive(home, dataset), [file.resolve() for file in files]
    archive.champion()
    source = home.settings(dataset, overrides=overrides).source
    destination = destination_at(home, out, also_read=[*paths, *source_patterns(source).values()])
    destination.check()
    if paths:
        with at_work(home), progress_on_stderr() as log:
            run = start_run(home, dataset, overrides=overrides, labels=False, log=log)
            record = score_files(run, paths)
        _write_scores([record], destination)
        return
    with following_night(home, dataset) as night:
        unfinished = _issue_new_periods(home, dataset, overrides)
        records, is_new = night.close()
        if not is_new:
            click.echo("Nothing is new, so the latest scores are written again.", err=True)
        _write_scores(records, destination)
    _score_in_shadow(home, dataset, overrides)
    if unfinished:
        raise unfinished
    refuse_held(home, dataset, "default", overrides, for_scoring=True)


def _issue_new_periods(
    home: Home, dataset: str, overrides: Mapping[str, Any]
) -> CorrectionsWaitError | None:
    """Corrections that have to wait fail the command, but only once the night is written."""
    with progress_on_stderr():
        from aml_pipeline.orchestration.launch import run_scoring

        try:
            run_scoring(home, dataset, overrides)
        except CorrectionsWaitError as error:
            return error
    return None


def _score_in_shadow(home: Home, dataset: str, overrides: Mapping[str, Any]) -> None:
    """The night is written by now, and stands whatever becomes of the challenger."""
    with progress_on_stderr() as log:
        from aml_pipeline.orchestration.launch import run_shadow

        try:
            run_shadow(home, dataset, overrides)
        except (UserError, OutageError) as error:
            log(f"Warning: the night is issued, but the challenger failed to score it. {error}")


def _write_scores(records: list[ScoresRecord], destination: Destination) -> None:
    tables = [read_scores(record).select(_COLUMNS.names()).cast(_COLUMNS) for record in records]
    table = pl.concat([_COLUMNS.to_frame(), *tables])
    with destination.writing() as draft:
        write_table(table, draft)
    counts = f"{len(table):,} cases, {table['flagged'].sum():,} flagged"
    click.echo(f"{counts}: {destination}", err=True)


def export_alerts(
    config: Path | None,
    dataset: str,
    out: Path | str,
    since: str | None,
    history: bool,
    verdicts: bool,
) -> None:
    from aml_pipeline.reports.alert_files import write_alerts
    from aml_pipeline.scoring.alerts import current_alerts, read_alerts

    check_format(out, ".parquet", ".csv", *([] if verdicts else [".html"]))
    home = Home.locate(config)
    archive = _archive(home, dataset)
    destination = destination_at(home, out, labels_of=dataset if verdicts else None)
    destination.check()
    recipe = archive.card(archive.champion()).cases
    records = sorted(archive.alerts.all(), key=lambda record: -record.summary["period"])
    if since:
        start = recipe.read_night(read_moment(since, "--since"), "--since")
        records = [r for r in records if r.summary["period"] + r.summary["period_length"] > start]
    standing = current_alerts(records)
    if verdicts:
        _write_sheet(home, dataset, recipe.clock, standing, destination)
        return
    alerts = read_alerts(records) if history else standing
    with destination.writing() as draft:
        write_alerts(alerts, dataset, draft)
    click.echo(f"{len(alerts):,} alerts: {out}", err=True)


def _write_sheet(
    home: Home, dataset: str, clock: Clock, standing: list["Alert"], destination: Destination
) -> None:
    from aml_pipeline.reports.verdict_sheets import SheetLayout
    from aml_pipeline.scoring.review import rows_to_review

    layout = SheetLayout.of(home.settings(dataset).source, clock)
    alerts = [alert for alert in standing if alert["status"] != "withdrawn"]
    with at_work(home), progress_on_stderr():
        rows = rows_to_review(home, dataset, alerts, layout.labelled)
    with destination.writing() as draft:
        layout.write(rows, draft)
    listed = rows["alert_id"].n_unique()
    click.echo(f"{listed:,} alerts: {destination}\n{layout.instructions()}", err=True)
    if listed < len(alerts):
        click.echo(f"{len(alerts) - listed:,} more have no payments left in the dataset.", err=True)


def explain_account(config: Path | None, dataset: str, identity: str, as_of: str | None) -> None:
    from aml_pipeline.scoring.explain import explain

    moment = read_moment(as_of, "--as-of") if as_of else None
    click.echo(explain(_archive(Home.locate(config), dataset), identity, moment))


def _archive(home: Home, dataset: str) -> Archive:
    home.settings(dataset)  # refuses a name that is not a dataset
    return Archive(home, dataset)
