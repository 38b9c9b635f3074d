"""Where a table's files are, and how to learn cheaply whether one of them has changed."""

import os
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from aml_pipeline.engine.fingerprints import value_digest
from aml_pipeline.errors import UserError
from aml_pipeline.settings.remotes import QUERY_FILE, Bucket, Sql
from aml_pipeline.settings.source_base import SideFile
from aml_pipeline.settings.sources import PaymentsSource, Table
from aml_pipeline.sources.copies import scratch_folder

if TYPE_CHECKING:
    from aml_pipeline.sources.bucket_tree import BucketTree


@dataclass
class Place:
    """Files on this machine. `find_paths(pattern)` lists them."""

    pattern: Path
    holds_increment: bool = False  # whether the files hold only what is new since a watermark
    watermark: str | None = None  # what to pass to `open_place` once these files are admitted

    def stamp(self, path: Path) -> str:
        """A text that changes whenever the file's bytes do. Learning it reads none of them."""
        found = path.stat()
        return f"{found.st_size} {found.st_mtime_ns} {found.st_ctime_ns}"

    @contextmanager
    def fetched(self, path: Path) -> Iterator[None]:
        """The file's bytes can be read within this block."""
        yield

    def shown(self, text: str) -> str:
        """The text with the source's own names in place of those of its local copy."""
        return text


@dataclass
class QueryPlace(Place):
    """A query's result, in one Parquet file. Only its bytes tell whether it has changed."""

    fetch_id: str = field(default_factory=secrets.token_hex)

    def stamp(self, path: Path) -> str:
        return self.fetch_id

    def shown(self, text: str) -> str:
        return text.replace(str(self.pattern), "the query")


@dataclass(kw_only=True)
class BucketPlace(Place):
    """Objects in a bucket. Each is an empty file here, except while it is fetched."""

    tree: "BucketTree"

    def stamp(self, path: Path) -> str:
        return self.tree.objects[path].stamp

    @contextmanager
    def fetched(self, path: Path) -> Iterator[None]:
        try:
            self.tree.download(path)
            yield
        finally:
            path.write_bytes(b"")

    def shown(self, text: str) -> str:
        return self.tree.shown(text)


@contextmanager
def open_place(source: PaymentsSource, watermark: str | None = None) -> Iterator[Place]:
    """The payments' files. Of a remote source, no copy outlasts the block."""
    with _opened(source, source, watermark, source.decimal_mark) as place:
        yield place


@contextmanager
def open_side_place(table: SideFile, source: PaymentsSource) -> Iterator[Place]:
    """The files of a table beside the payments. Its query is always fetched whole."""
    with _opened(table, source, None, table.spelling(source).decimal_mark) as place:
        yield place


@contextmanager
def _opened(
    table: Table, source: PaymentsSource, watermark: str | None, decimal_mark: str | None
) -> Iterator[Place]:
    remote = table.remote
    if remote is None:
        yield Place(table.path)
        return
    with scratch_folder(table.copies) as folder:
        if isinstance(remote, Sql):
            query = remote if table is source else remote.model_copy(update={"watermark": None})
            place = _run_query(query, watermark, folder / QUERY_FILE, decimal_mark)
        else:
            place = _list_bucket(remote, folder, source.apart_from(table))
        with naming_the_source(place.shown):
            yield place


@contextmanager
def naming_the_source(shown: Callable[[str], str]) -> Iterator[None]:
    """Rewords a user's error in place, so that it keeps its type."""
    try:
        yield
    except UserError as error:
        error.args = (shown(str(error)),)
        raise


def place_name(source: PaymentsSource, home_folder: Path) -> str:
    """What tells this source from another. It holds no secret, and survives a move of the home."""
    if isinstance(source.remote, Bucket):
        return str(source.remote).removesuffix("/")
    if source.sql:
        # The URL keeps its variables. A query that is only laid out anew keeps its name.
        words = source.sql.query.replace(";", " ").split()
        return f"query {value_digest(words)[:12]} on {source.sql.url}"
    if source.path.is_relative_to(home_folder):
        return Path(os.path.normpath(source.path.relative_to(home_folder))).as_posix()
    return source.path.as_posix()


def _run_query(sql: Sql, watermark: str | None, file: Path, decimal_mark: str | None) -> Place:
    from aml_pipeline.sources.queries import fetch_since, fetch_whole

    if sql.watermark:
        holds_increment, highest = fetch_since(sql, watermark, file, decimal_mark)
        return QueryPlace(file, holds_increment, highest)
    fetch_whole(sql, file, decimal_mark)
    return QueryPlace(file)


def _list_bucket(bucket: Bucket, folder: Path, others: list[Table]) -> Place:
    from aml_pipeline.sources.bucket_tree import BucketTree, side_by_side

    tree = BucketTree(bucket, folder, others)
    side_by_side(tree.download, tree.logs)
    return BucketPlace(tree.pattern, tree=tree)
