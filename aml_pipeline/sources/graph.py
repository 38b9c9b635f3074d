"""Any graph: files of nodes with features and of edges, with labels in a column or apart."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import polars as pl

from aml_pipeline.errors import UserError
from aml_pipeline.settings.sources import GraphSource, Spelling
from aml_pipeline.sources.files import DataFile, find_paths, find_tables
from aml_pipeline.sources.label_file import find_label_paths, listed_label_files, read_label_files
from aml_pipeline.sources.layout import Format
from aml_pipeline.sources.raw_table import RawTable, read_pieces, read_table
from aml_pipeline.sources.tables import Facts, Tables
from aml_pipeline.sources.values.labels import label_table, read_labels
from aml_pipeline.sources.values.numbers import find_decimal_mark, read_numbers
from aml_pipeline.sources.values.text import read_ids
from aml_pipeline.sources.values.times import TimeReader
from aml_pipeline.sources.verdicts import count_disputes, with_label_files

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
    """The files of nodes and of edges, then the label files, which may share their folders."""
    apart = listed_label_files(source.labels)
    own = find_paths(source.nodes.path, but=apart) + find_paths(source.edges.path, but=apart)
    return own + find_label_paths(source.labels) if labels else own


def read_graph(source: GraphSource, labels: bool = True) -> Tables:
    nodes, edges = source.nodes, source.edges
    if labels and not (nodes.label or source.labels):
        raise UserError(
            f"The nodes in {nodes.path} have no labels. Name their column in `nodes.label`, or "
            "their file under `labels`."
        )
    apart = listed_label_files(source.labels)
    local = list(dict.fromkeys(nodes.local_features or nodes.features))
    features = list(dict.fromkeys(local + nodes.features))
    times = TimeReader(source.time_unit)
    parts = [
        _read_nodes(file, source, features, times, nodes.label if labels else None)
        for file in find_tables(nodes.path, but=apart)
    ]
    parts += [
        read_edges(file, source, edges.source, edges.target, edges.time, times)
        for file in find_tables(edges.path, but=apart)
    ]
    frames, counts = stack(parts), {}
    if labels and source.labels:
        by_file, unread, _ = read_label_files(source.labels, source, times)
        column, listed = frames["labels"], pl.concat(by_file)
        disputes = count_disputes(pl.concat([column, listed])) - count_disputes(column)
        counts["corrected_labels"] = disputes
        frames["labels"] = with_label_files(column, listed)
        frames["rejected"] = pl.concat([frames["rejected"], *unread])
    clock = source.clock(bool(times.dated))
    missing = source.missing if labels else "unknown"
    return Tables(frames, Facts(clock, "node", missing, local, counts, nodes.per_time))


def _read_nodes(
    file: DataFile, source: GraphSource, features: list[str], times: TimeReader, label: str | None
) -> Frames:
    nodes = source.nodes
    pieces = read_pieces(file, source, [nodes.id, nodes.time, nodes.part, label, *features])
    table = with_numeric_features(pieces, features)
    ids = read_ids(table, [nodes.id])
    time = times.read(table, [nodes.time]) if nodes.time else None
    part = _read_parts(table, nodes.part) if nodes.part else None
    frames = node_frames(table, features, ids, time, part)
    # After the nodes are taken, so that a bad label does not cost its node.
    known = read_labels(table, label, source.missing) if label else pl.lit(None)
    verdicts: dict[str, pl.Series | pl.Expr] = {"id": ids, "label": known}
    if nodes.per_time and time is not None:
        # A row's label speaks of that row's time alone.
        verdicts |= {"active_from": time, "active_to": time}
    return frames | {"labels": label_table(table.assemble(verdicts)), "rejected": table.rejected()}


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


def read_edges(
    file: DataFile,
    spelling: Spelling,
    source: str,
    target: str,
    time: str | None = None,
    times: TimeReader | None = None,
) -> Frames:
    """`times` reads the column `time`, where the edges have one."""
    table = read_table(file, spelling, [source, target, time])
    ends = {"source": read_ids(table, [source]), "target": read_ids(table, [target])}
    if time and times:
        ends["time"] = times.read(table, [time])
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
