"""Finished outputs on disk. A manifest, written last, commits one; it never changes after."""

import json
import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, TypeVar

from filelock import FileLock

from aml_pipeline.engine.fingerprints import file_digest, value_digest
from aml_pipeline.engine.stamps import remove_stamps
from aml_pipeline.errors import UserError

FORMAT_VERSION = 2
MANIFEST = "manifest.json"

Summary = dict[str, Any]
SummaryType = TypeVar("SummaryType")


class CorruptOutputError(UserError):
    """A committed file is missing or has changed."""


@dataclass(frozen=True)
class Committed(Generic[SummaryType]):
    """A folder of finished files with their summary: a step's output, or a record."""

    folder: Path
    repair: str  # what to do if it is damaged
    files: dict[str, str]  # SHA-256 by relative path
    summary: SummaryType
    fresh: bool = False  # built just now, not reused
    _verified: set[str] = field(default_factory=set, compare=False)

    @property
    def fingerprint(self) -> str:
        return self.folder.name

    def digest(self, *names: str) -> str:
        """The content of the named files, or of all. Equal content spares the steps below."""
        return value_digest({name: self.files[name] for name in names or self.files})

    def path(self, name: str = "") -> Path:
        """A file or folder within, once it is known to be as it was committed."""
        for file, digest in self.files.items():
            if file not in self._verified and Path(file).is_relative_to(name):
                path = self.folder / file
                if not path.is_file() or file_digest(path) != digest:
                    remove_stamps(self.folder)
                    raise CorruptOutputError(f"{path} is damaged. {self.repair}")
                self._verified.add(file)
        return self.folder / name

    def is_whole(self) -> bool:
        try:
            self.path()
        except CorruptOutputError:
            return False
        return True

    def json(self, name: str) -> Any:
        return json.loads(self.path(name).read_text(encoding="utf-8"))


Output = Committed[Summary]  # each step chooses the keys of its own summary


def read_output(folder: Path, repair: str) -> Committed[Any] | None:
    """None where no manifest can be read."""
    try:
        manifest = json.loads((folder / MANIFEST).read_text())
        version, files, summary = (manifest[k] for k in ("format_version", "files", "summary"))
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return None
    if version > FORMAT_VERSION:
        raise UserError(f"{folder} was written by a later release. Upgrade to read it.")
    return Committed(folder, repair, files, summary)


def write_output(
    folder: Path, repair: str, build: Callable[[Path], Summary], durable: bool = False
) -> Committed[Any]:
    """Builds in a draft, which becomes `folder` in one step. The caller holds a lock.

    What is not `durable` may be damaged by a power cut, which its digests then show.
    """
    draft = folder.with_suffix(".draft")
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir()
    try:
        summary = build(draft)
        paths = sorted(path for path in draft.rglob("*") if path.is_file())
        files = {path.relative_to(draft).as_posix(): file_digest(path) for path in paths}
        text = json.dumps({"format_version": FORMAT_VERSION, "files": files, "summary": summary})
        (draft / MANIFEST).write_text(text)
        for path in (*paths, draft / MANIFEST) if durable else ():
            with path.open("rb") as file:
                os.fsync(file.fileno())
        draft.rename(folder)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
    return Committed(folder, repair, files, json.loads(text)["summary"], True, set(files))


@dataclass(frozen=True)
class Store:
    """One dataset's outputs, as `<asset>/<fingerprint>/`. All of them can be built again."""

    root: Path

    def find(self, asset: str, fingerprint: str) -> Output | None:
        return read_output(self.root / asset / fingerprint, _repair(asset))

    def checkpoint(self, asset: str, fingerprint: str) -> Path:
        """Where unfinished work survives a crash."""
        return self.root / asset / f"{fingerprint}.checkpoint"

    def ensure(self, asset: str, fingerprint: str, build: Callable[[Path], Summary]) -> Output:
        """The committed output, built first if it is missing or damaged."""
        folder = self.root / asset / fingerprint
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_suffix(".lock")):
            found = self.find(asset, fingerprint)
            if found and found.is_whole():
                return found
            shutil.rmtree(folder, ignore_errors=True)
            output = write_output(folder, _repair(asset), build)
            for checkpoint in folder.parent.glob(f"{fingerprint}*.checkpoint"):
                checkpoint.unlink()
            return output


def _repair(asset: str) -> str:
    return f"Materialise {asset} to build it again."
