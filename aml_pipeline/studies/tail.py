"""AMLworld's last days. Lawful payments have stopped there, so the date alone finds laundering."""

import numpy as np

from aml_pipeline.engine.run import Run
from aml_pipeline.settings.clock import DAY
from aml_pipeline.training.cases import CaseTable

_THIN = 0.1  # of the busiest day's cases


def tail_start(run: Run) -> int | None:
    cases = CaseTable(run)
    if run.settings.source.format != "amlworld" or not cases.kind.is_payment:
        return None
    return run.remember("tail", lambda: thin_from(cases.table("time")["time"].to_numpy()))


def thin_from(times: np.ndarray) -> int | None:
    """The end of the last busy day, if any case comes after it."""
    days, counts = np.unique(times // DAY, return_counts=True)
    last_busy = days[counts >= _THIN * counts.max()][-1]
    return int(last_busy + 1) * DAY if last_busy < days[-1] else None
