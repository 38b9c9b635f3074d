"""Which files are parts of one export. Parts share no row, whereas two exports may overlap."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from aml_pipeline.sources.data_file import DataFile
from aml_pipeline.sources.delta_log import find_table
from aml_pipeline.sources.file_names import SUCCESS_MARKER
from aml_pipeline.sources.partitions import is_partition

# What differs between the names of one export's parts. A longer number may be a date.
_PART_NUMBER = re.compile(
    r"(?<![a-z])part[-_. ]?(?:[mr]-)?\d{1,5}(?!\d)"  # part-00007, part.7, march_part7
    r"|(?<=[0-9a-f]{12})(?:-\d+-\d+|_\d{5})?[-.]c\d{3}(?=\.|$)"  # Spark's task, bucket and count
    r"|(?<=^[0-9a-f]{32})-\d+"  # Arrow's count, after the id of its job
    r"|^00\d{4}_\d+"  # Hive's 000007_0
)
_JOB_ID = re.compile(r"[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}")


def find_export(file: DataFile) -> Path | None:
    """A name that all parts of the file's export share, or None if the file is a whole export."""
    # The log is not asked, since it may have replaced the file since the run began.
    if file.path.suffix == ".parquet" and (found := find_table(file.path)):
        return found[0]
    name = file.place.name.lower()
    # A zip is read as a whole, so its entries may be parts but it is none.
    if name.endswith(".zip") or not _PART_NUMBER.search(name):
        return None
    return _export_folder(file.place) / _PART_NUMBER.sub("*", name)


def number_exports(files: Sequence[DataFile]) -> list[int]:
    """For each file, a number that it shares with the other parts of its export."""
    numbers: dict[tuple[Path, int], int] = {}
    seen: Counter[tuple[Path, Path]] = Counter()
    found = []
    for file in files:
        export, real = find_export(file) or file.place, file.place.resolve()
        # A part that is given twice overlaps with itself, and adds no payment.
        seen[export, real] += 1
        found.append(numbers.setdefault((export, seen[export, real]), len(numbers)))
    return found


def _export_folder(part: Path) -> Path:
    """Partitions may divide one export, or each hold a night's export that overlaps the last.

    The folder with the marker of success tells which it is, and so does a job's id in the name.
    """
    folders = [part.parent]
    while is_partition(folders[-1]):
        folders.append(folders[-1].parent)
    unmarked = folders[-1] if _JOB_ID.search(part.name) else part.parent
    return next((folder for folder in folders if (folder / SUCCESS_MARKER).exists()), unmarked)
