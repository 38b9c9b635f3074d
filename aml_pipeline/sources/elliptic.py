"""The Elliptic dataset as downloaded: three CSV files in a folder or a zip."""

from dataclasses import replace
from pathlib import Path

from aml_pipeline.errors import UserError
from aml_pipeline.settings.sources import EllipticSource
from aml_pipeline.sources.files import DataFile, find_tables
from aml_pipeline.sources.graph import (
    Frames,
    node_frames,
    read_edges,
    stack,
    with_numeric_features,
)
from aml_pipeline.sources.header import Header, count_words, find_header
from aml_pipeline.sources.layout import Format
from aml_pipeline.sources.raw_table import read_pieces, read_table
from aml_pipeline.sources.tables import LABEL_SCHEMA, Facts, Tables
from aml_pipeline.sources.values.labels import label_table, read_labels
from aml_pipeline.sources.values.text import read_ids
from aml_pipeline.sources.values.times import TimeReader

FEATURES_FILE = "elliptic_txs_features.csv"
EDGES_FILE = "elliptic_txs_edgelist.csv"
CLASSES_FILE = "elliptic_txs_classes.csv"

LOCAL_FEATURES = [f"local_{number}" for number in range(1, 94)]
FEATURES = LOCAL_FEATURES + [f"aggregate_{number}" for number in range(1, 73)]
_COLUMNS = ["txId", "time step", *FEATURES]
_CLASSES = {"1": 1, "2": 0, "illicit": 1, "licit": 0}


def elliptic_files(source: EllipticSource, labels: bool) -> list[Path]:
    names = [FEATURES_FILE, EDGES_FILE] + [CLASSES_FILE] * labels
    files = [_find(source, name) for name in names]
    return list(dict.fromkeys(file.path for file in files))


def read_elliptic(source: EllipticSource, labels: bool = True) -> Tables:
    classes = _read_classes(source) if labels else {"labels": LABEL_SCHEMA.to_frame()}
    edges = read_edges(_find(source, EDGES_FILE), source, "txId1", "txId2")
    facts = Facts(source.clock(dated=False), "node", local_features=LOCAL_FEATURES)
    return Tables(stack([_read_nodes(source), edges, classes]), facts)


def _find(source: EllipticSource, name: str) -> DataFile:
    found = [file for file in find_tables(source.path) if file.base_name == name]
    # A folder often holds the download beside what was unpacked from it.
    found = [file for file in found if not file.entry] or found
    if len(found) != 1:
        raise UserError(
            f"{source.path} holds {len(found) or 'no'} files called {name}. "
            "Point `path` at the folder or zip with one copy of Elliptic's three CSV files."
        )
    return found[0]


def _read_nodes(source: EllipticSource) -> Frames:
    file = _find(source, FEATURES_FILE)
    pieces = read_pieces(file, source, _COLUMNS, _features_header(file, source))
    table = with_numeric_features(pieces, FEATURES)
    ids = read_ids(table, ["txId"])
    time = TimeReader(source.time_unit, dated=False).read(table, ["time step"])
    return node_frames(table, FEATURES, ids, time) | {"rejected": table.rejected()}


def _features_header(file: DataFile, source: EllipticSource) -> Header:
    """The original has no header, but a copy that went through pandas has one."""

    def width(fields: list[str]) -> int:
        return max((index + 1 for index, field in enumerate(fields) if field), default=0)

    first = find_header(file, source, lambda fields: min(width(fields), 10), perfect=10)
    widest = find_header(file, source, lambda fields: width(fields) == len(_COLUMNS), perfect=1)
    if width(widest.names) != len(_COLUMNS):
        raise UserError(
            f"{file} has {width(first.names)} columns, not Elliptic's {len(_COLUMNS)}: id, time "
            "step and 165 features. Download it again, or use `format: graph`."
        )
    is_header = count_words(first.names) > len(_COLUMNS) / 2 or first.names[:4] == list("0123")
    return replace(widest, names=_COLUMNS, first_row_line=first.first_row_line - (not is_header))


def _read_classes(source: EllipticSource) -> Frames:
    table = read_table(_find(source, CLASSES_FILE), source, ["txId", "class"])
    ids, labels = read_ids(table, ["txId"]), read_labels(table, "class", meanings=_CLASSES)
    rows = table.assemble({"id": ids, "label": labels})
    return {"labels": label_table(rows), "rejected": table.rejected()}


FORMAT = Format(elliptic_files, read_elliptic)
