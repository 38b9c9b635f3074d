"""A step whose output is withheld when one of its checks fails."""

import json
from dataclasses import asdict, replace
from pathlib import Path

from aml_pipeline.engine.checks import Check
from aml_pipeline.engine.outputs import Output
from aml_pipeline.engine.step import Outcome, Step
from aml_pipeline.errors import UserError

DOCS = "data_docs"
_CHECKS = "checks.json"


class CheckedStep(Step):
    def write_checks(self, folder: Path, checks: list[Check]) -> None:
        (folder / _CHECKS).write_text(json.dumps([asdict(check) for check in checks]))

    def output(self) -> Output:
        """Dagster lets a selection bypass a failed check, so the refusal lives here."""
        output = super().output()
        if failures := [check.message for check in _checks(output) if not check.passed]:
            docs = f"Data Docs: {output.folder / DOCS / 'index.html'}"
            raise UserError("\n".join([f"{self.run.dataset} failed validation.", *failures, docs]))
        return output

    def materialise(self) -> Outcome:
        outcome = super().materialise()
        output = super().output()
        metadata = outcome.metadata | {DOCS: output.folder / DOCS / "index.html"}
        return replace(outcome, metadata=metadata, checks=_checks(output))


def _checks(output: Output) -> list[Check]:
    return [Check(**check) for check in output.json(_CHECKS)]
