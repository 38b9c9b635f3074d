"""The `aml` command. Each subcommand imports what it needs, so that help is instant."""

import gc
import sys
from pathlib import Path
from typing import Any

import click

from aml_pipeline.errors import OutageError, UserError
from aml_pipeline.orchestration.outages import explaining_outages
from aml_pipeline.validation.rules import ADMISSIBLE_RULES, ADMISSION_RULES

_PATH = click.Path(path_type=Path)
_config = click.option(
    "--config", type=_PATH, help="The settings file. [default: $AML_CONFIG, else ./aml.yaml]"
)
_set = click.option(
    "--set",
    "assignments",
    multiple=True,
    metavar="KEY=VALUE",
    help="Change a setting; null clears it.",
)


@click.group(context_settings={"help_option_names": ["-h", "--help"]})
def aml() -> None:
    """Detect money laundering from transactions and a few labels."""


@aml.command()
@click.argument("folder", type=_PATH, default=".")
def init(folder: Path) -> None:
    """Make a new home in FOLDER: aml.yaml and data/."""
    from aml_pipeline.commands.homes import create_home

    create_home(folder)


@aml.command()
@click.argument("name")
@click.argument("path", type=_PATH)
@_config
def add(name: str, path: Path, config: Path | None) -> None:
    """Add the files at PATH to aml.yaml as NAME, and show how they were understood.

    What the files leave open is asked at a terminal. Elsewhere it is left blank, and the dataset
    cannot run until the blank is filled in.
    """
    from aml_pipeline.commands.adding import add_dataset

    add_dataset(config, name, path)


@aml.command()
@click.argument("name")
@click.option(
    "--format",
    "asked_format",
    type=click.Choice(["ledger", "bookings"]),
    help="A file of labelled payments, or a bank's bookings, customers, rules and outcomes. By "
    "default that of NAME's entry, else ledger.",
)
@click.option(
    "--payments",
    type=click.IntRange(3000),
    help="By default 40,000 for a ledger, and about 100,000 for bookings.",
)
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True)
@_config
def simulate(
    name: str, asked_format: str | None, payments: int | None, seed: int, config: Path | None
) -> None:
    """Write a simulated bank to data/NAME and add it to aml.yaml."""
    from aml_pipeline.commands.homes import add_simulated_bank

    add_simulated_bank(config, name, payments, seed, asked_format)


@aml.command()
@click.argument("name")
@click.option("--held", is_flag=True, help="Also admit the held rows and files as they are.")
@click.option(
    "--rule",
    "rules",
    multiple=True,
    type=click.Choice(ADMISSIBLE_RULES),
    help="Admit only what this rule holds.",
)
@click.option("--file", "files", multiple=True, metavar="GLOB", help="Only what is held of these.")
@click.option(
    "--anew", is_flag=True, help="Go on without the payments that new settings leave out."
)
@_config
def admit(
    name: str,
    held: bool,
    rules: tuple[str, ...],
    files: tuple[str, ...],
    anew: bool,
    config: Path | None,
) -> None:
    """Admit what is new in the source of NAME to its ledger, as every run does first."""
    from aml_pipeline.commands import ledger

    ledger.admit(config, name, held, rules, files, anew)


@aml.command()
@click.argument("name")
@click.option("--out", metavar="FILE", help="A .parquet or .csv file for every held row.")
@_config
def held(name: str, out: str | None, config: Path | None) -> None:
    """Show what the ledger of NAME holds back, and why."""
    from aml_pipeline.commands.ledger import show_held

    show_held(config, name, out)


@aml.command()
@click.argument("name")
@click.option("--file", "files", multiple=True, metavar="GLOB", help="The rows of these files.")
@click.option("--batch", "batches", multiple=True, type=int, help="The rows of one file version.")
@click.option("--gone", is_flag=True, help="The rows that the source no longer has.")
@click.option("--account", "accounts", multiple=True, metavar="ID", help="Its payments so far.")
@click.option("--held", is_flag=True, help="What is held; --file and --rule narrow that.")
@click.option(
    "--rule",
    "rules",
    multiple=True,
    type=click.Choice(list(ADMISSION_RULES)),
    help="Only what this rule holds.",
)
@click.option("--all", "everything", is_flag=True, help="The whole ledger, and its conventions.")
@click.option("--yes", is_flag=True, help="Do not ask first.")
@_config
def forget(name: str, config: Path | None, **choices: Any) -> None:
    """Delete payments from the ledger of NAME, for good."""
    from aml_pipeline.commands import forgetting

    forgetting.forget(config, name, **choices)


@aml.command()
@click.argument("name")
@click.option("--preset", default="default", show_default=True, help="quick, default or paper.")
@click.option(
    "--select",
    default="",
    metavar="ASSET,...",
    help="Materialise only these assets, and what they need that is missing.",
)
@_set
@click.option("--json", "as_json", is_flag=True, help="Print the results as one JSON object.")
@_config
def run(
    name: str,
    preset: str,
    select: str,
    assignments: tuple[str, ...],
    as_json: bool,
    config: Path | None,
) -> None:
    """Validate dataset NAME, train its detectors and compare them."""
    from aml_pipeline.commands.training import train

    train(config, name, preset, select.replace(",", " ").split(), assignments, as_json)


@aml.command()
@click.argument("name")
@click.option(
    "--miss-rate",
    type=click.FloatRange(0, 1, max_open=True),
    help="The share of confirmed cases that dropping alerts may lose. [default: rules.miss_rate]",
)
@click.option("--out", metavar="FILE", help="A .parquet or .csv file that lists the cases.")
@click.option("--json", "as_json", is_flag=True, help="Print the results as one JSON object.")
@_config
def compare(
    name: str, miss_rate: float | None, out: str | None, as_json: bool, config: Path | None
) -> None:
    """Compare the last run's model with the `rules` of dataset NAME, on the test window."""
    from aml_pipeline.commands.comparing import compare_with_rules

    compare_with_rules(config, name, miss_rate, out, as_json)


@aml.command()
@click.argument("name")
@click.argument("which", metavar="STUDY")
@click.option("--preset", default="default", show_default=True, help="quick, default or paper.")
@_set
@click.option("--json", "as_json", is_flag=True, help="Print the results as one JSON object.")
@_config
def study(
    name: str,
    which: str,
    preset: str,
    assignments: tuple[str, ...],
    as_json: bool,
    config: Path | None,
) -> None:
    """Run one of the papers' experiments on dataset NAME.

    STUDY is comparison, ablation, encoders, knn_features, sensitivity, robustness, depth,
    high_risk, protocols or tune.
    """
    from aml_pipeline.commands.studies import run_study

    run_study(config, name, which, preset, assignments, as_json)


@aml.command()
@click.argument("name")
@click.argument("files", nargs=-1, type=_PATH)
@click.option("--out", required=True, help="A .parquet or .csv file to write, here or in s3://.")
@_set
@_config
def score(
    name: str, files: tuple[Path, ...], out: str, assignments: tuple[str, ...], config: Path | None
) -> None:
    """Score every case in FILES with the champion.

    Without FILES, score what is new in the dataset, and raise its alerts.
    """
    from aml_pipeline.commands import scoring

    scoring.score(config, name, files, out, assignments)


@aml.command()
@click.argument("name")
@click.option("--out", required=True, help="A .parquet, .csv or .html file, here or in s3://.")
@click.option("--since", metavar="DATE", help="Leave out earlier periods.")
@click.option("--history", is_flag=True, help="Give every revision, not only the latest.")
@click.option("--verdicts", is_flag=True, help="Write a label file for investigators to fill in.")
@_config
def alerts(
    name: str, out: str, since: str | None, history: bool, verdicts: bool, config: Path | None
) -> None:
    """Export the alerts that were issued, latest period first."""
    from aml_pipeline.commands.scoring import export_alerts

    export_alerts(config, name, out, since, history, verdicts)


@aml.command()
@click.argument("name")
@click.option("--purpose", required=True, type=click.Choice(["audit"]), help="What it is for.")
@click.option("--size", required=True, type=click.IntRange(2), help="How many cases to draw.")
@click.option("--out", required=True, help="A .parquet or .csv file to write, here or in s3://.")
@click.option("--since", metavar="DATE", help="The first period. [default: the test window's]")
@click.option("--until", metavar="DATE", help="The last period. [default: the latest scored]")
@click.option("--seed", type=click.IntRange(0), help="[default: a random one, which is recorded]")
@_set
@_config
def sample(name: str, purpose: str, config: Path | None, **choices: Any) -> None:
    """Write a sheet of cases to review.

    An audit draws scored cases at random, from both sides of the threshold. Once its sheet is
    filled in, the next run estimates the precision and recall of the whole population.
    """
    from aml_pipeline.commands.sampling import draw_audit_sample

    draw_audit_sample(config, name, **choices)


@aml.command(context_settings={"ignore_unknown_options": True})  # an id may start with a minus
@click.argument("name")
@click.argument("identity", metavar="ID")
@click.option("--as-of", metavar="DATE", help="A time in the data. [default: the latest scored]")
@_config
def explain(name: str, identity: str, as_of: str | None, config: Path | None) -> None:
    """Say why an account or a case was or was not alerted."""
    from aml_pipeline.commands.scoring import explain_account

    explain_account(config, name, identity, as_of)


@aml.command()
@click.argument("name")
@click.option("--rollback", is_flag=True, help="Go back to the previous champion instead.")
@click.option("--force", is_flag=True, help="Promote one that has not passed; needs --reason.")
@click.option("--reason", help="Why, for the record.")
@_config
def promote(
    name: str, rollback: bool, force: bool, reason: str | None, config: Path | None
) -> None:
    """Make the challenger the champion."""
    from aml_pipeline.commands.upkeep import promote_or_roll_back

    promote_or_roll_back(config, name, rollback, force, reason)


@aml.command()
@click.option("--dry-run", is_flag=True, help="Only say how much.")
@_config
def prune(dry_run: bool, config: Path | None) -> None:
    """Free the outputs that nothing refers to. Records and models stay."""
    from aml_pipeline.commands.upkeep import prune_outputs

    prune_outputs(config, dry_run)


@aml.command()
@_config
def ui(config: Path | None) -> None:
    """Serve Dagster and MLflow on loopback until Ctrl-C."""
    from aml_pipeline.commands.servers import serve

    serve(config)


def main() -> None:
    # Dagster and MLflow import many lasting objects, and sweeping them took a quarter of a rerun.
    gc.set_threshold(50_000)
    try:
        with explaining_outages():
            aml()
    except (UserError, OutageError) as error:
        click.echo(f"Error: {error}", err=True)
        sys.exit(2 if isinstance(error, UserError) else 1)
    finally:
        gc.freeze()  # nor at exit
