"""Proposing where a dataset's labels are, and what their values mean."""

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import polars as pl

from aml_pipeline.propose.columns import MOST_LABEL_VALUES, Columns, examples
from aml_pipeline.propose.interview import Interview, Question, blank, is_blank, listed
from aml_pipeline.propose.layouts import Layout
from aml_pipeline.propose.names import best_named
from aml_pipeline.sources.values.labels import read_labels

_MEANINGS = {"illicit": "", "licit": "", "unknown": "not judged"}


def take_label(columns: Columns) -> Any:
    """The column that is named for labels, or None."""
    if label := columns.take("label"):
        return label
    possible = columns.named("possible_label")
    return columns.claim(possible[0]) if len(possible) == 1 else None


def ask_for_label(columns: Columns) -> str | None:
    """A ledger may have no labels yet, so no answer leaves no blank."""
    layout = columns.layout
    choices = {
        name: examples(layout, name)
        for name in columns.free()
        if layout.values(name).n_unique() <= MOST_LABEL_VALUES
    }
    question = Question("columns.label", "the column of labels, if there is one", choices)
    chosen = columns.interview.ask(question) if choices else []
    return columns.claim(chosen[0]) if chosen else None


def propose_meanings(layout: Layout, column: str, interview: Interview) -> dict[str, Any]:
    """The settings that give a meaning to the label values which the reader does not know."""
    if is_blank(column):
        return {}
    table = replace(layout.sample, faults=[])
    read_labels(table, column)
    strange = table.rejected()["value"].str.strip_chars().unique().sort()
    settings: dict[str, Any] = {}
    undecided = []
    for value in strange.head(MOST_LABEL_VALUES):
        wanted = f"what {value!r} means in {column!r}"
        if chosen := interview.ask(Question("label values", wanted, _MEANINGS)):
            settings.setdefault(f"{chosen[0]}_values", []).append(value)
        else:
            undecided.append(value)
    if undecided:
        unknown = settings.get("unknown_values", []) + undecided
        interview.stand_ins["unknown_values"] = unknown
        settings["unknown_values"] = blank(
            f"{json.dumps(unknown)} if these labels mean not judged, and list any that does not "
            "in `illicit_values` or `licit_values` instead"
        )
    return settings


def propose_label_file(
    others: list[Layout], ledger_ids: Mapping[str, pl.Series], interview: Interview
) -> tuple[Layout | None, dict[str, Any]]:
    """The table among `others` that holds labels, and the settings that read it.

    `ledger_ids` has a sample of the ledger's ids for the roles `account` and `id`.
    """
    layout = _choose_file([one for one in others if _may_hold_labels(one)], ledger_ids, interview)
    if not layout:
        return None, {}
    columns = Columns(layout, interview, "labels")
    unit, case = _take_case(columns)
    return layout, {"unit": unit} | propose_verdicts(columns, case)


def propose_verdicts(columns: Columns, case: str) -> dict[str, Any]:
    """The settings that read a label file, whose column `case` names what was judged."""
    layout, interview = columns.layout, columns.interview
    labels = {"path": layout.path, "id": case}
    if layout.has("label") or layout.has("possible_label"):
        labels["label"] = take_label(columns) or _take_outcome(columns) or columns.ask("label")
    labels |= columns.take_roles("known_at", "active_from", "active_to", "typology")
    meanings = propose_meanings(layout, labels["label"], interview) if "label" in labels else {}
    if "label" not in labels:
        interview.notes.append(f"{layout.path} has no label column, so all its cases are illicit.")
    if _has_licit(layout, labels.get("label")) or "licit_values" in meanings:
        labels["missing"] = "unknown"
    else:
        wanted = "the label of a case that the label file does not list"
        choices = {"licit": "the list is complete", "unknown": "it may not have been judged"}
        labels["missing"] = interview.decide(Question("labels.missing", wanted, choices))
        interview.stand_ins["labels.missing"] = "unknown"
    return {"labels": labels} | meanings


def _take_outcome(columns: Columns) -> str | None:
    """Beside the date of a verdict, a name such as `outcome` needs no usual values to prove it."""
    layout = columns.layout
    named = best_named("possible_label", columns.free()) if layout.has("known_at") else []
    is_evident = len(named) == 1 and layout.values(named[0]).n_unique() <= MOST_LABEL_VALUES
    return columns.claim(named[0]) if is_evident else None


def _may_hold_labels(layout: Layout) -> bool:
    # Without a label column every row is illicit, which a list of customers must not become.
    names_cases = layout.has("account") or layout.has("id")
    has_verdicts = any(map(layout.has, ("label", "possible_label", "known_at")))
    return names_cases and has_verdicts and not layout.has("sender", "receiver")


def _choose_file(
    candidates: list[Layout], ledger_ids: Mapping[str, pl.Series], interview: Interview
) -> Layout | None:
    evident = [
        layout
        for layout in candidates
        if (layout.has("label") or layout.has("known_at")) and _shares_ids(layout, ledger_ids)
    ]
    if len(evident) == 1:
        return evident[0]
    if not candidates:
        return None
    choices = {layout.path: listed(layout.names) for layout in candidates}
    chosen = interview.ask(Question("labels.path", "the file of labels, if any", choices))
    if not chosen:
        interview.notes.append(f"These files may hold labels: {listed(choices)}.")
    return next((layout for layout in candidates if layout.path in chosen), None)


def _shares_ids(layout: Layout, ledger_ids: Mapping[str, pl.Series]) -> bool:
    """Case is ignored here, so that the run can name ids that differ only in case."""
    for role, ids in ledger_ids.items():
        known = ids.str.to_lowercase().implode()
        for name in best_named(role, layout.names):
            if layout.values(name).str.to_lowercase().is_in(known).any():
                return True
    return False


def _take_case(columns: Columns) -> tuple[str, str]:
    """The dataset's unit, and the label file's column that names each case."""
    accounts, ids = columns.named("account"), columns.named("id")
    if len(accounts) == 1 and not ids:
        return "account", columns.claim(accounts[0])
    candidates = accounts + ids
    case = columns.claim(ids[0]) if len(candidates) == 1 else columns.ask("id", candidates)
    if case in accounts:
        return "account", case
    if case in ids and case.lower() not in ("id", "uuid"):
        return "payment", case
    wanted = f"what the ids in {columns.layout.path!r} name"
    return columns.interview.decide(Question("unit", wanted, {"account": "", "payment": ""})), case


def _has_licit(layout: Layout, column: str | None) -> bool:
    if not column or is_blank(column):
        return False
    labels = read_labels(replace(layout.sample, faults=[]), column)
    return bool((labels == 0).any())
