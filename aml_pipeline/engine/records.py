"""Append-only records: models, decisions, issued scores and alerts. Nothing deletes one."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path

from filelock import BaseFileLock, FileLock

from aml_pipeline.engine.outputs import (
    CorruptOutputError,
    Output,
    Summary,
    read_output,
    write_output,
)

_REPAIR = "It is a record and cannot be built again. Restore it from a backup."


@dataclass(frozen=True)
class Records:
    """Numbered from 1. Each summary gains its `number` and when it was `recorded_at`."""

    folder: Path

    @cached_property
    def lock(self) -> BaseFileLock:
        """Hold it from reading the records to appending the one that follows from them."""
        self.folder.mkdir(parents=True, exist_ok=True)
        return FileLock(self.folder / "append.lock", is_singleton=True)

    def _numbers(self) -> list[int]:
        return sorted(int(path.name) for path in self.folder.glob("*") if path.name.isdigit())

    def __getitem__(self, number: int) -> Output:
        folder = self.folder / f"{number:06}"
        record = read_output(folder, _REPAIR)
        if record is None:
            raise CorruptOutputError(f"{folder} is damaged. {_REPAIR}")
        return record

    def all(self) -> list[Output]:
        return [self[number] for number in self._numbers()]

    def append(self, summary: Summary, write: Callable[[Path], object] = lambda _: None) -> Output:
        def build(folder: Path) -> Summary:
            write(folder)
            now = datetime.now(UTC).isoformat(timespec="seconds")
            return {"number": number, "recorded_at": now} | summary

        with self.lock:
            number = max(self._numbers(), default=0) + 1
            return write_output(self.folder / f"{number:06}", _REPAIR, build, durable=True)
