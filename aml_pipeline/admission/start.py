"""Starts a run on the ledger and the other source files as they are now."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from aml_pipeline.engine.run import Run
from aml_pipeline.settings.home import Home
from aml_pipeline.settings.sources import PaymentsSource


def start_run(
    home: Home,
    dataset: str,
    preset: str = "default",
    overrides: Mapping[str, Any] | None = None,
    labels: bool = True,
    admit: bool = True,
    log: Callable[[str], None] = lambda message: None,
) -> Run:
    """A run without `labels` is one that scores. With `admit`, new payments come in first."""
    from aml_pipeline.sources.fetching import fetch_tables

    run = Run(home, dataset, preset, home.settings(dataset, preset, overrides), {}, log=log)
    if isinstance(run.settings.source, PaymentsSource):
        _pin_ledger(run, labels, admit)
    fetch_tables(run.settings.source, labels)
    _pin_files(run, labels)
    return run


def trained_digest(home: Home, dataset: str) -> str | None:
    """The `source_digest` that a training would have. None where only reading could tell.

    A schedule has a minute to decide, so this hashes and fetches nothing.
    """
    from aml_pipeline.admission.readings import shelf_of, training_source
    from aml_pipeline.ledger.listing import SourceFiles
    from aml_pipeline.ledger.party_intake import has_changed_parties
    from aml_pipeline.sources.known_digests import KnownDigests
    from aml_pipeline.sources.places import Place

    run = Run(home, dataset, "default", home.settings(dataset), {})
    source = run.settings.source
    if any(table.remote for table in source.tables()):
        return None
    if not KnownDigests(home, dataset).knows(_other_files(run, True)):
        return None
    if isinstance(source, PaymentsSource):
        ledger = shelf_of(run).latest(training_source(run))
        if (
            ledger.number is None
            or SourceFiles(Place(source.path), source, ledger.contents).changed()
            or has_changed_parties(ledger, source)
        ):
            return None
        _pin_ledger(run, labels=True, admit=False)
    _pin_files(run, labels=True)
    return run.source_digest


def _pin_ledger(run: Run, labels: bool, admit: bool) -> None:
    from aml_pipeline.admission.readings import scoring_source, shelf_of, training_source
    from aml_pipeline.admission.step import admit_and_report
    from aml_pipeline.ledger.pinned import pin_of
    from aml_pipeline.sources.folders import pattern_root

    source = training_source(run) if labels else scoring_source(run)
    ledger = shelf_of(run).latest(source)
    if admit or ledger.number is None:
        ledger = admit_and_report(run, for_scoring=not labels)
    root = ledger.contents.reading["place"] if source.remote else pattern_root(source.path)
    standing = ledger.contents.standing()
    run.ledger = pin_of(ledger)
    run.sources = {
        f"{root}/{batch.path}": batch.digest
        for batch in ledger.contents.batches
        if batch.number in standing
    }


def _pin_files(run: Run, labels: bool) -> None:
    from aml_pipeline.sources.known_digests import KnownDigests

    run.sources |= KnownDigests(run.home, run.dataset).of(_other_files(run, labels))


def _other_files(run: Run, labels: bool) -> list[Path]:
    from aml_pipeline.sources.formats import files_beside_ledger

    return files_beside_ledger(run.settings.source, labels)
