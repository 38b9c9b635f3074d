"""A step whose output is withheld when one of its checks fails."""

import json
from dataclasses import asdict, replace
from pathlib import Path

from aml_pipeline.errors import UserError
from aml_pipeline.steps.step import Outcome, Step
from aml_pipeline.store.outputs import Output
from aml_pipeline.validation.rules import Verdict

DOCS = "data_docs"
_VERDICTS = "verdicts.json"


class CheckedStep(Step):
    def write_verdicts(self, folder: Path, verdicts: list[Verdict]) -> None:
        (folder / _VERDICTS).write_text(json.dumps([asdict(verdict) for verdict in verdicts]))

    def output(self) -> Output:
        """Dagster lets a selection bypass a failed check, so the refusal lives here."""
        output = super().output()
        if failures := [verdict.message for verdict in _verdicts(output) if not verdict.passed]:
            docs = f"Data Docs: {output.folder / DOCS / 'index.html'}"
            raise UserError("\n".join([f"{self.run.dataset} failed validation.", *failures, docs]))
        return output

    def materialise(self) -> Outcome:
        outcome = super().materialise()
        output = super().output()
        metadata = outcome.metadata | {DOCS: output.folder / DOCS / "index.html"}
        return replace(outcome, metadata=metadata, verdicts=_verdicts(output))


def _verdicts(output: Output) -> list[Verdict]:
    return [Verdict(**verdict) for verdict in output.json(_VERDICTS)]
