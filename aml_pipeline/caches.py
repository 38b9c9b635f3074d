"""Gives libraries a place for their caches where the user's home is read-only, as in a pod."""

import atexit
import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

_PREFIX = "aml-cache-"


def provide_cache_folders() -> None:
    """Numba refuses to load code that it has nowhere to cache, and Matplotlib warns."""
    try:
        Path.home()
    except RuntimeError:
        # A user id without a name has no home, and Great Expectations' charts ask for one.
        os.environ["HOME"] = "/"
    if not _can_keep(os.environ.get("XDG_CACHE_HOME") or "~/.cache"):
        _use_private_folder("XDG_CACHE_HOME")
    settings = os.environ.get("XDG_CONFIG_HOME") or "~/.config"
    if not _can_keep(os.environ.get("MPLCONFIGDIR") or f"{settings}/matplotlib"):
        _use_private_folder("MPLCONFIGDIR")


def _can_keep(name: str) -> bool:
    """Whether this process can write to the folder, or create it, and count on it staying."""
    if Path(name).name.startswith(_PREFIX):
        return False  # it goes when the parent process ends, and then anyone can take its name
    try:
        folder = Path(name).expanduser().absolute()
        nearest = next(path for path in (folder, *folder.parents) if path.exists())
    except (RuntimeError, OSError):  # it lies in a home that is unknown or closed
        return False
    return nearest.is_dir() and os.access(nearest, os.W_OK)


def _use_private_folder(variable: str) -> None:
    """Numba runs what it finds in its cache, so nobody else may write there or guess the name."""
    with suppress(OSError):  # a command that needs no cache also needs no temporary folder
        os.environ[variable] = folder = tempfile.mkdtemp(prefix=_PREFIX)
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
