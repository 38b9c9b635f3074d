"""Runs a user's own Great Expectations suite on one payments file, in bounded memory."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from great_expectations.core import ExpectationValidationResult

from aml_pipeline.errors import UserError
from aml_pipeline.settings.reading import suggest
from aml_pipeline.settings.sources import LedgerSource
from aml_pipeline.sources.data_file import DataFile
from aml_pipeline.validation.suite_engine import configure, validate
from aml_pipeline.validation.suite_file import SavedExpectation, read_suite
from aml_pipeline.validation.suite_results import find_fault
from aml_pipeline.validation.suite_table import SuiteTable

MAX_WHOLE_CELLS = 10_000_000  # of the columns that must be in memory whole

# These judge each row without the others. A type that is not listed gets whole columns.
_ROW_BY_ROW = re.compile(
    r"expect_column_values_to_(not_)?(be_null|be_in_set|be_between|match_\w+)"
    r"|expect_column_values_to_be_(of_type|in_type_list|\w+_parseable)"
    r"|expect_column_(value_lengths|pair_values)_\w+"
    r"|expect_multicolumn_(sum_to_equal|values_to_be_equal)"
    r"|expect_select_column_values_to_be_unique_within_record"
)

Expectations = list[SavedExpectation]


@dataclass(frozen=True)
class Unmet:
    """An expectation that a file misses, or that could not be judged on it."""

    check: str
    message: str
    is_critical: bool


class OwnSuite:
    """A suite that is read once, and then checks any number of files."""

    def __init__(self, path: Path) -> None:
        self._expectations = read_suite(path)
        try:
            self._configurations = {saved.check: configure(saved) for saved in self._expectations}
        except UserError as error:
            raise UserError(f"{path}: {error} Correct the expectation, or remove it.") from None

    def check(self, file: DataFile, source: LedgerSource) -> list[Unmet]:
        """What the file misses, in the suite's order. A file that cannot be read is a UserError."""
        compared = [pair for saved in self._expectations for pair in saved.compared_values]
        quoted = {column for column, value in compared if isinstance(value, str)}
        table = SuiteTable(file, source, _columns_of(self._expectations), quoted)
        obstacles = self._obstacles(table)
        possible = [saved for saved in self._expectations if saved.check not in obstacles]
        results = self._judge(table, possible)
        unmet = []
        for saved in self._expectations:
            mostly = self._configurations[saved.check].kwargs.get("mostly", 1)
            if fault := obstacles.get(saved.check) or find_fault(results[saved.check], mostly):
                message = f"{file.name} misses {saved.check}. {fault}"
                unmet.append(Unmet(saved.check, message, saved.severity == "critical"))
        return unmet

    def _obstacles(self, table: SuiteTable) -> dict[str, str]:
        """The reason for each expectation that cannot be judged on this file."""
        obstacles = {}
        for saved in self._expectations:
            if misfit := _find_misfit(saved, table):
                obstacles[saved.check] = misfit
        whole = [
            saved
            for saved in self._expectations
            if _needs_whole_columns(saved) and saved.check not in obstacles
        ]
        cells = table.row_count * len(_columns_of(whole))
        if cells > MAX_WHOLE_CELLS:
            too_large = (
                f"It could not be judged: the suite needs {', '.join(_columns_of(whole))} in "
                f"memory whole, which is {cells:,} values, and the limit is {MAX_WHOLE_CELLS:,}. "
                "Deliver smaller files, or keep only expectations that judge row by row."
            )
            obstacles |= {saved.check: too_large for saved in whole}
        return obstacles

    def _judge(
        self, table: SuiteTable, expectations: Expectations
    ) -> dict[str, list[ExpectationValidationResult]]:
        results = defaultdict(list)
        for frame, judged in _frames(table, expectations):
            configurations = [self._configurations[saved.check] for saved in judged]
            for check, result in validate(frame, configurations).items():
                results[check].append(result)
        return results


def _find_misfit(saved: SavedExpectation, table: SuiteTable) -> str | None:
    for column in saved.all_columns:
        if column not in table.names:
            return f"The file has no column {column!r}.{suggest(column, table.names)}"
    # No text equals a number, so a condition or a forbidden set would pass without a word.
    for column, value in saved.compared_values:
        if isinstance(value, int | float) and table.holds_text(column):
            return (
                f"It could not be judged: {column!r} holds text, and the suite compares it with "
                f"{value!r}. Correct the file's values, or put the suite's in quotes."
            )
    return None


def _frames(
    table: SuiteTable, expectations: Expectations
) -> Iterator[tuple[pd.DataFrame, Expectations]]:
    """Each frame to judge, with the expectations that it is enough for."""
    yield table.outline(), [saved for saved in expectations if _needs_only_outline(saved)]
    by_row = [saved for saved in expectations if _ROW_BY_ROW.fullmatch(saved.type)]
    whole = [saved for saved in expectations if _needs_whole_columns(saved)]
    if not by_row and not whole:
        return
    kept = []
    for batch in table.batches():
        yield batch, by_row
        if whole:
            kept.append(batch[_columns_of(whole)])
    if whole:
        yield pd.concat(kept), whole


def _needs_only_outline(saved: SavedExpectation) -> bool:
    is_about_shape = saved.type.startswith(("expect_table_", "expect_column_to_exist"))
    return is_about_shape and not saved.conditions


def _needs_whole_columns(saved: SavedExpectation) -> bool:
    return not _needs_only_outline(saved) and not _ROW_BY_ROW.fullmatch(saved.type)


def _columns_of(expectations: Expectations) -> list[str]:
    """The columns whose values these expectations read."""
    reading = [saved for saved in expectations if not _needs_only_outline(saved)]
    return list(dict.fromkeys(column for saved in reading for column in saved.all_columns))
