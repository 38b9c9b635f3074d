"""Writes a file or removes a folder, whole or not at all."""

import errno
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from aml_pipeline.engine.fingerprints import value_digest
from aml_pipeline.errors import UserError

_NOT_ALLOWED = (errno.EACCES, errno.EPERM, errno.EROFS, errno.EBUSY, errno.ENAMETOOLONG)


@contextmanager
def drafting(path: Path) -> Iterator[Path]:
    """Gives a hidden draft to fill. It becomes `path` if the block ends without an error.

    A link is followed, and a file that is replaced passes on its mode and its group.
    """
    target = path.resolve()
    stem = f".aml-draft-{value_digest(os.fsencode(target.name).hex())[:12]}-"
    draft = target.with_name(f"{stem}{secrets.token_hex(4)}{path.suffix}")
    try:
        for left_by_a_kill in target.parent.glob(f"{stem}*"):
            left_by_a_kill.unlink(missing_ok=True)
        draft.touch(0o600 if target.exists() else 0o666, exist_ok=False)
        yield draft
        with draft.open("rb") as file:
            os.fsync(file.fileno())
        if target.exists():
            with suppress(PermissionError):
                os.chown(draft, -1, target.stat().st_gid)
            shutil.copymode(target, draft)
        draft.replace(target)
    except OSError as error:
        if error.errno not in _NOT_ALLOWED:
            raise
        raise UserError(f"Cannot write {path}: {error.strerror}. Choose another place.") from error
    finally:
        with suppress(OSError):
            draft.unlink()


def remove_folder(folder: Path) -> None:
    """It is hidden first, so that a kill does not leave half of it under its name."""
    hidden = folder.with_name(f".{folder.name.removeprefix('.')}")
    if hidden != folder:
        shutil.rmtree(hidden, ignore_errors=True)
    shutil.rmtree(folder.rename(hidden))
