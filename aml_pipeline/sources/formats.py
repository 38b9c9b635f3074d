"""The formats that can be read. Each name in SOURCE_TYPES is a module here with a FORMAT."""

from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from aml_pipeline.errors import UserError
from aml_pipeline.settings.sources import GraphSource, LedgerSource, PaymentsSource, Source
from aml_pipeline.sources.conventions import Conventions
from aml_pipeline.sources.files import find_paths, listed_files
from aml_pipeline.sources.layout import Format, LedgerFormat
from aml_pipeline.sources.ledger import label_files, other_files, read_ledger
from aml_pipeline.sources.parties import Parties
from aml_pipeline.sources.tables import Tables


def format_module(name: str) -> str:
    return f"aml_pipeline.sources.{name}"


def format_named(name: str) -> Format | LedgerFormat:
    found: Format | LedgerFormat = import_module(format_module(name)).FORMAT
    return found


def ledger_format(source: PaymentsSource) -> LedgerFormat:
    layout = format_named(source.format)
    assert isinstance(layout, LedgerFormat)
    return layout


def mapped_source(source: PaymentsSource) -> LedgerSource:
    """The settings of any format of payments, as if the user had named its columns."""
    return ledger_format(source).mapped(source)


def source_files(source: Source, labels: bool = True) -> list[Path]:
    """Every file that `read_source` reads, in order."""
    payments = []
    if isinstance(source, PaymentsSource):
        others = other_files(ledger_format(source), source)
        payments = find_paths(source.path, but=others, required=False)
        for table in source.party_files():
            apart = listed_files(source.apart_from(table))
            payments += find_paths(table.path, but=apart, required=False)
    return [*payments, *files_beside_ledger(source, labels)]


def files_beside_ledger(source: Source, labels: bool) -> list[Path]:
    """The files that are read whole for each run: those of labels, and all of a graph's."""
    layout = format_named(source.format)
    if isinstance(layout, Format):
        return layout.files(source, labels)
    assert isinstance(source, PaymentsSource)
    return label_files(layout, source) if labels else []


def read_source(
    source: Source,
    files: Sequence[Path] | None = None,
    labels: bool = True,
    conventions: Conventions | None = None,
    parties: Parties | None = None,
) -> Tables:
    """The canonical tables. Unreadable rows go to `rejected`; trouble with a whole file raises.

    `files` replaces a ledger's payment files; a later one corrects an earlier one.
    Without `labels`, neither the label column nor the label file is needed.
    `parties` replace the files of a ledger's accounts, owners and customers.
    """
    layout = format_named(source.format)
    if isinstance(layout, LedgerFormat):
        assert isinstance(source, PaymentsSource)
        return read_ledger(layout, source, labels, files, conventions, parties)
    if files is not None:
        raise UserError(
            f"`format: {source.format}` cannot read loose files. Point its settings at them."
        )
    return layout.read(source, labels)


def pointed_at(source: Source, files: Sequence[Path]) -> Source:
    """A graph's settings with other files: nodes and edges, or Elliptic's folder, zip or files."""
    if isinstance(source, GraphSource):
        if len(files) != 2:
            raise UserError("A graph needs two files: first its nodes, then its edges.")
        nodes = source.nodes.model_copy(update={"path": files[0]})
        edges = source.edges.model_copy(update={"path": files[1]})
        return source.model_copy(update={"nodes": nodes, "edges": edges})
    return source.model_copy(update={"path": files[0] if len(files) == 1 else files[0].parent})
