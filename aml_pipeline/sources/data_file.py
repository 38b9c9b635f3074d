"""Opening one table, inside an archive too. Nothing is ever unpacked to disk."""

import gzip
import io
import os
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePath
from typing import IO, Any, cast

from aml_pipeline.errors import UserError
from aml_pipeline.sources.delta_log import DeltaFile, find_delta_file
from aml_pipeline.sources.file_names import PARQUET_SUFFIXES
from aml_pipeline.sources.partitions import partition_values

_PARQUET_START = b"PAR1\x15"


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
        if PurePath(self.base_name).suffix:
            return self.base_name.endswith(PARQUET_SUFFIXES)
        with self.open_bytes() as stream:
            return stream.read(len(_PARQUET_START)) == _PARQUET_START

    @property
    def place(self) -> Path:
        """The absolute path, in which a zip stands for a folder."""
        return Path(os.path.normpath(self.path.absolute() / (self.entry or "")))

    @cached_property
    def delta(self) -> DeltaFile | None:
        """What a Delta table's log says of the file, if it belongs to one."""
        return find_delta_file(self.path)

    @cached_property
    def partition(self) -> dict[str, Any]:
        """The columns that have one value for the whole file, and are stored outside it."""
        return self.delta.partition if self.delta else partition_values(self.place)

    @contextmanager
    def open_bytes(self) -> Iterator[IO[bytes]]:
        with explaining_damage(self), ExitStack() as stack:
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
def explaining_damage(file: DataFile | Path) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, zipfile.BadZipFile, zlib.error, NotImplementedError) as error:
        raise UserError(
            f"{file} cannot be read ({error}). Check that it is complete and that you may read it."
        ) from None
