"""The folders in the state that hold local copies of remote tables."""

import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from aml_pipeline.errors import UserError
from aml_pipeline.settings.remotes import CURRENT_COPY

_LOCK = "_lock"  # no bucket has this name
_COPY = "copy-"


@contextmanager
def scratch_folder(copies: Path) -> Iterator[Path]:
    """A folder that lasts as long as the block. Those of killed processes are removed first."""
    guard = _guard(copies)
    with guard:
        for folder in copies.glob(f"{_COPY}*"):
            with suppress(Timeout), FileLock(folder / _LOCK, timeout=0):
                shutil.rmtree(folder, ignore_errors=True)
        scratch = _new_folder(copies)
        in_use = FileLock(scratch / _LOCK)
        in_use.acquire()
    try:
        yield scratch
    finally:
        with guard:
            in_use.release()
            shutil.rmtree(scratch, ignore_errors=True)


def renew_mirror(copies: Path, fill: Callable[[Path, Path], bool]) -> None:
    """Replaces the current copy in one step, by turning a link to a new folder.

    `fill` is given the new folder and the current one, and says whether the new one differs.
    """
    current = copies / CURRENT_COPY
    with _guard(copies):
        draft = _new_folder(copies)
        try:
            if fill(draft, current):
                _turn_link(current, draft)
        finally:
            for folder in copies.glob(f"{_COPY}*"):
                if folder.name != current.resolve().name:
                    shutil.rmtree(folder, ignore_errors=True)


def _turn_link(link: Path, folder: Path) -> None:
    if link.is_dir() and not link.is_symlink():
        shutil.rmtree(link)  # a tool that copied the home has followed the link
    new_link = folder / "_link"
    new_link.symlink_to(folder.name)  # relative, so that the home can move
    new_link.replace(link)


def _new_folder(copies: Path) -> Path:
    return Path(tempfile.mkdtemp(prefix=_COPY, dir=copies)).resolve()


def _guard(copies: Path) -> FileLock:
    """The lock on the folder's entries. It makes the folders above, for their owner alone."""
    try:
        for folder in reversed([copies, *copies.parents]):
            if not folder.is_dir():
                folder.mkdir(mode=0o700, exist_ok=True)
        (copies / _LOCK).touch()
    except (PermissionError, FileExistsError) as error:
        raise UserError(
            f"Cannot write state to {copies}: {error.strerror}. Set AML_STATE to a folder that "
            "you can write."
        ) from None
    return FileLock(copies / _LOCK)
