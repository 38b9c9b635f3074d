"""`aml promote` and `aml prune`."""

from pathlib import Path

import click

from aml_pipeline.settings.home import Home


def promote_or_roll_back(
    config: Path | None, dataset: str, rollback: bool, force: bool, reason: str | None
) -> None:
    from aml_pipeline.engine.run import Run
    from aml_pipeline.governance.decisions import promote, roll_back

    home = Home.locate(config)
    run = Run(home, dataset, "default", home.settings(dataset), sources={})
    decision = roll_back(run, reason) if rollback else promote(run, reason, force)
    click.echo(f"Version {decision['version']} is the champion of {dataset}: {decision['reason']}.")


def prune_outputs(config: Path | None, dry_run: bool) -> None:
    from aml_pipeline.governance.prune import prune

    count, size = prune(Home.locate(config), dry_run)
    click.echo(f"{'Would free' if dry_run else 'Freed'} {size / 1e6:,.1f} MB in {count:,} outputs.")
