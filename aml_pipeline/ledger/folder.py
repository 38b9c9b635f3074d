"""A ledger on disk. A commit to its Delta table makes a new version, whole or not at all.

    payments/       the Delta table of the payments that stand, with a partition for each page
    aside/          the rows that do not stand, and the user's decisions
    index/          where ids and accounts have been seen
    versions/N.json the contents of the Delta table's version N

Files are written first and never change. What no commit names is swept away. Whoever writes
must hold the lock of the dataset's shelf.
"""

import json
import os
import shutil
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from aml_pipeline.engine.fingerprints import file_digest
from aml_pipeline.engine.outputs import FORMAT_VERSION, CorruptOutputError
from aml_pipeline.errors import UserError
from aml_pipeline.ledger.contents import Contents, Page, side_file
from aml_pipeline.ledger.rows import row_schema

REPAIR = (
    "Restore the ledger from a backup, or start it anew from the files with `aml forget --all`."
)
KEPT_SECONDS = 7 * 24 * 3600  # how long a version can be read after the next one is committed
_STARTED = "started"  # tells a log that was lost from a first commit that was killed
_ROW_GROUP = 65_536


@dataclass(frozen=True)
class LedgerFolder:
    path: Path

    @property
    def table(self) -> Path:
        return self.path / "payments"

    def scratch(self) -> Path:
        (self.path / "scratch").mkdir(parents=True, exist_ok=True)
        return self.path / "scratch"

    def latest(self) -> int | None:
        """The number of the latest version, or None before the first commit."""
        latest = _highest_number(self.table / "_delta_log")
        # The contents are written before their commit, so one of them may be ahead of the log.
        is_ahead = (_highest_number(self.path / "versions") or 0) > (
            -1 if latest is None else latest
        ) + 1
        if is_ahead or (latest is None and (self.path / _STARTED).exists()):
            raise CorruptOutputError(f"{self.table / '_delta_log'} has lost commits. {REPAIR}")
        return latest

    def contents(self, version: int) -> Contents:
        path = self.path / _version_file(version)
        try:
            stored = json.loads(path.read_bytes())
            if stored["format_version"] > FORMAT_VERSION:
                raise UserError(f"{self.path} was written by a later release. Upgrade to read it.")
            return Contents.model_validate(stored["contents"])
        except (FileNotFoundError, ValueError, KeyError):
            raise CorruptOutputError(
                f"{path} is missing or damaged, or another program wrote to {self.table}. {REPAIR}"
            ) from None

    def write_draft(self, rows: pl.DataFrame) -> tuple[Path, str]:
        """A Parquet file in the scratch folder, and its digest. `keep` gives it its place."""
        draft = self.scratch() / "draft.parquet"
        # Delta has no unsigned numbers.
        signed = rows.with_columns(pl.col(pl.UInt64).reinterpret(signed=True))
        signed.rechunk().write_parquet(draft, compression="lz4", row_group_size=_ROW_GROUP)
        digest = file_digest(draft)
        return draft.replace(draft.with_name(digest)), digest

    def keep(self, draft: Path, name: str) -> None:
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        _flush(draft)
        draft.replace(self.path / name)

    def write_side_table(self, rows: pl.DataFrame) -> str | None:
        if rows.is_empty():
            return None
        draft, digest = self.write_draft(rows)
        self.keep(draft, side_file(digest))
        return digest

    def commit(self, before: Contents, after: Contents, keep_history: bool = True) -> int:
        """Makes `after` the next version. Without `keep_history`, earlier ones go at once."""
        latest, now = self.latest(), time.time()
        version = 0 if latest is None else latest + 1
        unused = (before.files() - after.files()) | {_version_file(version - 1)}
        after.retired = (
            _unexpired(before) | dict.fromkeys(sorted(unused), now) if keep_history else {}
        )
        draft = self.scratch() / "contents.json"
        stored = {"format_version": FORMAT_VERSION, "contents": after.model_dump(mode="json")}
        draft.write_text(json.dumps(stored), encoding="utf-8")
        self.keep(draft, _version_file(version))
        self._commit_to_delta(before, after, is_first=latest is None)
        (self.path / _STARTED).touch()
        _flush(self.table / "_delta_log" / f"{version:020}.json")
        self.sweep(version, after)
        return version

    def sweep(self, version: int | None, contents: Contents) -> None:
        """Removes what a killed writer left, and what only expired versions needed."""
        shutil.rmtree(self.path / "scratch", ignore_errors=True)
        wanted = contents.files() | _unexpired(contents).keys()
        wanted |= set() if version is None else {_version_file(version)}
        for pattern in ("payments/since=*/*", "aside/*", "index/*", "versions/*"):
            for path in self.path.glob(pattern):
                if path.relative_to(self.path).as_posix() not in wanted:
                    path.unlink()
                    with suppress(OSError):  # it may hold other files
                        path.parent.rmdir()

    def _commit_to_delta(self, before: Contents, after: Contents, is_first: bool) -> None:
        from deltalake import DeltaTable, Schema
        from deltalake.exceptions import DeltaError
        from deltalake.transaction import RemoveAction, create_table_with_add_actions

        old, new = ({p.payments_file: p for p in c.pages if p.payments} for c in (before, after))
        added = [self._addition(page) for name, page in new.items() if name not in old]
        removed = [
            RemoveAction(_within_table(page), True, int(time.time() * 1000))
            for name, page in old.items()
            if name not in new
        ]
        columns = row_schema(after.reading["attributes"]) | {"tie": pl.Int64, "since": pl.Int64}
        empty = pl.DataFrame(schema=columns).to_arrow(compat_level=pl.CompatLevel.oldest())
        schema = Schema.from_arrow(empty.schema)
        if is_first:
            self.table.mkdir(exist_ok=True)
            create_table_with_add_actions(str(self.table), schema, added, partition_by="since")
        else:
            try:
                table = DeltaTable(self.table)
            except DeltaError:
                raise CorruptOutputError(f"The log of {self.table} is damaged. {REPAIR}") from None
            table.create_write_transaction([*added, *removed], "append", schema, "since")

    def _addition(self, page: Page) -> Any:
        from deltalake.transaction import AddAction

        assert page.span
        found = (self.table / _within_table(page)).stat()
        stats = {
            "numRecords": page.payment_count,
            "minValues": {"time": page.span[0]},
            "maxValues": {"time": page.span[1]},
            "nullCount": {"time": 0},
        }
        return AddAction(
            _within_table(page),
            found.st_size,
            {"since": str(page.first)},
            int(found.st_mtime * 1000),
            True,
            json.dumps(stats),
        )


def _highest_number(folder: Path) -> int | None:
    numbers = (int(path.stem) for path in folder.glob("*.json") if path.stem.isdigit())
    return max(numbers, default=None)


def _unexpired(contents: Contents) -> dict[str, float]:
    return {name: at for name, at in contents.retired.items() if at > time.time() - KEPT_SECONDS}


def _within_table(page: Page) -> str:
    return str(page.payments_file).removeprefix("payments/")


def _version_file(version: int) -> str:
    return f"versions/{version}.json"


def _flush(path: Path) -> None:
    with path.open("rb") as file:
        os.fsync(file.fileno())
