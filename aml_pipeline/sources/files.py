"""Finding the data files that a path, a folder or a glob names. None is passed over in silence."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

from aml_pipeline.errors import UserError
from aml_pipeline.settings.remotes import Table
from aml_pipeline.sources.archives import tables_in
from aml_pipeline.sources.data_file import DataFile
from aml_pipeline.sources.delta_files import current_files, refuse_replaced
from aml_pipeline.sources.file_names import (
    PACKED_SUFFIXES,
    SPREADSHEET_SUFFIXES,
    is_named_as_table,
    may_hold_data,
)
from aml_pipeline.sources.folders import matches, pattern_root, walk

_SHOWN_FILES = 5


@dataclass
class Listing:
    """What is on disk under a path, a folder or a glob, before any of it is judged."""

    named: set[Path] = field(default_factory=set)  # the files that the pattern itself names
    inside: set[Path] = field(default_factory=set)  # the files in its folders that may hold data
    folders: set[Path] = field(default_factory=set)

    @property
    def files(self) -> set[Path]:
        return self.named | self.inside


def list_files(pattern: Path) -> Listing:
    if pattern.is_file():
        return Listing(named={pattern})
    listing = Listing()
    for match in matches(pattern):
        if not match.is_dir():
            listing.named.add(match)
        elif match not in listing.folders:
            for folder, names in walk(match):
                listing.folders.add(folder)
                listing.inside.update(folder / name for name in names if may_hold_data(Path(name)))
    return listing


def listed_files(tables: Iterable[Table]) -> set[Path]:
    """They are only listed, since trouble with one table must not stop the reading of another."""
    return {path for table in tables for path in list_files(table.path).files}


def find_paths(pattern: Path, but: Iterable[Path] = (), required: bool = True) -> list[Path]:
    """The files that a path, a folder or a glob names, in natural order: day9 before day10.

    Of a Delta table's files it gives those of the current version, the oldest first.
    """
    if pattern.is_file():
        refuse_replaced(pattern)
        return [pattern]
    listing, others = list_files(pattern), {path.resolve() for path in but}
    _refuse_unreadable_folders(listing.folders)
    wanted = {path for path in listing.files if path.resolve() not in others}
    paths = current_files(wanted, listing.folders)
    _refuse_unknown_files([path for path in paths if path not in listing.named])
    if broken := [path for path in paths if not path.is_file()]:
        raise UserError(
            f"{broken[0]} is not a file, or is a link that leads nowhere. Mend it or remove it."
        )
    if required and not paths:
        raise UserError(f"{pattern}: there is no such file, or no table in it. Correct `path`.")
    return paths


def find_tables(pattern: Path, but: Iterable[Path] = (), required: bool = True) -> list[DataFile]:
    """The tables in the files that `find_paths` finds."""
    root = pattern_root(pattern)
    return [
        table
        for path in find_paths(pattern, but, required)
        for table in tables_in(path, path.relative_to(root).as_posix())
    ]


def would_find(pattern: Path, path: Path) -> bool:
    """Whether `find_paths` reads or refuses `path`, under any name, or will once it is written."""
    listing = list_files(pattern)
    if any(_is_same_file(path, other) for other in listing.files):
        return True
    folders = {folder.resolve() for folder in listing.folders}
    is_glob = pattern_root(pattern) != pattern
    parents = [match.resolve() for match in matches(pattern.parent)] if is_glob else []
    for place in {path.parent.resolve() / path.name, path.resolve()}:
        is_named = place.parent in parents and fnmatchcase(place.name, pattern.name)
        is_inside = any(
            may_hold_data(place.relative_to(folder)) for folder in folders & set(place.parents)
        )
        if is_inside or is_named or place == pattern.resolve():
            return True
    return False


def _is_same_file(path: Path, other: Path) -> bool:
    if path.exists() and other.exists():
        return path.samefile(other)
    return path.resolve() == other.resolve()


def _refuse_unreadable_folders(folders: set[Path]) -> None:
    for folder in sorted(folders):
        if not os.access(folder, os.R_OK | os.X_OK):
            raise UserError(f"You may not read the folder {folder}. Ask for access, or move it.")
        if (folder / ".hoodie").is_dir():
            raise UserError(
                f"{folder} is a Hudi table, whose files also hold rows that were replaced. "
                "Export it as Parquet, and point `path` at that."
            )


def _refuse_unknown_files(paths: list[Path]) -> None:
    """Such a file may hold payments, or be an old copy that would overrule newer ones."""
    known = PACKED_SUFFIXES + SPREADSHEET_SUFFIXES
    unknown = [
        str(path) for path in paths if not (is_named_as_table(path) or path.suffix.lower() in known)
    ]
    if unknown:
        more = f" and {len(unknown) - _SHOWN_FILES:,} more" if unknown[_SHOWN_FILES:] else ""
        raise UserError(
            f"{', '.join(unknown[:_SHOWN_FILES])}{more}: the name is not that of a CSV or Parquet "
            "file. If such a file holds data, convert or rename it. Otherwise move it, or set "
            "`path` to a glob of the tables, such as `payments/*.csv`."
        )
