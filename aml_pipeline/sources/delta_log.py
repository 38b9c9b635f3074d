"""What a Delta table's log says of its files. Files that it has replaced stay on disk."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote, urlsplit

import pyarrow as pa
import pyarrow.compute as pc

from aml_pipeline.errors import UserError
from aml_pipeline.sources.file_names import DELTA_LOG

if TYPE_CHECKING:
    from deltalake import DeltaTable

_READER_FEATURES = {
    "columnMapping",
    "deletionVectors",
    "timestampNtz",
    "typeWidening",
    "typeWidening-preview",
    "v2Checkpoint",
    "vacuumProtocolCheck",
    "variantType",
    "variantType-preview",
}
_PHYSICAL_NAME = "delta.columnMapping.physicalName"
_EXPORT = "Export it as Parquet, and point `path` at that."


@dataclass(frozen=True)
class DeltaFile:
    """A file of a table's current version, with all that is needed to read it."""

    table: Path
    schema: pa.Schema  # the table's, which may have columns that the file lacks
    stored_names: dict[str, str]  # what each column is called inside the files
    partition: dict[str, Any]
    deleted_rows: pa.Array  # counted from 0


@dataclass(frozen=True)
class Snapshot:
    """A version of a table."""

    table: Path
    version: int
    written: int | None  # tells this version from the same one of a table that was made anew
    files: dict[Path, DeltaFile]  # by their paths within the table, the oldest first

    @property
    def commit(self) -> Path:
        return _commit(self.table, self.version)

    def is_current(self) -> bool:
        has_successor = _commit(self.table, self.version + 1).exists()
        return (
            not has_successor
            and self.written is not None
            and self.written == _changed_at(self.commit)
        )


# Each of a table's files asks for its log, which is slow to replay.
_snapshots: dict[Path, Snapshot] = {}


def find_table(path: Path) -> tuple[Path, Path] | None:
    """The Delta table that holds a file or folder, and the path within it."""
    for place in (Path(os.path.normpath(path.absolute())), path.resolve()):
        for folder in (place, *place.parents):
            # Unlike pathlib's, this test passes over folders that may not be read.
            if os.path.isdir(folder / DELTA_LOG):  # noqa: PTH112
                return folder.resolve(), place.relative_to(folder)
    return None


def current_snapshot(table: Path) -> Snapshot:
    if table not in _snapshots or not _snapshots[table].is_current():
        _snapshots[table] = _read_log(table)
    return _snapshots[table]


def find_delta_file(path: Path) -> DeltaFile | None:
    """What the log says of a file, or None if no table's current version has it."""
    if path.suffix == ".parquet" and (found := find_table(path)):
        table, within = found
        return current_snapshot(table).files.get(within)
    return None


def _commit(table: Path, version: int) -> Path:
    return table / DELTA_LOG / f"{version:020}.json"


def _changed_at(commit: Path) -> int | None:
    return commit.stat().st_ctime_ns if commit.exists() else None


def _read_log(table: Path) -> Snapshot:
    from deltalake import DeltaTable
    from deltalake.exceptions import DeltaError

    try:
        log = DeltaTable(table)
        written = _changed_at(_commit(table, log.version()))
        return Snapshot(table, log.version(), written, _live_files(table, log))
    except (DeltaError, OSError, pa.ArrowException) as error:
        cause = " ".join(str(error).split())[:300]
        raise UserError(
            f"{table / DELTA_LOG} cannot be read as a Delta table's log ({cause}). "
            "Copy the whole table again, or export it as Parquet."
        ) from None


def _live_files(table: Path, log: "DeltaTable") -> dict[Path, DeltaFile]:
    if unknown := set(log.protocol().reader_features or []) - _READER_FEATURES:
        raise UserError(
            f"The Delta table {table} uses {', '.join(sorted(unknown))}, which cannot be read. "
            + _EXPORT
        )
    schema, stored_names = pa.schema(log.schema().to_arrow()), _stored_names(table, log)
    listed = pa.table(log.get_add_actions())
    used = {"path", "modification_time", "partition", "deletion_vector"} & set(listed.column_names)
    actions = listed.select(sorted(used)).to_pylist()
    actions.sort(key=lambda action: (action["modification_time"], action["path"]))
    for action in actions:
        _refuse_outside(table, action)
    has_deletions = any(action.get("deletion_vector") for action in actions)
    deleted = _deleted_rows(table, log) if has_deletions else {}
    files = {}
    for action in actions:
        path = Path(unquote(action["path"]))
        # A vector that is not found under the file's path must fail, and not delete nothing.
        rows = deleted[path] if action.get("deletion_vector") else pa.array([], pa.uint64())
        files[path] = DeltaFile(table, schema, stored_names, action.get("partition") or {}, rows)
    return files


def _stored_names(table: Path, log: "DeltaTable") -> dict[str, str]:
    mode = log.metadata().configuration.get("delta.columnMapping.mode", "none").lower()
    if mode not in ("none", "name"):
        raise UserError(
            f"The Delta table {table} has column mapping by {mode}, and only mapping by name "
            f"can be read. {_EXPORT}"
        )
    return {
        field.name: field.metadata[_PHYSICAL_NAME] if mode == "name" else field.name
        for field in log.schema().fields
    }


def _refuse_outside(table: Path, action: dict[str, Any]) -> None:
    """A shallow clone names another table's files, which may be on another machine."""
    vector, path = action.get("deletion_vector"), action["path"]
    if vector and vector["storageType"] == "p":
        path = vector["pathOrInlineDv"]
    if urlsplit(path).scheme or path.startswith("/") or ".." in Path(unquote(path)).parts:
        raise UserError(
            f"The Delta table {table} names {path} by a path that is not within its folder, as a "
            f"shallow clone does. {_EXPORT}"
        )


def _deleted_rows(table: Path, log: "DeltaTable") -> dict[Path, pa.Array]:
    deleted = {}
    for batch in pa.RecordBatchReader.from_stream(log.deletion_vectors()):
        for uri, kept in zip(batch["filepath"].to_pylist(), batch["selection_vector"], strict=True):
            path = Path(unquote(urlsplit(uri).path)).relative_to(table)
            deleted[path] = pc.indices_nonzero(pc.invert(kept.values))
    return deleted
