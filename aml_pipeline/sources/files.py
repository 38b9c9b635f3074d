"""Finding data files and opening them, inside archives too. Nothing is ever unpacked to disk."""

import gzip
import io
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path, PurePath
from typing import IO, cast

from aml_pipeline.errors import UserError

PARQUET_SUFFIXES = (".parquet", ".pq")
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", *PARQUET_SUFFIXES)
PACKED_SUFFIXES = (".gz", ".zip")
SPREADSHEET_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
_FOUND_IN_FOLDERS = TABLE_SUFFIXES + PACKED_SUFFIXES + SPREADSHEET_SUFFIXES

# Ledgers pack about tenfold. Small files may pack as well as they like.
MAX_UNPACK_RATIO = 200
FREE_UNPACKED_BYTES = 64 * 2**20
MAX_ZIP_ENTRIES = 10_000
# Python unpacks the other methods without a bound, whatever size the entry states.
_ZIP_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)


@dataclass(frozen=True)
class DataFile:
    """One table: a file, or an entry of a zip."""

    path: Path
    name: str  # short, for the `file` column
    entry: str | None = None

    def __str__(self) -> str:
        return f"{self.path}:{self.entry}" if self.entry else str(self.path)

    @property
    def base_name(self) -> str:
        """The name in lower case, without folders or `.gz`."""
        return PurePath(self.entry or self.path).name.lower().removesuffix(".gz")

    @property
    def is_parquet(self) -> bool:
        return self.base_name.endswith(PARQUET_SUFFIXES)

    @contextmanager
    def open_bytes(self) -> Iterator[IO[bytes]]:
        with _explaining_damage(self), ExitStack() as stack:
            stream: IO[bytes] = stack.enter_context(self.path.open("rb"))
            if self.entry:
                archive = stack.enter_context(zipfile.ZipFile(stream))
                stream = stack.enter_context(archive.open(self.entry))
            elif self.path.suffix.lower() == ".gz":
                stream = cast(IO[bytes], stack.enter_context(gzip.open(stream)))
            yield stream

    @contextmanager
    def open_text(self, encoding: str) -> Iterator[IO[str]]:
        """The file's text, with every kind of line end as a newline."""
        codec = "utf-8-sig" if encoding.lower() in ("utf-8", "utf8") else encoding
        try:
            with self.open_bytes() as stream:
                yield io.TextIOWrapper(stream, encoding=codec)
        except UnicodeError as error:
            raise UserError(
                f"{self} is not {encoding} text ({error}). "
                "Save it as UTF-8, or set `encoding`, such as cp1252 or utf-16."
            ) from None


@contextmanager
def _explaining_damage(file: DataFile | Path) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, zipfile.BadZipFile, zlib.error, NotImplementedError) as error:
        raise UserError(
            f"{file} cannot be read ({error}). Check that it is complete and that you may read it."
        ) from None


def find_paths(pattern: Path, but: Iterable[Path] = (), required: bool = True) -> list[Path]:
    """The files that a path, a folder or a glob names, in natural order: day9 before day10."""
    if pattern.is_file():
        return [pattern]
    root = _root(pattern)
    others = {path.resolve() for path in but}
    paths = {
        path
        for match in _matches(pattern)
        for path in (_tables_under(match) if match.is_dir() else [match])
        if not _is_litter(path.relative_to(root)) and path.resolve() not in others
    }
    if required and not paths:
        raise UserError(f"{pattern}: there is no such file, or no table in it. Correct `path`.")
    return sorted(paths, key=_natural_order)


def find_tables(pattern: Path, but: Iterable[Path] = ()) -> list[DataFile]:
    """The tables in the files that `find_paths` finds."""
    root = _root(pattern)
    return [
        table
        for path in find_paths(pattern, but)
        for table in _tables_in(path, path.relative_to(root).as_posix())
    ]


def would_find(pattern: Path, path: Path) -> bool:
    """Whether `find_paths` finds `path`, under any name, or will once that file is written."""
    found = find_paths(pattern, required=False)
    if path.exists() and any(other.exists() and path.samefile(other) for other in found):
        return True
    root = _root(pattern)
    folders = [match.resolve() for match in _matches(pattern) if match.is_dir()]
    parents = [match.resolve() for match in _matches(pattern.parent)] if root != pattern else []
    for place in {path.parent.resolve() / path.name, path.resolve()}:
        is_named = place.parent in parents and fnmatchcase(place.name, pattern.name)
        is_inside = place.suffix.lower() in _FOUND_IN_FOLDERS and any(
            place.is_relative_to(folder) and not _is_litter(place.relative_to(folder))
            for folder in folders
        )
        if is_inside or is_named or place == pattern.resolve():
            return True
    return False


def _matches(pattern: Path) -> list[Path]:
    """The files and folders that a path or a glob names, without litter."""
    root = _root(pattern)
    try:
        matches = list(root.glob(str(pattern.relative_to(root)))) if root != pattern else [root]
    except ValueError as error:
        raise UserError(f"{pattern} is not a valid glob ({error}). Correct `path`.") from None
    return [match for match in matches if not _is_litter(match.relative_to(root))]


def _root(pattern: Path) -> Path:
    """The deepest folder that exists, so that brackets in its name are not taken for a glob."""
    return next(folder for folder in [pattern, *pattern.parents] if folder.is_dir())


def _tables_under(folder: Path) -> list[Path]:
    tables = (path for path in folder.rglob("*") if path.suffix.lower() in _FOUND_IN_FOLDERS)
    return [path for path in tables if path.is_file()]


def _tables_in(path: Path, name: str) -> list[DataFile]:
    if path.suffix.lower() in SPREADSHEET_SUFFIXES:
        raise UserError(f"{path} is a spreadsheet. Save it as CSV in its place.")
    if path.suffix.lower() == ".zip":
        return _tables_in_zip(path, name)
    file = DataFile(path, name)
    if path.suffix.lower() == ".gz":
        # Gzip does not state its size truly, so measure before any row is parsed.
        with file.open_bytes() as stream:
            while stream.read(2**20):
                check_unpacked_size(path, stream.tell())
    return [file]


def check_unpacked_size(path: Path, size: int) -> None:
    if size > max(FREE_UNPACKED_BYTES, MAX_UNPACK_RATIO * path.stat().st_size):
        raise UserError(
            f"{path} unpacks to over {MAX_UNPACK_RATIO} times its size, which is the limit. "
            "If you trust it, unpack it yourself, to plain CSV."
        )


def _tables_in_zip(path: Path, name: str) -> list[DataFile]:
    with _explaining_damage(path), zipfile.ZipFile(path) as archive:
        entries = [
            entry
            for entry in archive.infolist()
            if entry.filename.lower().endswith(TABLE_SUFFIXES)
            and not _is_litter(PurePath(entry.filename))
        ]
    check_unpacked_size(path, sum(entry.file_size for entry in entries))
    names = sorted({entry.filename for entry in entries}, key=_natural_order)
    if any(entry.flag_bits & 1 for entry in entries):
        raise UserError(f"{path} has a password. Unpack it yourself.")
    if any(entry.compress_type not in _ZIP_METHODS for entry in entries):
        raise UserError(f"{path} is not packed with Deflate. Unpack it yourself, or pack it again.")
    if len(entries) > MAX_ZIP_ENTRIES:
        raise UserError(f"{path} holds over {MAX_ZIP_ENTRIES:,} tables, the limit. Unpack it.")
    if not names or len(names) < len(entries):
        raise UserError(f"{path} needs CSV or Parquet files with distinct names. Pack it again.")
    return [DataFile(path, f"{name}:{entry}", entry) for entry in names]


def _is_litter(path: PurePath) -> bool:
    """What editors, macOS and Spark leave beside data."""
    litter = (".", "~$", "__MACOSX", "_temporary")
    return any(part.startswith(litter) and part != ".." for part in path.parts)


def _natural_order(path: Path | str) -> tuple[str, str]:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(30), str(path)), str(path)
