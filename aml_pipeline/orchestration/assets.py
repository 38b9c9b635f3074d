"""One Dagster asset for each entry of a dataset's catalog."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import dagster as dg

from aml_pipeline.errors import UserError
from aml_pipeline.orchestration.resources import RESOURCE
from aml_pipeline.settings.home import Home
from aml_pipeline.steps.catalog import Entry, catalog
from aml_pipeline.steps.run import Run
from aml_pipeline.steps.step import Link, Markdown
from aml_pipeline.validation.rules import Verdict

USER_ERROR = "user_error"

Event = dg.MaterializeResult | dg.AssetCheckResult


def build_asset(home: Home, dataset: str, entry: Entry) -> dg.AssetsDefinition:
    key = dg.AssetKey([dataset, entry.name])
    spec = dg.AssetSpec(
        key,
        deps=[dg.AssetKey([dataset, name]) for name in entry.needs],
        description=entry.description,
        group_name=dataset,
        skippable=True,
    )

    @dg.multi_asset(
        name=f"{dataset}__{entry.name}",
        specs=[spec],
        check_specs=[
            dg.AssetCheckSpec(name, asset=key, description=text, blocking=True)
            for name, text in entry.checks.items()
        ],
        required_resource_keys={RESOURCE},
    )
    def asset(context: dg.AssetExecutionContext) -> Iterator[Event]:
        try:
            # The file is read again, since it may have changed since the definitions were loaded.
            current = Home(home.settings_file, home.state)
            run = getattr(context.resources, RESOURCE).open_run(context, current, dataset)
            if entry.name in catalog(run.settings):
                yield from _materialise(run, entry, key)
            else:
                run.log(f"{entry.name}: not needed by this run's detectors")
        except UserError as error:
            raise dg.Failure(str(error), {USER_ERROR: True}, allow_retries=False) from None

    return asset


def _materialise(run: Run, entry: Entry, key: dg.AssetKey) -> Iterator[Event]:
    started, step = time.monotonic(), entry.bind(run)
    outcome = step.materialise()
    checks = [_check_result(verdict, key) for verdict in outcome.verdicts]
    if not all(check.passed for check in checks):
        yield from checks
        step.output()  # raises, with every failure in its message
    for verdict in outcome.verdicts:
        if verdict.count:
            run.log(verdict.message)
    plain = (f"{k} {v}" for k, v in outcome.metadata.items() if type(v) is int and v)
    details = "reused" if outcome.metadata.get("reused") is True else ", ".join(plain)
    run.log(f"{entry.name}: {details or 'done'} ({time.monotonic() - started:.1f} s)")
    yield dg.MaterializeResult(
        asset_key=key,
        metadata={name: _metadata(value) for name, value in outcome.metadata.items()},
        data_version=dg.DataVersion(outcome.version),
        check_results=checks,
    )


def _check_result(verdict: Verdict, key: dg.AssetKey) -> dg.AssetCheckResult:
    return dg.AssetCheckResult(
        asset_key=key,
        check_name=verdict.rule,
        passed=verdict.passed,
        metadata={
            "message": verdict.message,
            "count": verdict.count,
            "examples": dg.MetadataValue.json(verdict.examples),
        },
    )


def _metadata(value: Any) -> Any:
    if isinstance(value, Markdown):
        return dg.MetadataValue.md(str(value))
    if isinstance(value, Link):
        return dg.MetadataValue.url(str(value))
    return dg.MetadataValue.path(value) if isinstance(value, Path) else value
