"""Lets a large output be reused without hashing it, while the file system shows no change.

Any write moves a file's change time, which no program can set back. A file that is read is
hashed all the same, and a mismatch then removes the stamps.
"""

import json
from collections.abc import Iterable
from pathlib import Path

STAMPS = "stamps.json"
_LEAST_BYTES = 32 * 2**20  # less is hashed in no time


def leave_stamps(folder: Path, files: Iterable[str]) -> None:
    """Call it once the files are known to be whole."""
    stamps = _stamps(folder, files)
    if sum(size for size, _, _ in stamps.values()) >= _LEAST_BYTES:
        (folder / STAMPS).write_text(json.dumps(stamps))


def is_untouched(folder: Path, files: Iterable[str]) -> bool:
    try:
        return (folder / STAMPS).read_bytes() == json.dumps(_stamps(folder, files)).encode()
    except FileNotFoundError:
        return False


def remove_stamps(folder: Path) -> None:
    (folder / STAMPS).unlink(missing_ok=True)


def _stamps(folder: Path, files: Iterable[str]) -> dict[str, tuple[int, int, int]]:
    found = {name: (folder / name).stat() for name in files}
    return {name: (s.st_size, s.st_mtime_ns, s.st_ctime_ns) for name, s in found.items()}
