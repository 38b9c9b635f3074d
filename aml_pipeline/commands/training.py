"""`aml run`."""

import json
from collections.abc import Sequence
from pathlib import Path

import click

from aml_pipeline.commands.console import progress_on_stderr
from aml_pipeline.commands.ledger import refuse_held
from aml_pipeline.model.archive import Archive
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
        from aml_pipeline.orchestration.launch import run_training

        made = run_training(home, dataset, preset, overrides, select)
    evaluation, report = made.get("evaluation", {}), made.get("report", {}).get("file")
    archive = Archive(home, dataset)
    champion = archive.standing().champion
    if as_json:
        answer = {
            "dataset": dataset,
            "protocol": settings.split.protocol,
            "champion_version": champion and str(champion),
            "champion_checked": champion and archive.is_checked(champion),
            "report": report,
            "results": evaluation.get("results", []),
        }
        click.echo(json.dumps(answer))
    elif evaluation:
        click.echo(f"\n{evaluation['comparison']}\n\nPredictions: {evaluation['folder']}")
    if report and not as_json:
        click.echo(f"Report: {report}")
    refuse_held(home, dataset, preset, overrides)
