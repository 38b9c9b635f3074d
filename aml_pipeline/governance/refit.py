"""Fits the selected model again on every label, for a challenger that later cases will judge."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from aml_pipeline.engine.outputs import Summary
from aml_pipeline.governance.candidate import Candidate
from aml_pipeline.training.cases import END, CaseTable
from aml_pipeline.training.cells import Cell
from aml_pipeline.training.evaluation import Evaluation


class RefittedCandidate(Candidate):
    """Its recipe has been checked, by the model that did not see the test."""

    @cached_property
    def cell(self) -> Cell:
        return replace(Evaluation(self.run).selected()[0], on_every_label=True)

    def inputs(self) -> dict[str, Any]:
        return super().inputs() | {"data_end": CaseTable(self.run).output().json(END)}

    def build(self, folder: Path) -> Summary:
        summary = super().build(folder)
        # The cases after the last label have shaped its scaling and its threshold.
        until = max(summary["fitted_until"], CaseTable(self.run).output().json(END) + 1)
        return summary | {"checked": True, "refitted": True, "fitted_until": until}
