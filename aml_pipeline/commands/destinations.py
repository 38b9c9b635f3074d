"""The one way to write a user's file: whole, and never over an input or someone's edits.

The state folder keeps the digest of each file that a command wrote. A file that still has that
digest holds nobody's work, and may be replaced.
"""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock

from aml_pipeline.engine.fingerprints import file_digest, value_digest
from aml_pipeline.engine.whole_files import drafting
from aml_pipeline.errors import UserError
from aml_pipeline.settings.home import Home
from aml_pipeline.settings.layers import flatten, merge
from aml_pipeline.settings.parties import PARTY_TABLES
from aml_pipeline.settings.remotes import Bucket, is_s3_url
from aml_pipeline.settings.sources import Source
from aml_pipeline.sources.files import would_find

Pattern = Path | Bucket

_LABELS = "labels.path"
_TABLES = ("nodes", "edges", *PARTY_TABLES, "rules")
_PATH_SETTINGS = ("path", "patterns", *(f"{table}.path" for table in _TABLES), _LABELS)


@dataclass(frozen=True)
class Destination:
    home: Home
    path: Path
    also_read: Sequence[Pattern] = ()  # files, folders or globs that only this command reads
    labels_of: str | None = None  # the dataset that is meant to read the file as labels
    simulated_for: str | None = None  # the dataset whose simulated bank the file is part of

    def __str__(self) -> str:
        return str(self.path)

    def check(self) -> None:
        """Call this before any work, so that a refusal costs nothing."""
        self.check_place()
        self._check_is_untouched()

    @contextmanager
    def writing(self) -> Iterator[Path]:
        """Gives a draft to fill, which takes the file's place if the checks still hold.

        A file that equals the draft loses nothing, so it passes whoever wrote it.
        """
        self.check_place()
        with FileLock(self._note.with_suffix(".lock")):
            with self._drafting() as draft:
                yield draft
                digest = file_digest(draft)
                # Both digests are noted first, since a kill may come before or after the rename.
                self._remember([*self._remembered(), digest])
                self.check_place()
                self._check_is_untouched()
            self._remember([digest])

    def check_place(self) -> None:
        """Refuses a place that is read as input, or that belongs to the state."""
        try:
            target = self.path.resolve()
            is_possible = target.parent.is_dir() and (target.is_file() or not target.exists())
        except (OSError, RuntimeError) as error:  # the latter is a loop of links
            raise UserError(f"Cannot write {self.path}: {error}. Choose another place.") from None
        if not is_possible:
            problem = "it is not a file" if target.exists() else "its folder does not exist"
            raise UserError(f"Cannot write {self.path}: {problem}. Choose another place.")
        if target == self.home.settings_file or self.home.state in target.parent.parents:
            raise UserError(f"{self.path} is among the home's own files. Choose another place.")
        self._check_is_no_input()

    def _drafting(self) -> AbstractContextManager[Path]:
        return drafting(self.path)

    def _check_is_no_input(self) -> None:
        for reader, pattern in self._inputs():
            if self.is_found_by(pattern):
                raise UserError(
                    f"{self} is or would become an input of {reader}, which reads {pattern}. "
                    "Choose another place."
                )

    def _check_is_untouched(self) -> None:
        try:
            is_untouched = self._present_digest() in (None, *self._remembered())
        except PermissionError:
            is_untouched = False
        if not is_untouched:
            raise UserError(
                f"{self} exists, and is not as aml last wrote it, so it may hold someone's "
                "work. Choose another name, or move or delete it first."
            )

    def _present_digest(self) -> str | None:
        """None where there is nothing to lose."""
        return file_digest(self.path) if self.path.exists() and self.path.stat().st_size else None

    def _inputs(self) -> Iterator[tuple[str, Pattern]]:
        """Each reader with a file, folder or glob of its own, unless the file is meant for it."""
        sources = {name: _source_settings(self.home, name) for name in self.home.datasets}
        sheet_columns = _label_columns(sources[self.labels_of]) if self.labels_of else None
        for name, settings in sources.items():
            patterns = _patterns(settings, self.home.settings_file.parent)
            takes_sheet = _LABELS in patterns and _label_columns(settings) == sheet_columns
            if takes_sheet and self.is_found_by(patterns[_LABELS]):
                continue  # a label file is not read as payments, even in their folder
            # Other datasets may share a simulated bank, but none is given one unasked.
            if self.simulated_for == name or (self.simulated_for and self.path.exists()):
                continue
            yield from ((f"dataset {name}", pattern) for pattern in patterns.values())
        yield from (("this command", pattern) for pattern in self.also_read)

    def is_found_by(self, pattern: Pattern) -> bool:
        try:
            return isinstance(pattern, Path) and would_find(pattern, self.path.absolute())
        except (PermissionError, UserError):
            return False  # a closed folder or a faulty glob finds nothing

    @property
    def _lasting_name(self) -> Path | str:
        """The path from aml.yaml, which still holds when the home moves."""
        target, folder = self.path.resolve(), self.home.settings_file.parent
        return target.relative_to(folder) if target.is_relative_to(folder) else target

    @property
    def _note(self) -> Path:
        name = value_digest(os.fsencode(self._lasting_name).hex())[:32]
        return self.home.state_folder("exports") / f"{name}.digests"

    def _remembered(self) -> list[str]:
        return self._note.read_text().split() if self._note.exists() else []

    def _remember(self, digests: list[str]) -> None:
        with drafting(self._note) as draft:
            draft.write_text("\n".join(digests))


def source_patterns(source: Source) -> dict[str, Pattern]:
    """The files, folders and globs that a source reads, by the name of their setting."""
    return _patterns(flatten(source.model_dump()), Path())


def _source_settings(home: Home, dataset: str) -> dict[str, Any]:
    """By dotted name. A mistake in one dataset neither stops the others nor exposes its files."""
    try:
        return flatten(home.settings(dataset).source.model_dump())
    except UserError:
        entry = home.datasets[dataset]
        return flatten(merge([entry])) if isinstance(entry, dict) else {}


def _patterns(settings: Mapping[str, Any], folder: Path) -> dict[str, Pattern]:
    if settings.get("format") == "elliptic":
        return {}  # it reads three files by name, and no command writes those
    patterns: dict[str, Pattern] = {}
    for name in _PATH_SETTINGS:
        section = name.removesuffix("path")
        place = settings.get(f"{section}s3_url") or settings.get(name)
        if is_s3_url(place):
            with suppress(ValueError):  # a faulty URL finds nothing
                patterns[name] = Bucket.at(str(place))
        elif place:
            patterns[name] = folder / Path(str(place)).expanduser()
    return patterns


def _label_columns(settings: Mapping[str, Any]) -> list[Any]:
    return [settings.get("labels.id"), settings.get("labels.label")]
