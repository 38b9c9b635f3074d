"""Hive partitions: folders called `key=value`, whose column is left out of the files in them."""

import re
from pathlib import PurePath
from urllib.parse import unquote

_FOLDER = re.compile(r"([^=]+)=(.*)")
_NULL = "__HIVE_DEFAULT_PARTITION__"


def is_partition(folder: PurePath) -> bool:
    return bool(_FOLDER.fullmatch(folder.name))


def partition_values(path: PurePath) -> dict[str, str | None]:
    """The columns that the folders above a file give it.

    Every folder counts, so a file has the same columns whether it is named alone or found in its
    table's folder. The values stay text, so that `branch=007` keeps its zeros.
    """
    pairs = [found.groups() for name in path.parent.parts if (found := _FOLDER.fullmatch(name))]
    return {unquote(key): None if value == _NULL else unquote(value) for key, value in pairs}
