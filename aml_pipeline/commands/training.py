"""`aml run`."""

import json
from collections.abc import Sequence
from pathlib import Path

import click

from aml_pipeline.commands.console import progress_on_stderr
from aml_pipeline.settings.home import Home
from aml_pipeline.settings.reading import parse_assignments


def train(
    config: Path | None,
    dataset: str,
    preset: str,
    select: Sequence[str],
    assignments: Sequence[str],
    as_json: bool,
) -> None:
    home, overrides = Home.locate(config), parse_assignments(assignments)
    settings = home.settings(dataset, preset, overrides)
    with progress_on_stderr():
        from aml_pipeline.orchestration.launch import RunFailedError, run_training

        try:
            made = run_training(home, dataset, preset, overrides, select)
        except RunFailedError as error:
            raise click.ClickException(str(error)) from error
    evaluation = made.get("evaluation", {})
    if as_json:
        answer = {
            "dataset": dataset,
            "protocol": settings.split.protocol,
            "champion_version": None,
            "report": None,
            "results": evaluation.get("results", []),
        }
        click.echo(json.dumps(answer))
    elif evaluation:
        click.echo(
            f"\n{evaluation['comparison']}\n\nPredictions and charts: {evaluation['folder']}"
        )
