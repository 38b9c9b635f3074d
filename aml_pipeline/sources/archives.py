"""The tables in packed files, and the limits on how far those may unpack."""

import zipfile
from pathlib import Path, PurePath

from aml_pipeline.errors import UserError
from aml_pipeline.sources.data_file import DataFile, explaining_damage
from aml_pipeline.sources.file_names import (
    DELTA_LOG,
    SPREADSHEET_SUFFIXES,
    is_named_as_table,
    may_hold_data,
    natural_order,
)

# Ledgers pack about tenfold. Small files may pack as well as they like.
MAX_UNPACK_RATIO = 200
FREE_UNPACKED_BYTES = 64 * 2**20
MAX_ZIP_ENTRIES = 10_000
# Python unpacks the other methods without a bound, whatever size the entry states.
_ZIP_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)


def tables_in(path: Path, name: str) -> list[DataFile]:
    """The tables in a file, which are several only in a zip."""
    if path.suffix.lower() in SPREADSHEET_SUFFIXES:
        raise UserError(f"{path} is a spreadsheet. Save it as CSV in its place.")
    if path.suffix.lower() == ".zip":
        return _tables_in_zip(path, name)
    file = DataFile(path, name)
    if path.suffix.lower() == ".gz":
        # Gzip does not state its size truly, so measure before any row is parsed.
        with file.open_bytes() as stream:
            while stream.read(2**20):
                check_unpacked_size(path, stream.tell())
    return [file]


def check_unpacked_size(path: Path, size: int) -> None:
    if size > max(FREE_UNPACKED_BYTES, MAX_UNPACK_RATIO * path.stat().st_size):
        raise UserError(
            f"{path} unpacks to over {MAX_UNPACK_RATIO} times its size, which is the limit. "
            "If you trust it, unpack it yourself, to plain CSV."
        )


def _tables_in_zip(path: Path, name: str) -> list[DataFile]:
    with explaining_damage(path), zipfile.ZipFile(path) as archive:
        files = [entry for entry in archive.infolist() if not entry.is_dir()]
    if any(DELTA_LOG in PurePath(entry.filename).parts for entry in files):
        raise UserError(f"{path} holds a Delta table, with its {DELTA_LOG}. Unpack it yourself.")
    entries = [entry for entry in files if may_hold_data(PurePath(entry.filename))]
    check_unpacked_size(path, sum(entry.file_size for entry in entries))
    names = sorted({entry.filename for entry in entries}, key=natural_order)
    if any(entry.flag_bits & 1 for entry in entries):
        raise UserError(f"{path} has a password. Unpack it yourself.")
    if any(entry.compress_type not in _ZIP_METHODS for entry in entries):
        raise UserError(f"{path} is not packed with Deflate. Unpack it yourself, or pack it again.")
    if len(entries) > MAX_ZIP_ENTRIES:
        raise UserError(f"{path} holds over {MAX_ZIP_ENTRIES:,} tables, the limit. Unpack it.")
    if not names or len(names) < len(entries):
        raise UserError(f"{path} needs CSV or Parquet files with distinct names. Pack it again.")
    if others := [entry for entry in names if not is_named_as_table(PurePath(entry))]:
        raise UserError(
            f"{path} holds {others[0]}, which is not a plain CSV or Parquet file. "
            "Unpack it yourself, or pack it again without that file."
        )
    return [DataFile(path, f"{name}:{entry}", entry) for entry in names]
