"""The tables under a path, grouped by their columns."""

import os
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import polars as pl

from aml_pipeline.errors import UserError
from aml_pipeline.propose.names import best_named
from aml_pipeline.settings.sources import Spelling, column_key
from aml_pipeline.sources.files import DataFile, find_paths
from aml_pipeline.sources.partitions import is_partition
from aml_pipeline.sources.raw_table import RawTable, column_names, read_pieces
from aml_pipeline.sources.values.text import holds_value


@dataclass(frozen=True)
class Layout:
    """The files that have the same columns."""

    files: list[DataFile]
    names: list[str]
    path: str  # as the settings file should have it
    spelling: Spelling

    @cached_property
    def sample(self) -> RawTable:
        """The first rows of the first file."""
        return next(read_pieces(self.files[0], self.spelling, self.names))

    @property
    def size(self) -> int:
        return sum(file.path.stat().st_size for file in self.files)

    def has(self, *roles: str) -> bool:
        """Whether some column is named for each of the roles."""
        return all(best_named(role, self.names) for role in roles)

    def values(self, name: str) -> pl.Series:
        """The sample's cells in a column, without empty ones and placeholders."""
        text = self.sample.text(name)
        return text.filter(holds_value(text))


def group_by_layout(
    path: Path, files: list[DataFile], relative_to: Path, spelling: Spelling
) -> list[Layout]:
    groups: dict[frozenset[str], list[DataFile]] = {}
    headers: dict[frozenset[str], list[str]] = {}
    for file in files:
        names = [name for name in column_names(file, spelling) if name]
        if not names:
            raise UserError(f"{file} has no header. Add a line that names its columns.")
        key = frozenset(map(column_key, names))
        groups.setdefault(key, []).append(file)
        headers.setdefault(key, names)
    if len(groups) > 1 and any(file.entry for file in files):
        raise UserError(f"{path} packs tables with different columns. Unpack it, and add that.")
    return [
        Layout(group, headers[key], written(_cover(path, group, files), relative_to), spelling)
        for key, group in groups.items()
    ]


def written(path: Path, relative_to: Path) -> str:
    """Relative inside the settings file's folder, so that the two can move together."""
    home = Path(os.path.normpath(relative_to.absolute()))
    return (path.relative_to(home) if path.is_relative_to(home) else path).as_posix()


def _cover(path: Path, group: list[DataFile], files: list[DataFile]) -> Path:
    """A path or glob that names the group and no other file."""
    if len(group) == len(files):
        return path
    first = group[0]
    if len(group) == 1 and not (first.delta or is_partition(first.path.parent)):
        return first.path
    # A table that grows by files is named by its folder, so that later files are read too.
    for folder in reversed(first.path.parents):
        if [file for file in files if file.path.is_relative_to(folder)] == group:
            return folder
    glob = first.path.with_name(re.sub(r"\d.*\d|\d", "*", first.path.name))
    if find_paths(glob) != [file.path for file in group]:
        raise UserError(f"{path} holds tables with different columns. Name one kind, as a glob.")
    return glob
