"""The formats that can be read. Each name in SOURCE_TYPES is a module here with a FORMAT."""

from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from aml_pipeline.errors import UserError
from aml_pipeline.settings.sources import GraphSource, PaymentsSource, Source
from aml_pipeline.sources.layout import Format
from aml_pipeline.sources.tables import Tables


def format_module(name: str) -> str:
    return f"aml_pipeline.sources.{name}"


def format_named(name: str) -> Format:
    found: Format = import_module(format_module(name)).FORMAT
    return found


def source_files(source: Source, labels: bool = True) -> list[Path]:
    """Every file that `read_source` reads, in order."""
    return format_named(source.format).files(source, labels)


def read_source(source: Source, files: Sequence[Path] | None = None, labels: bool = True) -> Tables:
    """The canonical tables. Unreadable rows go to `rejected`; trouble with a whole file raises.

    `files` replaces a ledger's payment files; a later one corrects an earlier one.
    Without `labels`, neither the label column nor the label file is needed.
    """
    read = format_named(source.format).read
    if files is None:
        return read(source, labels=labels)
    if not isinstance(source, PaymentsSource):
        raise UserError(
            f"`format: {source.format}` cannot read loose files. Point its settings at them."
        )
    return read(source, labels=labels, files=files)


def pointed_at(source: Source, files: Sequence[Path]) -> Source:
    """A graph's settings with other files: nodes and edges, or Elliptic's folder, zip or files."""
    if isinstance(source, GraphSource):
        if len(files) != 2:
            raise UserError("A graph needs two files: first its nodes, then its edges.")
        nodes = source.nodes.model_copy(update={"path": files[0]})
        edges = source.edges.model_copy(update={"path": files[1]})
        return source.model_copy(update={"nodes": nodes, "edges": edges})
    return source.model_copy(update={"path": files[0] if len(files) == 1 else files[0].parent})
