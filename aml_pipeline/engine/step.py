"""What every step does: fingerprint, find or build, and say what came of it."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from aml_pipeline.engine.checks import Check
from aml_pipeline.engine.code import code_digest
from aml_pipeline.engine.fingerprints import value_digest
from aml_pipeline.engine.outputs import Output, Summary
from aml_pipeline.engine.run import Run
from aml_pipeline.engine.stamps import is_untouched, leave_stamps
from aml_pipeline.errors import UserError


class Markdown(str):
    """Metadata to render."""


class Link(str):
    """Metadata to follow."""


@dataclass(frozen=True)
class Outcome:
    version: str
    metadata: dict[str, Any]
    checks: list[Check] = field(default_factory=list)
    partitions: list[str] = field(default_factory=list)  # the periods that now exist


@dataclass(frozen=True)
class Step(ABC):
    run: Run

    @property
    @abstractmethod
    def asset(self) -> str: ...

    @abstractmethod
    def inputs(self) -> dict[str, Any]:
        """Everything that the output depends on: the digests of inputs, and settings."""

    @abstractmethod
    def build(self, folder: Path) -> Summary:
        """Writes the output's files, and returns figures about it."""

    def chosen_modules(self) -> list[str]:
        """The modules that it runs by their names in the settings, which no import leads to."""
        return []

    @property
    def fingerprint(self) -> str:
        code = code_digest(self.__module__, *self.chosen_modules())
        return value_digest([self.run.dataset, self.asset, self.inputs(), code])[:32]

    def output(self) -> Output:
        """The finished output for this run's settings and data."""
        if self not in self.run.outputs:
            found = self.run.store.find(self.asset, self.fingerprint)
            if not found:
                raise UserError(
                    f"{self.run.dataset}/{self.asset} has not been built for these settings and "
                    "this data. Materialise it first."
                )
            self.run.use(self, found)
        return self.run.outputs[self]

    def ensure(self, build: Callable[[Path], Summary] | None = None) -> Output:
        store, fingerprint = self.run.store, self.fingerprint
        output = store.find(self.asset, fingerprint)
        if not (output and is_untouched(output.folder, output.files)):
            output = store.ensure(self.asset, fingerprint, build or self.build)
            leave_stamps(output.folder, output.files)
        return self.run.use(self, output)

    def materialise(self) -> Outcome:
        output = self.ensure()
        return Outcome(output.fingerprint, output.summary | self.location(output))

    def location(self, output: Output) -> dict[str, Any]:
        return {"reused": not output.fresh, "folder": output.folder}
