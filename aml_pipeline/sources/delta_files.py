"""Which of the files on disk count, where some of them lie in Delta tables."""

from functools import cache
from pathlib import Path

from aml_pipeline.errors import UserError
from aml_pipeline.sources.delta_log import current_snapshot, find_delta_file, find_table
from aml_pipeline.sources.file_names import DELTA_LOG, may_hold_data, natural_order


def current_files(paths: set[Path], folders: set[Path]) -> list[Path]:
    """The paths in reading order, without the files that a Delta table has replaced.

    `folders` are those that were searched, in which no file of a current version may be missing.
    """
    _refuse_incomplete(folders)

    @cache
    def ranks(table: Path) -> dict[Path, int]:
        return {within: rank for rank, within in enumerate(current_snapshot(table).files)}

    @cache
    def is_in_table(folder: Path) -> bool:
        return bool(find_table(folder))

    order = {}
    for path in paths:
        may_be_in_table = is_in_table(path.parent) or path.is_symlink()
        if not (found := may_be_in_table and find_table(path)):
            order[path] = natural_order(path), 0
            continue
        table, within = found
        if within in ranks(table):
            # The names of a table's files are random, so its log gives their order.
            order[path] = natural_order(_as_named(table, path)), ranks(table)[within]
        elif may_hold_data(within) and not _is_written_by_delta(path):
            raise UserError(
                f"{path} lies in the Delta table {table}, but {DELTA_LOG} does not list it. "
                "Append its rows to the table, or move it out."
            )
    return sorted(order, key=lambda path: (order[path], path))


def refuse_replaced(path: Path) -> None:
    """Refuses a file that is named alone, if its Delta table no longer has it."""
    found = find_table(path) if _is_written_by_delta(path) else None
    if found and not find_delta_file(path):
        raise UserError(
            f"{path} is not in the current version of the Delta table {found[0]}. Name the "
            "table's folder instead. If the table has just changed, start the run again."
        )


def _is_written_by_delta(path: Path) -> bool:
    return path.suffix == ".parquet"


def _as_named(table: Path, path: Path) -> Path:
    """The table's folder as `path` spells it, which may be through a link."""
    return next((folder for folder in path.parents if folder.resolve() == table), path)


def _refuse_incomplete(folders: set[Path]) -> None:
    searched = set(filter(None, map(find_table, folders)))
    for table in sorted({table for table, _ in searched}):
        for within in current_snapshot(table).files:
            is_expected = any((table, folder) in searched for folder in within.parents)
            if is_expected and not (table / within).is_file():
                raise UserError(
                    f"{table / within} is missing, though {DELTA_LOG} lists it. "
                    "Copy the whole table again, or restore the file."
                )
