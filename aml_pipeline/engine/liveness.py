"""Tells running work from dead work. The system frees a process's lock however the process ends."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout


@contextmanager
def alive(marker: Path) -> Iterator[None]:
    with FileLock(marker):
        try:
            yield
        finally:
            marker.unlink(missing_ok=True)


def is_alive(marker: Path) -> bool:
    if not marker.exists():
        return False
    try:
        with FileLock(marker, timeout=0):
            return False
    except Timeout:
        return True


def has_died(marker: Path) -> bool:
    """Work that ends in an orderly way removes its marker."""
    return marker.exists() and not is_alive(marker)
