"""Recognising a user's files and proposing their entry in aml.yaml."""

import os
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Any

from aml_pipeline.errors import UserError
from aml_pipeline.propose.bookings import holds_bookings, propose_bookings
from aml_pipeline.propose.graph import propose_graph
from aml_pipeline.propose.interview import Ask, Interview, Question, ask_nobody, listed
from aml_pipeline.propose.layouts import Layout, group_by_layout, written
from aml_pipeline.propose.ledger import REQUIRED_ROLES, propose_ledger
from aml_pipeline.propose.names import suggests_selection
from aml_pipeline.settings.sources import SOURCE_TYPES, Spelling, column_key
from aml_pipeline.sources import elliptic
from aml_pipeline.sources.files import DataFile, find_tables
from aml_pipeline.sources.formats import format_named
from aml_pipeline.sources.layout import LedgerFormat

_USUAL_SPELLING = Spelling.model_validate({})


@dataclass(frozen=True)
class Proposal:
    """A dataset's entry, which may have blanks, and what the user should know about it."""

    entry: dict[str, Any]
    notes: list[str]
    stand_ins: dict[str, Any]  # values for blanks, with which the summary reads the files
    main: Layout | None  # the payments or the nodes, except for Elliptic


def propose_entry(
    path: Path, relative_to: Path, ask: Ask = ask_nobody, spelling: Spelling = _USUAL_SPELLING
) -> Proposal:
    """The entry for a file, a folder or a glob. `relative_to` is the settings file's folder."""
    path = Path(os.path.normpath(path.expanduser().absolute()))
    files, interview = find_tables(path), Interview(ask)
    if any(file.base_name.startswith("elliptic_txs_") for file in files):
        entry = _propose_elliptic(path, files, relative_to, interview)
        return Proposal(entry, interview.notes, {}, None)
    tables = [file for file in files if not file.base_name.endswith("patterns.txt")] or files
    layouts = group_by_layout(path, tables, relative_to, spelling)
    if graph := _find_graph(layouts):
        main, edges = graph
        entry = propose_graph(main, edges, interview)
    else:
        main = _choose_payments(path, layouts, interview)
        others = [layout for layout in layouts if layout is not main]
        entry = _propose_payments(main, others, relative_to, interview)
    return Proposal(entry, interview.notes, interview.stand_ins, main)


def _propose_elliptic(
    path: Path, files: list[DataFile], relative_to: Path, interview: Interview
) -> dict[str, Any]:
    folder = path.parent if path.is_file() and not files[0].entry else path
    present = {file.base_name for file in find_tables(folder)}
    for name in (elliptic.FEATURES_FILE, elliptic.EDGES_FILE, elliptic.CLASSES_FILE):
        if name not in present:
            interview.notes.append(f"{name} is missing from {folder}. Add it.")
    return {"format": "elliptic", "path": written(folder, relative_to)}


def _find_graph(layouts: list[Layout]) -> tuple[Layout, Layout] | None:
    """Nodes and edges, where one table links parties without being a ledger."""
    links = [layout for layout in layouts if layout.has("sender", "receiver")]
    if len(links) != 1 or links[0].has("amount", "time"):
        return None
    others = [layout for layout in layouts if layout is not links[0]]
    nodes = [layout for layout in others if layout.has("label") or layout.has("possible_label")]
    if len(nodes) != 1:
        return None
    for layout in others:
        if len(layout.names) > len(nodes[0].names):
            raise UserError(
                f"This looks like a graph whose labels are in {nodes[0].path}, apart from its "
                f"nodes in {layout.path}. Write its entry in aml.yaml, with `format: graph`, "
                "`nodes`, `edges` and `labels`, as the manual's page on graphs shows."
            )
    return nodes[0], links[0]


def _choose_payments(path: Path, layouts: list[Layout], interview: Interview) -> Layout:
    # One column may not serve two roles, so a narrower table cannot hold payments.
    wide = [one for one in layouts if len(one.names) >= len(REQUIRED_ROLES) or holds_bookings(one)]
    if not wide:
        raise UserError(
            f"{layouts[0].files[0]} has only the columns {listed(layouts[0].names)}. Payments need "
            "a time, a sender, a receiver and an amount. Name a table that has them."
        )
    candidates = [
        layout for layout in wide if layout.has("amount", "time") or holds_bookings(layout)
    ] or wide
    largest = max(candidates, key=lambda layout: layout.size)
    # A smaller table that is named for alerts or fraud holds only some of the payments.
    candidates = [
        layout
        for layout in candidates
        if layout is largest or not suggests_selection(PurePath(layout.path).stem)
    ]
    if len(candidates) == 1:
        return largest
    choices = {layout.path: listed(layout.names) for layout in candidates}
    chosen = interview.ask(Question("path", "the table that holds all the payments", choices))
    if not chosen:
        raise UserError(
            f"{path} holds several tables that may be the payments: {listed(choices)}. "
            "Give `aml add` the one that holds them all."
        )
    return next(layout for layout in candidates if layout.path in chosen)


def _propose_payments(
    main: Layout, others: list[Layout], relative_to: Path, interview: Interview
) -> dict[str, Any]:
    if len(main.files) > 1:
        interview.notes.append(
            f"{len(main.files):,} files are read as one ledger. If they are not one, name one."
        )
    present = set(map(column_key, main.names))
    for name in SOURCE_TYPES:
        layout = format_named(name)
        header = layout.header if isinstance(layout, LedgerFormat) else ()
        if header and present >= set(map(column_key, header)):
            patterns = _find_patterns(main, relative_to, interview) if name == "amlworld" else {}
            return {"format": name, "path": main.path} | patterns
    propose = propose_bookings if holds_bookings(main) else propose_ledger
    return propose(main, others, interview)


def _find_patterns(main: Layout, relative_to: Path, interview: Interview) -> dict[str, str]:
    first = main.files[0].path
    wanted = f"{first.name.split('_')[0].lower()}_patterns.txt"
    for path in first.parent.iterdir():
        if path.name.lower() == wanted:
            return {"patterns": written(path, relative_to)}
    interview.notes.append("Name the patterns file in `patterns` to get results per typology.")
    return {}
