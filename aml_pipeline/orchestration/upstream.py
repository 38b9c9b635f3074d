"""Finds the assets that must be built before some chosen ones can be."""

from collections.abc import Sequence

from aml_pipeline.catalog import Entry, catalog
from aml_pipeline.engine.run import Run
from aml_pipeline.engine.step import Step
from aml_pipeline.errors import UserError


def missing_upstream(run: Run, chosen: Sequence[str]) -> list[str]:
    """The other assets that `chosen` need, and that these settings and files have no output for."""
    entries, missing = catalog(run.settings), []
    waiting, seen = list(chosen), set(chosen)
    while waiting:
        for name in entries[waiting.pop()].needs:
            if name not in seen and not _is_built(run, entries[name]):
                missing.append(name)
                waiting.append(name)
            seen.add(name)
    return missing


def _is_built(run: Run, entry: Entry) -> bool:
    from aml_pipeline.training.grid import Grid

    bound = entry.bind(run)
    if not isinstance(bound, Step | Grid):
        return False  # the champion has no output, and itself finds a model that it has judged
    try:
        for step in bound.cells() if isinstance(bound, Grid) else [bound]:
            step.output()
    except UserError:
        return False  # an output that failed its checks counts too, so that the run shows why
    return True
