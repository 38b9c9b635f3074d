"""One Dagster asset for each entry of a dataset's catalog."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from typing import Any

import dagster as dg

from aml_pipeline.catalog import Entry, catalog
from aml_pipeline.engine.checks import Check
from aml_pipeline.engine.run import Run
from aml_pipeline.engine.step import Link, Markdown, Outcome
from aml_pipeline.errors import CorrectionsWaitError, OutageError, UserError
from aml_pipeline.orchestration.io_manager import IO_MANAGER, PUBLISHED
from aml_pipeline.orchestration.names import (
    ONLY_PENDING,
    job_name,
    periods_of,
    step_name,
    upstream_keys,
)
from aml_pipeline.orchestration.outages import explaining_outages
from aml_pipeline.orchestration.placement import step_placement
from aml_pipeline.orchestration.recovery import WATCH
from aml_pipeline.orchestration.resources import RESOURCE
from aml_pipeline.settings.home import Home
from aml_pipeline.settings.pipeline import Settings

CAUSE = "cause"  # of a failure that needs no traceback: the name of its error
CAUSES = {kind.__name__: kind for kind in (CorrectionsWaitError, UserError, OutageError)}
# A step that yields nothing makes Dagster skip all that depends on it. A result with this key of
# Dagster's lets the run go on, and leaves the asset's history as it was.
_NO_MATERIALISATION = {"__source_asset_observation__": True}

Event = dg.MaterializeResult | dg.AssetCheckResult


def build_asset(home: Home, dataset: str, settings: Settings, entry: Entry) -> dg.AssetsDefinition:
    key, is_partitioned = dg.AssetKey([dataset, entry.name]), entry.job == "scoring"
    upstream = upstream_keys(settings) if entry.reads_source else []
    spec = dg.AssetSpec(
        key,
        deps=[dg.AssetKey([dataset, name]) for name in entry.needs] + upstream,
        description=entry.description,
        group_name=dataset if "training" in entry.jobs else f"{dataset}_scoring",
        skippable=True,
        partitions_def=periods_of(dataset) if is_partitioned else None,
        freshness_policy=_freshness(settings) if entry.name == "scores" else None,
    )
    if entry.name in PUBLISHED:
        spec = spec.with_io_manager_key(IO_MANAGER)

    @dg.multi_asset(
        name=step_name(dataset, entry.name),
        specs=[spec],
        check_specs=[
            dg.AssetCheckSpec(name, asset=key, description=text, blocking=entry.blocking)
            for name, text in entry.checks.items()
        ],
        required_resource_keys={RESOURCE, WATCH},
        **step_placement(settings.compute, entry.work),
        backfill_policy=dg.BackfillPolicy.single_run() if is_partitioned else None,
    )
    def asset(context: dg.AssetExecutionContext) -> Iterator[Event]:
        with naming_the_cause():
            resource = getattr(context.resources, RESOURCE)
            run = resource.open_run(context, home.reread(), dataset, settings, entry.job)
            if entry.job == "training":
                _check_detectors(run, settings)
            if entry.name in catalog(run.settings):
                yield from _materialise(context, run, entry, key)
            else:
                run.log(f"{entry.name}: not needed by this run's detectors")
                yield dg.MaterializeResult(asset_key=key, metadata=_NO_MATERIALISATION)

    return asset


@contextmanager
def naming_the_cause() -> Iterator[None]:
    try:
        with explaining_outages():
            yield
    except (UserError, OutageError) as error:
        cause = next(name for name, kind in CAUSES.items() if isinstance(error, kind))
        raise dg.Failure(str(error), {CAUSE: cause}) from None


def _check_detectors(run: Run, loaded: Settings) -> None:
    """A run can leave assets out, but it cannot add any to those that Dagster has loaded."""
    catalog(run.settings)  # names a misspelt detector
    if added := [name for name in run.settings.detectors if name not in loaded.detectors]:
        raise UserError(
            f"Dagster has loaded no asset of {run.dataset} for {', '.join(added)}. List it under "
            f"`detectors` in {run.home.settings_file} and reload the code location, or run: "
            f"aml run {run.dataset} --set 'detectors=[{','.join(run.settings.detectors)}]'"
        )


def _freshness(settings: Settings) -> dg.FreshnessPolicy | None:
    window = max(settings.stale_after, timedelta(minutes=1))  # the shortest that Dagster takes
    return dg.FreshnessPolicy.time_window(window) if settings.scores_on_arrival else None


def _materialise(
    context: dg.AssetExecutionContext, run: Run, entry: Entry, key: dg.AssetKey
) -> Iterator[Event]:
    started = time.monotonic()
    if entry.job == "scoring":
        step = entry.bind(run, list(context.partition_keys), ONLY_PENDING in context.run.tags)
    elif entry.job == "admission":
        step = entry.bind(run, context.job_name == job_name(run.dataset, "arrivals"))
    else:
        step = entry.bind(run)
    outcome: Outcome = step.materialise()
    # A run's own `expectations` may differ from those that Dagster has loaded.
    declared = [check for check in outcome.checks if check.rule in entry.checks]
    checks = [_check_result(check, key, entry.blocking) for check in declared]
    checks += [
        _check_result(Check.of(name, ["This run does not have it. Reload the code."]), key, False)
        for name in entry.checks.keys() - {check.rule for check in declared}
    ]
    if entry.blocking and not all(check.passed for check in checks):
        yield from checks
        step.output()  # raises, with every failure in its message
    if outcome.partitions:
        context.instance.add_dynamic_partitions(
            str(periods_of(run.dataset).name), outcome.partitions
        )
    _announce(run, entry, outcome, time.monotonic() - started)
    yield dg.MaterializeResult(
        asset_key=key,
        metadata={name: as_metadata(value) for name, value in outcome.metadata.items()},
        data_version=dg.DataVersion(outcome.version),
        check_results=checks,
    )


def _announce(run: Run, entry: Entry, outcome: Outcome, seconds: float) -> None:
    for check in outcome.checks:
        if check.count:
            run.log(check.message)
    counts = [
        f"{k.replace('_', ' ')} {v:,}" for k, v in outcome.metadata.items() if type(v) is int and v
    ]
    details = "reused" if outcome.metadata.get("reused") is True else ", ".join(counts) or "done"
    run.log(f"{entry.name}: {details} ({seconds:.1f} s)")


def _check_result(check: Check, key: dg.AssetKey, blocking: bool) -> dg.AssetCheckResult:
    return dg.AssetCheckResult(
        asset_key=key,
        check_name=check.rule,
        passed=check.passed,
        severity=dg.AssetCheckSeverity.ERROR if blocking else dg.AssetCheckSeverity.WARN,
        metadata={
            "message": check.message,
            "count": check.count,
            "examples": dg.MetadataValue.json(check.examples),
        },
    )


def as_metadata(value: Any) -> Any:
    if isinstance(value, Markdown):
        return dg.MetadataValue.md(str(value))
    if isinstance(value, Link):
        return dg.MetadataValue.url(str(value))
    return dg.MetadataValue.path(value) if isinstance(value, Path) else value
