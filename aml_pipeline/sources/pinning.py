"""Starts a run on the source files as they are now."""

from collections.abc import Mapping
from typing import Any

from aml_pipeline.engine.run import Run
from aml_pipeline.settings.home import Home
from aml_pipeline.settings.pipeline import Settings


def start_run(
    home: Home,
    dataset: str,
    preset: str = "default",
    overrides: Mapping[str, Any] | None = None,
    labels: bool = True,
) -> Run:
    from aml_pipeline.sources.fetching import fetch_tables

    settings = home.settings(dataset, preset, overrides)
    fetch_tables(settings.source, labels)
    return Run(home, dataset, preset, settings, digest_sources(settings, labels))


def digest_sources(settings: Settings, labels: bool = True) -> dict[str, str]:
    """The digest of each source file, in reading order."""
    from aml_pipeline.sources.file_versions import source_file_digest
    from aml_pipeline.sources.formats import source_files

    return {str(path): source_file_digest(path) for path in source_files(settings.source, labels)}
