"""What a format's module provides, under the name FORMAT."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from aml_pipeline.settings.sources import LedgerSource
from aml_pipeline.sources.raw_table import RawTable
from aml_pipeline.sources.tables import Tables


@dataclass(frozen=True)
class Format:
    """A graph's format. Both functions take its settings, and whether labels are wanted."""

    files: Callable[[Any, bool], list[Path]]
    read: Callable[[Any, bool], Tables]


@dataclass(frozen=True)
class LedgerFormat:
    """A format of payments. All of them share one reader, and only say how they differ."""

    mapped: Callable[[Any], LedgerSource]  # the settings, with the format's columns named
    header: Sequence[str] = ()  # the columns by which `aml add` knows the format
    mend: Callable[[RawTable], RawTable] = lambda table: table  # undoes the format's quirks
    # Further files that describe the labels. The second argument says whether they must exist.
    notes: Callable[[Any, bool], list[Path]] = lambda source, required: []
    annotate: Callable[[Any, Tables], Tables] = lambda source, tables: tables  # applies the notes
