"""The unit that a dataset's numeric times had when it was last trained."""

from aml_pipeline.engine.outputs import CorruptOutputError
from aml_pipeline.engine.run import Run
from aml_pipeline.model.records import CARD, DatasetRecords
from aml_pipeline.settings.clock import Clock, TimeUnit


def trained_time_unit(run: Run) -> TimeUnit | None:
    """None where there is no model yet, or its times were dates."""
    return run.remember(
        trained_time_unit, lambda: _find_unit(DatasetRecords(run.home, run.dataset))
    )


def _find_unit(records: DatasetRecords) -> TimeUnit | None:
    try:
        version = records.standing().predecessor
        if not version:
            return None
        # Importing Card would make every edit to the features read the source files again.
        clock = Clock(**records.models[version].json(CARD)["cases"]["clock"])
    except CorruptOutputError:
        return None  # a damaged model must not prevent the training of its successor
    return None if clock.dated else clock.unit
