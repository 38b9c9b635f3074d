"""Telling when a source file's rows change, which they can while its bytes stay the same."""

import hashlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from aml_pipeline.engine.fingerprints import file_digest, value_digest
from aml_pipeline.sources.data_file import DataFile
from aml_pipeline.sources.delta_log import current_snapshot, find_table
from aml_pipeline.sources.exports import find_export


def source_file_digest(path: Path) -> str:
    """The file's SHA-256, joined with whatever its folders or its Delta log say of its rows."""
    context = file_context(path)
    return value_digest([file_digest(path), context]) if context else file_digest(path)


def stamp_with_context(stamp: str, path: Path) -> str:
    """A stamp of the file's bytes, made into one of its rows."""
    context = file_context(path)
    return f"{stamp} {value_digest(context)[:16]}" if context else stamp


def file_context(path: Path) -> dict[str, Any]:
    """What shapes the file's rows and lies outside it. Learning it reads none of the file."""
    file = DataFile(path, path.name)
    context: dict[str, Any] = {}
    if file.partition:
        context["partition"] = {key: repr(value) for key, value in file.partition.items()}
    if file.delta:
        names, deleted = file.delta.stored_names, file.delta.deleted_rows.to_numpy()
        context["columns"] = [
            (one.name, names[one.name], str(one.type)) for one in file.delta.schema
        ]
        context["deleted"] = hashlib.sha256(deleted.tobytes()).hexdigest()
    elif export := find_export(file):
        # The folders further up are left out, so that a home can move.
        context["export"] = export.parts[-2:]
    return context


def latest_commits(paths: Iterable[Path]) -> list[Path]:
    """The log's newest entry for each Delta table that holds any of the files."""
    tables = {table for table, _ in filter(None, map(find_table, paths))}
    commits = [current_snapshot(table).commit for table in sorted(tables)]
    return [commit for commit in commits if commit.exists()]
