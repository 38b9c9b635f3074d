"""The `aml` command. Each subcommand imports what it needs, so that help is instant."""

import sys
from pathlib import Path

import click

from aml_pipeline.errors import UserError

_PATH = click.Path(path_type=Path)
_config = click.option(
    "--config", type=_PATH, help="The settings file. [default: $AML_CONFIG, else ./aml.yaml]"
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
    """Recognise the files at PATH and add them to aml.yaml as NAME."""
    from aml_pipeline.commands.homes import add_dataset

    add_dataset(config, name, path)


@aml.command()
@click.argument("name")
@click.option("--payments", type=click.IntRange(3000), default=40_000, show_default=True)
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True)
@_config
def simulate(name: str, payments: int, seed: int, config: Path | None) -> None:
    """Write a simulated bank to data/NAME and add it to aml.yaml."""
    from aml_pipeline.commands.homes import add_simulated_bank

    add_simulated_bank(config, name, payments, seed)


@aml.command()
@click.argument("name")
@click.option("--preset", default="default", show_default=True, help="quick, default or paper.")
@click.option("--select", default="", metavar="ASSET,...", help="Materialise only these assets.")
@click.option("--set", "assignments", multiple=True, metavar="KEY=VALUE", help="Change a setting.")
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
@_config
def ui(config: Path | None) -> None:
    """Serve Dagster and MLflow on loopback until Ctrl-C."""
    from aml_pipeline.commands.servers import serve

    serve(config)


def main() -> None:
    try:
        aml()
    except UserError as error:
        click.echo(f"Error: {error}", err=True)
        sys.exit(2)
