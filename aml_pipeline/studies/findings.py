"""What a study ends in, and its files."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import polars as pl

from aml_pipeline.engine.outputs import Summary
from aml_pipeline.engine.step import Step
from aml_pipeline.evaluation.comparison import Result
from aml_pipeline.reports.pages import render_page
from aml_pipeline.reports.spreadsheets import write_table
from aml_pipeline.reports.tables import markdown_table
from aml_pipeline.studies.cells import flat_figures
from aml_pipeline.studies.design import Study

PAGE, TABLES = "report.html", "tables.md"


@dataclass(eq=False)
class Findings:
    results: list[Result]  # one for each cell
    tables: dict[str, list[list[str]]] = field(default_factory=dict)  # by title; a header first
    charts: dict[str, Callable[[], bytes]] = field(default_factory=dict)  # drawn only if stored
    frames: dict[str, pl.DataFrame] = field(default_factory=dict)  # further CSV files
    notes: list[str] = field(default_factory=list)
    settings: str = ""  # YAML to paste into aml.yaml

    def markdown(self) -> str:
        parts = [f"{title}\n\n{markdown_table(cells)}" for title, cells in self.tables.items()]
        pasted = [f"```yaml\n{self.settings}```"] if self.settings else []
        return "\n\n".join([*parts, *self.notes, *pasted])


@dataclass(frozen=True)
class StudyFiles(Step):
    study: Study
    findings: Findings

    @property
    def asset(self) -> str:
        return f"study_{self.study.name}"

    def inputs(self) -> dict[str, Any]:
        return {"results": self.findings.results, "shown": self.findings.markdown()}

    def build(self, folder: Path) -> Summary:
        findings = self.findings
        charts = {name: draw() for name, draw in findings.charts.items()}
        for name, image in charts.items():
            (folder / f"{name}.png").write_bytes(image)
        cells = pl.DataFrame(map(flat_figures, findings.results), infer_schema_length=None)
        for name, frame in ({"cells": cells} | findings.frames).items():
            write_table(frame, folder / f"{name}.csv")
        (folder / TABLES).write_text(findings.markdown(), encoding="utf-8")
        shown = {"dataset": self.run.dataset, "preset": self.run.preset, "charts": charts}
        page = render_page("study.html", study=self.study, findings=findings, **shown)
        (folder / PAGE).write_text(page, encoding="utf-8")
        return {"charts": list(charts)}
