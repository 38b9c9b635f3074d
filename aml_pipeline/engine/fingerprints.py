"""Digests of files, values and code."""

import hashlib
import json
from functools import cache
from pathlib import Path
from typing import Any

from pydantic_core import to_jsonable_python

_PACKAGE = Path(__file__).parents[1]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def value_digest(value: Any) -> str:
    text = json.dumps(to_jsonable_python(value), sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()


@cache
def code_digest(part: str) -> str:
    """The digest of a file or folder of this package, such as `features/ledger`."""
    root = _PACKAGE / part
    files = sorted([*root.rglob("*.py"), *root.rglob("*.html")]) if root.is_dir() else [root]
    return value_digest(
        {path.relative_to(_PACKAGE).as_posix(): file_digest(path) for path in files}
    )
