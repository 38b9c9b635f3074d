"""What a format's module provides, under the name FORMAT."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from aml_pipeline.sources.tables import Tables


@dataclass(frozen=True)
class Format:
    """Both functions take the format's settings and `labels`. A ledger's `read` takes `files`."""

    files: Callable[[Any, bool], list[Path]]
    read: Callable[..., Tables]
    header: Sequence[str] = ()  # the columns by which `aml add` knows a ledger of this format
