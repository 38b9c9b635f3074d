"""`aml admit` and `aml held`, and the status of every command while rows are held."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import click
import polars as pl

from aml_pipeline.admission.readings import scoring_source, shelf_of, training_source
from aml_pipeline.admission.step import admit_dataset, failed_checks, gone_note, held_report
from aml_pipeline.commands.bucket_destinations import check_format, destination_at
from aml_pipeline.commands.console import progress_on_stderr
from aml_pipeline.commands.terminal import printable, show
from aml_pipeline.engine.activity import at_work
from aml_pipeline.engine.run import Run
from aml_pipeline.errors import HeldRowsError, UserError
from aml_pipeline.ledger.editing import Selection, admit_held
from aml_pipeline.ledger.held import held_rows
from aml_pipeline.ledger.published import as_written
from aml_pipeline.ledger.side_checks import faulty_sides, side_warnings, waiting_note
from aml_pipeline.ledger.version import LedgerVersion
from aml_pipeline.reports.spreadsheets import write_table
from aml_pipeline.settings.home import Home
from aml_pipeline.settings.sources import PaymentsSource
from aml_pipeline.sources.tables import BATCH
from aml_pipeline.validation.rules import PARTY_RULES


def ledger_run(config: Path | None, dataset: str) -> Run:
    """A run that has pinned nothing, of a dataset that has a ledger."""
    home = Home.locate(config)
    run = Run(home, dataset, "default", home.settings(dataset), sources={})
    if not isinstance(run.settings.source, PaymentsSource):
        raise UserError(f"{dataset} is a graph. It has no ledger, and is read whole for each run.")
    return run


def refuse_held(
    home: Home, dataset: str, preset: str, overrides: Mapping[str, Any], for_scoring: bool = False
) -> None:
    """Call it last, since the sound rows go on."""
    run = Run(home, dataset, preset, home.settings(dataset, preset, overrides), sources={})
    if isinstance(run.settings.source, PaymentsSource):
        source = scoring_source(run) if for_scoring else training_source(run)
        _refuse_held(run, shelf_of(run).latest(source))


def _refuse_held(run: Run, ledger: LedgerVersion) -> None:
    if failed := failed_checks(run, ledger):
        failures = [check.message for check in failed]
        if all(check.rule in PARTY_RULES for check in failed):
            heading = f"{run.dataset} went on, but its accounts, owners or customers have faults."
            raise HeldRowsError(printable("\n".join([heading, *failures])))
        heading = f"The sound rows of {run.dataset} went on, but its ledger holds others back."
        ways = (
            f"`aml held {run.dataset} --out held.csv` lists them all, and "
            f"`aml forget {run.dataset} --held` drops them."
        )
        raise HeldRowsError(printable("\n".join([heading, *failures, ways])))


def admit(
    config: Path | None,
    dataset: str,
    held: bool,
    rules: Sequence[str],
    files: Sequence[str],
    anew: bool,
) -> None:
    run = ledger_run(config, dataset)
    shelf = shelf_of(run)
    with at_work(run.home), progress_on_stderr() as run.log, shelf.lock:
        before = shelf.latest(training_source(run)).contents.payment_count
        # Only what the user could have seen is admitted by hand, so this comes before the news.
        if held or rules or files:
            released = [admit_held(ledger, Selection(rules, files)) for ledger in shelf.all()]
            if not any(released):
                raise UserError(
                    f"Nothing that can be admitted as it is matches. See `aml held {dataset}`."
                )
        admitted = admit_dataset(run, for_scoring=False, accept_losses=anew)
        for warning in side_warnings(admitted.ledger):
            run.log(warning)
    ledger = admitted.ledger
    payments, span = ledger.contents.payment_count, ledger.contents.span
    during = f", from {' to '.join(map(ledger.clock.write, span))}" if span else ""
    click.echo(
        f"Files read: {admitted.files_read:,}, with {admitted.rows_read:,} rows. Earlier rows that "
        f"were replaced or expired: {admitted.rows_removed:,}.\n"
        f"The ledger of {dataset} has {payments:,} payments "
        f"({payments - before:+,}){during}."
    )
    _refuse_held(run, ledger)


def show_held(config: Path | None, dataset: str, out: str | None) -> None:
    run = ledger_run(config, dataset)
    shelf = shelf_of(run)
    # These are one ledger, unless the settings have changed since the champion was trained.
    found = (shelf.latest(source) for source in (scoring_source(run), training_source(run)))
    ledgers = list({one.name: one for one in found if one.number is not None}.values())
    if not ledgers:
        raise UserError(f"{dataset} has no ledger yet. Run `aml admit {dataset}`.")
    if out:
        check_format(out, ".parquet", ".csv")
        tables = [
            pl.concat([held_rows(one), faulty_sides(one)], how="diagonal").with_columns(
                as_written(pl.col("time"), one.clock)
            )
            for one in ledgers
        ]
        rows = pl.concat(tables, how="vertical_relaxed").drop(BATCH).unique(maintain_order=True)
        with destination_at(run.home, out).writing() as draft:
            write_table(rows, draft)
    messages = dict.fromkeys(message for one in ledgers for message in held_report(run, one))
    show("\n".join(messages) or "Nothing is held.")
    notes = [*side_warnings(ledgers[0]), waiting_note(ledgers[0]), gone_note(ledgers[0], dataset)]
    for note in filter(None, notes):
        show(note)
