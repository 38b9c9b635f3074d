"""Walking folders and globs. Links are followed, and each folder is entered once."""

import os
from collections.abc import Iterator
from pathlib import Path

from aml_pipeline.errors import UserError
from aml_pipeline.sources.file_names import is_litter


def pattern_root(pattern: Path) -> Path:
    """The deepest folder that exists, so that brackets in its name are not taken for a glob."""
    return next(folder for folder in [pattern, *pattern.parents] if folder.is_dir())


def matches(pattern: Path) -> list[Path]:
    """The files and folders that a path or a glob names, without litter."""
    root = pattern_root(pattern)
    try:
        found = _glob(root, pattern.relative_to(root).parts)
    except ValueError as error:
        raise UserError(f"{pattern} is not a valid glob ({error}). Correct `path`.") from None
    return [match for match in found if not is_litter(match.relative_to(root))]


def walk(top: Path) -> Iterator[tuple[Path, list[str]]]:
    """Each folder from `top` down with the names of its files, leaving out folders of litter.

    A folder that may not be read comes with no files.
    """
    # A link to a folder above `top` is a loop too.
    entered = set(top.resolve().parents)
    # Links wait until last, so that a folder with two names goes by its own.
    waiting = [top]
    closed: list[OSError] = []
    while waiting:
        for name, subfolders, files in os.walk(waiting.pop(0), onerror=closed.append):
            folder = Path(name)
            if folder.resolve() in entered:
                subfolders.clear()
                continue
            entered.add(folder.resolve())
            subfolders[:] = sorted(one for one in subfolders if not is_litter(Path(one)))
            waiting += [folder / one for one in subfolders if (folder / one).is_symlink()]
            yield folder, files
    yield from ((Path(error.filename), []) for error in closed)


def _glob(root: Path, parts: tuple[str, ...]) -> list[Path]:
    """As `Path.glob`, whose `**` would pass over linked folders."""
    if "**" not in parts:
        return list(root.glob("/".join(parts))) if parts else [root]
    at = parts.index("**")
    tops = [top for top in _glob(root, parts[:at]) if top.is_dir()]
    folders = [folder for top in tops for folder, _ in walk(top)]
    return [match for folder in folders for match in _glob(folder, parts[at + 1 :])]
