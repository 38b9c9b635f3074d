"""Reads the JSON file of a user's own suite. Dagster loads this, so it imports nothing heavy."""

import json
import re
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from aml_pipeline.engine.fingerprints import value_digest
from aml_pipeline.errors import UserError

_SEVERITIES = ("critical", "warning", "info")
_LONGEST_NAME = 100
_LONGEST_DESCRIPTION = 300
_SAVE_IT = "Save the suite with Great Expectations 1.x, and name its JSON file in `expectations`."
_REFUSED_TYPES = {
    "unexpected_rows_expectation": "it runs SQL",
    "expect_query_results_to_match_comparison": "it runs SQL",
    "expect_table_row_count_to_equal_other_table": "it needs a second table",
    "expect_column_values_to_match_json_schema": "a schema can fetch others from the network",
}
_COMPARISONS = ("comparison", "column_comparison", "nullity")


@dataclass(frozen=True)
class Condition:
    """One comparison of a `row_condition`: of two columns, or of a column and a parameter."""

    columns: list[str]
    parameter: Any


@dataclass(frozen=True)
class SavedExpectation:
    """One expectation of the file, with the name of its asset check."""

    check: str
    type: str
    kwargs: dict[str, Any]
    severity: str
    description: str
    columns: list[str]  # those that it judges
    conditions: list[Condition]  # the comparisons that choose its rows

    @property
    def all_columns(self) -> list[str]:
        return self.columns + [column for part in self.conditions for column in part.columns]

    @property
    def compared_values(self) -> list[tuple[str, Any]]:
        """Each value that its set or its conditions hold, with the column to look for it in."""
        sets = [(column, self.kwargs.get("value_set")) for column in self.columns]
        sets += [(part.columns[0], part.parameter) for part in self.conditions]
        return [
            (column, value)
            for column, values in sets
            for value in (values if isinstance(values, list) else [values])
        ]


def suite_checks(path: Path) -> dict[str, str]:
    """The name and the description of each expectation's asset check."""
    return {expectation.check: expectation.description for expectation in read_suite(path)}


def read_suite(path: Path) -> list[SavedExpectation]:
    """The suite's expectations. One that would run code or SQL is refused."""
    expectations = []
    for number, entry in enumerate(_entries(path), 1):
        try:
            expectations.append(_read_expectation(entry))
        except UserError as error:
            raise UserError(f"{path}, expectation {number}: {error}") from None
    return _with_unique_names(expectations)


def _entries(path: Path) -> list[Any]:
    try:
        suite = json.loads(path.read_bytes())
    except OSError as error:
        raise UserError(f"{path} cannot be read ({error.strerror}). {_SAVE_IT}") from None
    except ValueError as error:
        raise UserError(f"{path} is not JSON ({error}). {_SAVE_IT}") from None
    entries = suite.get("expectations") if isinstance(suite, dict) else None
    if not isinstance(entries, list):
        raise UserError(f"{path} has no list of `expectations`. {_SAVE_IT}")
    return entries


def _read_expectation(entry: Any) -> SavedExpectation:
    fields = entry if isinstance(entry, dict) else {}
    kind, kwargs = fields.get("type"), fields.get("kwargs")
    if not isinstance(kind, str) or not isinstance(kwargs, dict):
        raise UserError(f"it lacks its `type` or its `kwargs`. {_SAVE_IT}")
    if kind in _REFUSED_TYPES:
        raise UserError(f"{kind} cannot be used, because {_REFUSED_TYPES[kind]}. Remove it.")
    if '"$PARAMETER"' in json.dumps(kwargs):
        raise UserError("nothing gives a value to its $PARAMETER. Write the value in its place.")
    severity = str(fields.get("severity") or "critical").lower()
    if severity not in _SEVERITIES:
        raise UserError(f"its severity is {severity!r}. Use one of {', '.join(_SEVERITIES)}.")
    # The `column_list` of a table's expectation is what its header should be.
    columns = [] if kind.startswith("expect_table_") else _judged_columns(kwargs)
    words = re.findall(r"[a-z0-9]+", " ".join([kind, *columns]).lower())
    return SavedExpectation(
        check="_".join(words)[:_LONGEST_NAME],
        type=kind,
        kwargs=kwargs,
        severity=severity,
        description=str(fields.get("description") or _describe(kind, kwargs)),
        columns=columns,
        conditions=_read_conditions(kwargs.get("row_condition")),
    )


def _judged_columns(kwargs: dict[str, Any]) -> list[str]:
    columns = [kwargs[key] for key in ("column", "column_A", "column_B") if key in kwargs]
    listed = kwargs.get("column_list") or []
    if not isinstance(listed, list) or not all(isinstance(name, str) for name in columns + listed):
        raise UserError(f"it does not name its columns as text. {_SAVE_IT}")
    return columns + listed


def _read_conditions(condition: Any) -> list[Condition]:
    """Only conditions that were built from columns pass, as pandas runs any other as Python."""
    match condition:
        case None:
            return []
        case {"type": "and" | "or", "conditions": list(parts)}:
            return [found for part in parts for found in _read_conditions(part)]
        case {"type": kind, "column": column} if kind in _COMPARISONS:
            sides = [column, condition["other_column"]] if "other_column" in condition else [column]
            return [Condition(list(map(_quotable_name, sides)), condition.get("parameter"))]
    raise UserError(
        "its row_condition is not built from columns, and would be run as code. "
        'Write it as Column("currency") == "EUR".'
    )


def _quotable_name(column: Any) -> str:
    """pandas quotes a name with backticks, so what follows one in the name could be code."""
    match column:
        case {"name": str(name)} if "`" not in name and name.isprintable():
            return name
    raise UserError(f"its row_condition cannot use the column {column!r}. Rename the column.")


def _describe(kind: str, kwargs: dict[str, Any]) -> str:
    arguments = ", ".join(f"{name}={value!r}" for name, value in sorted(kwargs.items()))
    sentence = kind.replace("_", " ").capitalize()
    return f"{sentence}: {arguments}"[:_LONGEST_DESCRIPTION]


def _with_unique_names(expectations: list[SavedExpectation]) -> list[SavedExpectation]:
    """Namesakes are told apart by their content, so the order of the file changes no name."""
    uses = Counter(expectation.check for expectation in expectations)
    named = {}
    for expectation in expectations:
        name = expectation.check
        if uses[name] > 1:
            content = [expectation.type, expectation.kwargs, expectation.severity]
            name += f"_{value_digest(content)[:8]}"
        named[name] = replace(expectation, check=name)
    return list(named.values())
