"""Recognising a user's files and proposing their entry in aml.yaml."""

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from aml_pipeline.errors import UserError
from aml_pipeline.propose.guess_columns import ColumnGuesser
from aml_pipeline.propose.guess_ledger import guess_inputs, guess_ledger, guess_time_unit
from aml_pipeline.settings.sources import SOURCE_TYPES, Spelling, column_key
from aml_pipeline.sources import elliptic
from aml_pipeline.sources.files import DataFile, find_paths, find_tables
from aml_pipeline.sources.formats import format_named
from aml_pipeline.sources.raw_table import RawTable, column_names, read_pieces
from aml_pipeline.sources.values.numbers import find_decimal_mark
from aml_pipeline.sources.values.times import TimeReader

SAMPLED_ROWS = 20_000
_SPELLING = Spelling.model_validate({})


@dataclass(frozen=True)
class Proposal:
    """A dataset's entry, and what the user should check in it."""

    entry: dict[str, Any]
    notes: list[str]


@dataclass(frozen=True)
class _Layout:
    """The files under `path` that have the same columns."""

    files: list[DataFile]
    sample: RawTable
    path: str  # as the settings file should have it

    def guesser(self) -> ColumnGuesser:
        return ColumnGuesser(self.sample)

    def has(self, *roles: str) -> bool:
        return len(self.guesser().take_roles(*roles)) == len(roles)


def propose_entry(path: Path, relative_to: Path) -> Proposal:
    """The entry for a file, a folder or a glob. `relative_to` is the settings file's folder."""
    path = Path(os.path.normpath(path.expanduser().absolute()))
    files = find_tables(path)
    if any(file.base_name.startswith("elliptic_txs_") for file in files):
        return _propose_elliptic(path, files, relative_to)
    tables = [file for file in files if not _is_patterns(file)] or files
    layouts = _group_by_layout(path, tables, relative_to)
    main = max(layouts, key=lambda one: (one.has("sender", "receiver"), one.has("amount", "time")))
    others = [layout for layout in layouts if layout is not main]
    nodes = next((layout for layout in others if layout.has("label")), None)
    if nodes and main.has("sender", "receiver") and not main.has("amount", "time"):
        return _propose_graph(nodes, main)
    return _propose_ledger(main, others, relative_to)


def _written(path: Path, relative_to: Path) -> str:
    """Relative inside the settings file's folder, so that the two can move together."""
    home = Path(os.path.normpath(relative_to.absolute()))
    return (path.relative_to(home) if path.is_relative_to(home) else path).as_posix()


def _is_patterns(file: DataFile) -> bool:
    return file.base_name.endswith("patterns.txt")


def _propose_elliptic(path: Path, files: list[DataFile], relative_to: Path) -> Proposal:
    folder = path.parent if path.is_file() and not files[0].entry else path
    present = {file.base_name for file in find_tables(folder)}
    needed = (elliptic.FEATURES_FILE, elliptic.EDGES_FILE, elliptic.CLASSES_FILE)
    notes = [f"{name} is missing from {folder}. Add it." for name in needed if name not in present]
    return Proposal({"format": "elliptic", "path": _written(folder, relative_to)}, notes)


def _group_by_layout(path: Path, files: list[DataFile], relative_to: Path) -> list[_Layout]:
    groups: dict[frozenset[str], list[DataFile]] = {}
    for file in files:
        names = frozenset(column_key(name) for name in column_names(file, _SPELLING) if name)
        groups.setdefault(names, []).append(file)
    if len(groups) > 1 and any(file.entry for file in files):
        raise UserError(f"{path} packs tables with different columns. Unpack it, and add that.")
    return [
        _Layout(group, _sample(group[0]), _written(_cover(path, group, files), relative_to))
        for group in groups.values()
    ]


def _cover(path: Path, group: list[DataFile], files: list[DataFile]) -> Path:
    """A path or glob that names the group and no other file."""
    if len(group) == len(files):
        return path
    if len(group) == 1:
        return group[0].path
    glob = group[0].path.with_name(re.sub(r"\d.*\d|\d", "*", group[0].path.name))
    if find_paths(glob) != [file.path for file in group]:
        raise UserError(f"{path} holds tables with different columns. Name one kind, as a glob.")
    return glob


def _sample(file: DataFile) -> RawTable:
    names = [name for name in column_names(file, _SPELLING) if name]
    if not names:
        raise UserError(f"{file} has no header. Add a line that names its columns.")
    piece = next(read_pieces(file, _SPELLING, names))
    step = len(piece.lines) // SAMPLED_ROWS + 1
    return replace(
        piece, cells=piece.cells.gather_every(step), lines=piece.lines.gather_every(step)
    )


def _propose_ledger(main: _Layout, others: list[_Layout], relative_to: Path) -> Proposal:
    present = {column_key(name) for name in main.sample.cells.columns}
    for name in SOURCE_TYPES:
        header = format_named(name).header
        if header and present >= set(map(column_key, header)):
            return _propose_known(name, main, relative_to)
    notes = ["The columns are a guess from their names. Check them."]
    entry: dict[str, Any] = {"format": "ledger", "path": main.path, "unit": "payment"}
    entry |= guess_ledger(main.guesser(), notes)
    labelled = "label" in entry["columns"]
    listed = None if labelled else next(filter(None, map(_propose_labels, others)), None)
    if listed:
        entry |= listed
        notes.append("A case that is not listed is unknown. If it is licit, set `labels.missing`.")
    elif not labelled:
        notes.append("No labels were found. Name their column in `columns.label`, or add `labels`.")
    unused = [one.path for one in others if not listed or one.path != listed["labels"]["path"]]
    notes += [f"{path} is not used." for path in unused]
    return Proposal(entry, notes + _doubts(main.sample, entry))


def _propose_known(name: str, main: _Layout, relative_to: Path) -> Proposal:
    entry, notes = {"format": name, "path": main.path}, []
    if len(main.files) > 1:
        notes.append(f"{len(main.files)} files are read as one ledger. If they are not, name one.")
    if name == "amlworld":
        first = main.files[0].path
        stem = first.name.split("_")[0].lower()
        beside = [
            path for path in first.parent.iterdir() if path.name.lower() == f"{stem}_patterns.txt"
        ]
        if beside:
            entry["patterns"] = _written(beside[0], relative_to)
        else:
            notes.append("Name the patterns file in `patterns` to get results per typology.")
    return Proposal(entry, notes)


def _propose_labels(layout: _Layout) -> dict[str, Any] | None:
    guesser = layout.guesser()
    account = guesser.take("account")
    case = account or guesser.take("id")
    columns = guesser.take_roles("label", "known_at", "active_from", "active_to", "typology")
    # Without a label column every row is illicit, which a list of customers must not become.
    if not case or not (columns.keys() & {"label", "known_at", "typology"}):
        return None
    labels = {"path": layout.path, "id": case, **columns, "missing": "unknown"}
    return {"unit": "account" if account else "payment", "labels": labels}


def _propose_graph(nodes: _Layout, edges: _Layout) -> Proposal:
    notes = ["The columns are a guess from their names. Check them."]
    guesser = nodes.guesser()
    node = guesser.take("id") or guesser.take("account") or guesser.take_first(guesser.free())
    columns = {"id": node} | guesser.take_roles("label", "time", "part")
    features = guess_inputs(guesser, filter(guesser.is_numeric, guesser.free()), notes)
    if not features:
        raise UserError(f"{nodes.sample.file} has no numeric column to learn from. Add one.")
    ends = edges.guesser().take_roles("sender", "receiver")
    entry = {
        "format": "graph",
        "nodes": {"path": nodes.path, **columns, "features": features},
        "edges": {"path": edges.path, "source": ends["sender"], "target": ends["receiver"]},
    }
    time = columns.get("time")
    entry |= guess_time_unit(guesser, time, notes) if time else {}
    if "part" in columns or not time:
        entry["split"] = {"protocol": "given" if "part" in columns else "random"}
    return Proposal(entry, notes)


def _doubts(sample: RawTable, entry: dict[str, Any]) -> list[str]:
    """What the first rows leave ambiguous, so that the user can settle it before a run."""
    time, time_unit = entry["columns"]["time"], entry.get("time_unit", "day")
    try:
        find_decimal_mark(sample, [entry["columns"]["amount"]])
        TimeReader(time_unit).read(sample, [time] if isinstance(time, str) else time)
    except UserError as error:
        return [str(error)]
    return []
