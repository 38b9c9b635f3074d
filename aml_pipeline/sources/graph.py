"""Any graph: a file of nodes with features and labels, and a file of edges."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import polars as pl

from aml_pipeline.settings.sources import GraphSource, Spelling
from aml_pipeline.sources.files import DataFile, find_paths, find_tables
from aml_pipeline.sources.layout import Format
from aml_pipeline.sources.raw_table import RawTable, read_pieces, read_table
from aml_pipeline.sources.tables import Facts, Tables
from aml_pipeline.sources.values.labels import label_table, read_labels
from aml_pipeline.sources.values.numbers import find_decimal_mark, read_numbers
from aml_pipeline.sources.values.text import read_ids
from aml_pipeline.sources.values.times import TimeReader

Frames = dict[str, pl.DataFrame]

_PARTS = {
    "train": "train",
    "training": "train",
    "validation": "validation",
    "valid": "validation",
    "val": "validation",
    "test": "test",
}


def graph_files(source: GraphSource, labels: bool) -> list[Path]:
    return find_paths(source.nodes.path) + find_paths(source.edges.path)


def read_graph(source: GraphSource, labels: bool = True) -> Tables:
    nodes, edges = source.nodes, source.edges
    local = list(dict.fromkeys(nodes.local_features or nodes.features))
    features = list(dict.fromkeys(local + nodes.features))
    label = nodes.label if labels else None
    times = TimeReader(source.time_unit)
    parts = []
    for file in find_tables(nodes.path):
        pieces = read_pieces(file, source, [nodes.id, nodes.time, nodes.part, label, *features])
        table = with_numeric_features(pieces, features)
        ids = read_ids(table, [nodes.id])
        time = times.read(table, [nodes.time]) if nodes.time else None
        part = _read_parts(table, nodes.part) if nodes.part else None
        frames = node_frames(table, features, ids, time, part)
        # After the nodes are taken, so that a bad label does not cost its node.
        known = read_labels(table, label) if label else pl.lit(None)
        frames["labels"] = label_table(table.assemble({"id": ids, "label": known}))
        parts.append(frames | {"rejected": table.rejected()})
    parts += [
        read_edges(file, source, edges.source, edges.target) for file in find_tables(edges.path)
    ]
    clock = source.clock(bool(times.dated))
    return Tables(stack(parts), Facts(clock, "node", local_features=local))


def with_numeric_features(pieces: Iterable[RawTable], features: Sequence[str]) -> RawTable:
    """One table, its features made Float32 piece by piece: as text they take ten times the room."""
    converted, mark = [], None
    for piece in pieces:
        mark = mark or find_decimal_mark(piece, features)
        piece.cells = piece.cells.with_columns(_feature(piece, name, mark) for name in features)
        converted.append(piece)
    return RawTable.concat(converted)


def node_frames(
    table: RawTable,
    features: Sequence[str],
    ids: pl.Series,
    time: pl.Series | None,
    part: pl.Series | None = None,
) -> Frames:
    """`nodes` and `features`, of the rows that have not been rejected."""
    columns: dict[str, pl.Series | pl.Expr] = {
        "id": ids,
        "time": pl.lit(0, pl.Int64) if time is None else time,
        "part": pl.lit(None, pl.String) if part is None else part,
    }
    values = pl.DataFrame([table.cells[name] for name in features])
    return {"nodes": table.assemble(columns), "features": values.filter(table.sound())}


def read_edges(file: DataFile, spelling: Spelling, source: str, target: str) -> Frames:
    table = read_table(file, spelling, [source, target])
    ends = {"source": read_ids(table, [source]), "target": read_ids(table, [target])}
    return {"edges": table.assemble(ends), "rejected": table.rejected()}


def stack(parts: Sequence[Frames]) -> Frames:
    """The frames of several files, end to end by name."""
    names = dict.fromkeys(name for part in parts for name in part)
    return {name: pl.concat([part[name] for part in parts if name in part]) for name in names}


def _feature(table: RawTable, column: str, mark: str | None) -> pl.Series:
    cells = table.cells[column]
    numbers = cells if cells.dtype.is_numeric() else read_numbers(table, column, mark, "feature")
    return numbers.cast(pl.Float32).fill_null(float("nan")).alias(column)


def _read_parts(table: RawTable, column: str) -> pl.Series:
    words = table.text(column).str.to_lowercase()
    parts = words.replace_strict(_PARTS, default=None, return_dtype=pl.String)
    unread = parts.is_null() & words.is_not_null()
    table.reject("part", column, unread, "not train, validation or test")
    return parts


FORMAT = Format(graph_files, read_graph)
