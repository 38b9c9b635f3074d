"""Append-only records: models, decisions, issued scores and alerts. Nothing deletes one."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Generic, TypedDict, TypeVar

from filelock import BaseFileLock, FileLock

from aml_pipeline.engine.outputs import (
    Committed,
    CorruptOutputError,
    Summary,
    read_output,
    write_output,
)
from aml_pipeline.engine.whole_files import drafting

_REPAIR = "It is a record and cannot be built again. Restore it from a backup."


class Numbered(TypedDict, total=False):
    """Every stored summary has both keys. A new one leaves them out, for `append` to add."""

    number: int  # counted from 1
    recorded_at: str  # in ISO 8601, in UTC


Kind = TypeVar("Kind", bound=Numbered)


@dataclass(frozen=True)
class Records(Generic[Kind]):
    """The records of one kind, in the order in which they were appended."""

    folder: Path

    @cached_property
    def lock(self) -> BaseFileLock:
        """Hold it from reading the records to appending the one that follows from them."""
        self.folder.mkdir(parents=True, exist_ok=True)
        return FileLock(self.folder / "append.lock", is_singleton=True)

    @property
    def _count_file(self) -> Path:
        """It lies beside the folder, so that the loss of the last record or of all shows too."""
        return self.folder.with_suffix(".count")

    def _counted(self) -> int:
        try:
            return int(self._count_file.read_text())
        except (FileNotFoundError, ValueError):  # the next append writes it again
            return 0

    def _numbers(self) -> range:
        # The count is read first and written last, so an append in between is no gap.
        counted = self._counted()
        found = {int(path.name) for path in self.folder.glob("*") if path.name.isdigit()}
        numbers = range(1, max(counted, *found, 0) + 1)
        if lost := [n for n in numbers if n not in found and not self._place(n).exists()]:
            others = f", as are {len(lost) - 1:,} more" if lost[1:] else ""
            raise CorruptOutputError(f"{self._place(lost[0])} is missing{others}. {_REPAIR}")
        return numbers

    def _place(self, number: int) -> Path:
        return self.folder / f"{number:06}"

    def __getitem__(self, number: int) -> Committed[Kind]:
        folder = self._place(number)
        record = read_output(folder, _REPAIR)
        if record is None:
            state = "damaged" if folder.exists() else "missing"
            raise CorruptOutputError(f"{folder} is {state}. {_REPAIR}")
        return record

    def all(self) -> list[Committed[Kind]]:
        return [self[number] for number in self._numbers()]

    def append(
        self, summary: Kind, write: Callable[[Path], object] = lambda _: None
    ) -> Committed[Kind]:
        def build(folder: Path) -> Summary:
            write(folder)
            now = datetime.now(UTC).isoformat(timespec="seconds")
            return {"number": number, "recorded_at": now, **summary}

        with self.lock:
            number = len(self._numbers()) + 1
            record = write_output(self._place(number), _REPAIR, build, durable=True)
            with drafting(self._count_file) as draft:
                draft.write_text(str(number))
            return record
