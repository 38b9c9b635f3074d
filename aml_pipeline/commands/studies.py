"""`aml study`."""

import json
from collections.abc import Sequence
from pathlib import Path

import click

from aml_pipeline.commands.console import progress_on_stderr
from aml_pipeline.commands.ledger import refuse_held
from aml_pipeline.settings.home import Home
from aml_pipeline.settings.reading import parse_assignments
from aml_pipeline.studies.catalog import find_study

_ANSWERED = ("report", "folder", "trained", "reused", "skipped", "settings", "results")


def run_study(
    config: Path | None,
    dataset: str,
    study: str,
    preset: str,
    assignments: Sequence[str],
    as_json: bool,
) -> None:
    home, overrides = Home.locate(config), parse_assignments(assignments)
    job = f"study_{find_study(study).name}"
    home.settings(dataset, preset, overrides)  # names a mistake before Dagster is imported
    with progress_on_stderr():
        from aml_pipeline.orchestration.launch import run_job

        made = run_job(home, dataset, job, overrides, preset)[job]
    if as_json:
        answer = {"dataset": dataset, "study": study} | {name: made[name] for name in _ANSWERED}
        click.echo(json.dumps(answer))
    else:
        click.echo(f"\n{made['tables']}\n\nReport: {made['report']}")
    refuse_held(home, dataset, preset, overrides)
