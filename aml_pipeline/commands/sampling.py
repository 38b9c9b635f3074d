"""`aml sample`."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import click

from aml_pipeline.admission.start import start_run
from aml_pipeline.cases.build import CaseRecipe
from aml_pipeline.commands.bucket_destinations import check_format, destination_at
from aml_pipeline.commands.console import progress_on_stderr
from aml_pipeline.commands.destinations import Destination, source_patterns
from aml_pipeline.commands.moments import read_moment
from aml_pipeline.engine.activity import at_work
from aml_pipeline.errors import UserError
from aml_pipeline.reports.verdict_sheets import SheetLayout
from aml_pipeline.scoring.audit_frame import ScoredCases
from aml_pipeline.scoring.sampling import draw_sample
from aml_pipeline.settings.home import Home
from aml_pipeline.settings.reading import parse_assignments
from aml_pipeline.settings.remotes import Sql
from aml_pipeline.settings.sources import Source
from aml_pipeline.training.tables import SourceTables, ValidatedTables


def draw_audit_sample(
    config: Path | None,
    dataset: str,
    size: int,
    out: str,
    since: str | None,
    until: str | None,
    seed: int | None,
    assignments: Sequence[str],
) -> None:
    home, overrides = Home.locate(config), parse_assignments(assignments)
    check_format(out, ".parquet", ".csv")
    source = home.settings(dataset, overrides=overrides).source
    destination = destination_at(home, out, labels_of=dataset)
    destination.check()
    with at_work(home), progress_on_stderr() as log:
        run = start_run(home, dataset, overrides=overrides, admit=False, log=log)
        scored = ScoredCases.of(run)
        layout = SheetLayout.of(source, scored.recipe.clock)
        _check_layout(layout, scored.recipe)
        cases = scored.frame(*_span(scored.recipe, since, until))
        # The record lists the verdicts that exist today, to tell the answers from them later.
        SourceTables(run).ensure()
        ValidatedTables(run).ensure()
        with destination.writing() as draft:
            write = partial(layout.write, path=draft, origin="audit")
            sample = draw_sample(scored, cases, size, seed, layout.labelled, write)
    first, last = sample["span"]
    disputed = sum(stratum["drawn"] for stratum in sample["strata"] if stratum["disputed"])
    shadow = f"\nThe shadow challenger disputes {disputed:,} of them." if disputed else ""
    click.echo(
        f"Audit sample {sample['number']} has {sample['drawn']:,} of the {sample['cases']:,} cases "
        f"scored from {first} to {last}: {destination}{shadow}\n"
        f"{layout.instructions()} Work from the top, and skip no row for looking harmless.\n"
        f"{_way_back(source, layout, destination)} Once it is filled in, `aml run {dataset}` "
        "estimates the population's precision and recall.",
        err=True,
    )


def _span(
    recipe: CaseRecipe, since: str | None, until: str | None
) -> tuple[int | None, int | None]:
    first = recipe.read_night(read_moment(since, "--since"), "--since") if since else None
    last = recipe.read_night(read_moment(until, "--until"), "--until") if until else None
    return first, last


def _check_layout(layout: SheetLayout, recipe: CaseRecipe) -> None:
    """A verdict without dates would also cover the periods that the model learns from."""
    has_periods = recipe.per_time or (recipe.periods and layout.labelled != "payment")
    if has_periods and not layout.labels.active_from:
        raise UserError(
            f"Each {recipe.unit} has a case for each period, so an audit's verdict must say which "
            "one it is about. Name columns for that in `labels.active_from` and `labels.active_to`."
        )


def _way_back(source: Source, layout: SheetLayout, destination: Destination) -> str:
    """Says how the sheet comes to be read as labels."""
    pattern, labels = source_patterns(source).get("labels.path"), layout.labels
    if isinstance(labels.remote, Sql):
        return "Add its rows to what the query of `labels` reads."
    if pattern is None:
        return (
            "The dataset has no label files yet. Put the sheet in a new folder `verdicts`, and add "
            "this to the dataset: `labels: {path: verdicts, id: id, label: label, known_at: "
            f"known_at{', of: ' + layout.labelled if layout.labelled != 'node' else ''}}}`."
        )
    if destination.is_found_by(pattern):
        return "It lies under `labels.path`, so it is read where it is."
    if isinstance(pattern, Path) and pattern.is_file():
        return (
            f"`labels.path` is the single file {pattern}. Put that file and the sheet in "
            "one folder, and set `labels.path` to that folder."
        )
    return f"Put it under {pattern}."
