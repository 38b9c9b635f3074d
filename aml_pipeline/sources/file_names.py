"""What a file's name says of it: a table, litter, documentation or something unknown."""

import re
from pathlib import PurePath

PARQUET_SUFFIXES = (".parquet", ".pq")
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", *PARQUET_SUFFIXES)
PACKED_SUFFIXES = (".gz", ".zip")
SPREADSHEET_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
DELTA_LOG = "_delta_log"
SUCCESS_MARKER = "_SUCCESS"

_LITTER_STARTS = (".", "~$", "__MACOSX", "_temporary", "_committed_", "_started_")
_LITTER_NAMES = (
    SUCCESS_MARKER,
    DELTA_LOG,
    "_change_data",
    "_symlink_format_manifest",
    "_spark_metadata",
    "_metadata",
    "_common_metadata",
    "__pycache__",
    "Thumbs.db",
    "desktop.ini",
)
_UNFINISHED = (".part", ".partial", ".filepart", ".crdownload", ".tmp", "._copying_")
_BACKUPS = (".bak", "~")
_MARKERS = (".crc", ".md5", ".sha1", ".sha256", ".done", ".ok", ".lock", "_$folder$")
_DOCUMENTS = (".md", ".rst", ".pdf", ".html", ".docx", ".png", ".jpg", ".svg")
_SETTINGS_AND_SCRIPTS = (".yaml", ".yml", ".toml", ".py", ".ipynb", ".sh")
_NO_DATA_ENDS = _UNFINISHED + _BACKUPS + _MARKERS + _DOCUMENTS + _SETTINGS_AND_SCRIPTS
_NO_DATA_NAMES = re.compile(
    r"(readme|licen[cs]e|copying|notice|changelog|(md5|sha1|sha256)sums)(\.txt)?"
    r"|_?(success|done|ready)"
    r"|deletion_vector_.*\.bin"
)


def is_litter(path: PurePath) -> bool:
    """Whether the path is or lies in what editors, desktops and Spark leave beside data."""
    return any(
        part in _LITTER_NAMES or (part.startswith(_LITTER_STARTS) and part != "..")
        for part in path.parts
    )


def may_hold_data(path: PurePath) -> bool:
    """Whether a file matters, given its path within a source folder or a zip."""
    name = path.name.lower()
    return not (is_litter(path) or name.endswith(_NO_DATA_ENDS) or _NO_DATA_NAMES.fullmatch(name))


def is_named_as_table(path: PurePath) -> bool:
    """Whether the file has a table's suffix or, as Hive writes it, none."""
    return path.suffix.lower() in ("", *TABLE_SUFFIXES)


def natural_order(path: PurePath | str) -> tuple[str, str]:
    """A key that sorts day9 before day10."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(30), str(path)), str(path)
