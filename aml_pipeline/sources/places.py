"""Where a table's files are, and how to learn cheaply whether one of them has changed."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from aml_pipeline.settings.sources import PaymentsSource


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


@contextmanager
def open_place(source: PaymentsSource, watermark: str | None = None) -> Iterator[Place]:
    yield Place(source.path)


def place_name(source: PaymentsSource, home_folder: Path) -> str:
    """What tells this source from another. It holds no secret, and survives a move of the home."""
    if source.path.is_relative_to(home_folder):
        return Path(os.path.normpath(source.path.relative_to(home_folder))).as_posix()
    return source.path.as_posix()
