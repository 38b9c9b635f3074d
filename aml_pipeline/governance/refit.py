"""Fits the selected model again on every label, for a challenger that later cases will judge."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from aml_pipeline.engine.outputs import Summary
from aml_pipeline.governance.candidate import Candidate
from aml_pipeline.settings.clock import microseconds
from aml_pipeline.training.cases import END, CaseTable
from aml_pipeline.training.cells import Cell
from aml_pipeline.training.evaluation import Evaluation


class RefittedCandidate(Candidate):
    """Its recipe has been checked, by the model that did not see the test."""

    @cached_property
    def cell(self) -> Cell:
        return replace(Evaluation(self.run).selected()[0], on_every_label=True)

    @property
    def _next_period(self) -> int:
        """The start of the first period after the data."""
        length = microseconds(self.run.settings.period)
        return (CaseTable(self.run).output().json(END) // length + 1) * length

    def inputs(self) -> dict[str, Any]:
        return super().inputs() | {"next_period": self._next_period}

    def build(self, folder: Path) -> Summary:
        summary = super().build(folder)
        # The cases after the last label have shaped its scaling and its threshold.
        until = max(summary["fitted_until"], self._next_period)
        return summary | {"checked": True, "refitted": True, "fitted_until": until}
