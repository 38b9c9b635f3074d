"""Files that are mistaken for CSV. Their first bytes say what they are, for the message."""

import re

from aml_pipeline.errors import UserError
from aml_pipeline.sources.data_file import DataFile

_OPENING_BYTES = 512
_TEXT_START = rb"(?:\xef\xbb\xbf)?\s*"
_EXPORT = "Export its table as CSV or Parquet"
_CONVERT = "Convert it to CSV or Parquet"
_UNPACK = "Unpack it, and point `path` at the tables in it"
_KINDS = [
    (rb"SQLite format 3\x00", "a SQLite database", _EXPORT),
    (rb".{8}DUCK.\x00", "a DuckDB database", _EXPORT),
    (rb".{257}ustar[\x00 ][0 ][0\x00]", "a tar archive", _UNPACK),
    (rb"\x1f\x8b", "packed with gzip", "End its name with .gz"),
    (rb"PK\x03\x04", "a zip archive or a spreadsheet", "Name it .zip, or save it as CSV"),
    (rb"BZh\d1AY&SY", "packed with bzip2", _UNPACK),
    (rb"\xfd7zXZ\x00", "packed with xz", _UNPACK),
    (rb"\x28\xb5\x2f\xfd", "packed with Zstandard", _UNPACK),
    (rb"7z\xbc\xaf|Rar!\x1a", "a 7z or RAR archive", _UNPACK),
    (rb"PAR1\x15", "Parquet", "End its name with .parquet"),
    (rb"ARROW1\x00", "an Arrow or Feather file", _CONVERT),
    (rb"Obj\x01", "an Avro file", _CONVERT),
    (rb"\xd0\xcf\x11\xe0", "a spreadsheet or another Office file", "Save it as CSV"),
    (rb"%PDF-", "a PDF document", "Export the data as CSV or Parquet"),
    (_TEXT_START + rb"(?i:<!doctype html|<html)", "a web page", "Download the data itself"),
    (_TEXT_START + rb"(?:<\?xml|<Document\b|<[\w:]+\s+xmlns)", "XML", _CONVERT),
    (_TEXT_START + rb'(?:\[\s*)?\{\s*"', "JSON", _CONVERT),
    (rb"version https://git-lfs", "a Git LFS pointer", "Fetch the data with `git lfs pull`"),
]


def refuse_other_file(file: DataFile) -> None:
    """Without this, such a file would get advice about its encoding or its columns."""
    if file.base_name.endswith(".tgz"):
        raise UserError(f"{file} is a tar archive, not a table. {_UNPACK}.")
    with file.open_bytes() as stream:
        opening = stream.read(_OPENING_BYTES)
    for start, kind, fix in _KINDS:
        if re.match(start, opening, re.DOTALL):
            raise UserError(f"{file} is {kind}, not a CSV file. {fix}.")
