"""Scores a data frame of raw rows, for the MLflow model. The file readers read it."""

from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import polars as pl
import pyarrow as pa

from aml_pipeline.errors import UserError
from aml_pipeline.ledger.version import LedgerVersion
from aml_pipeline.model.card import Card
from aml_pipeline.model.coverage import why_unscorable
from aml_pipeline.model.given_bookings import payment_of_each_row, with_stored_sides
from aml_pipeline.model.given_rows import implausible_rows
from aml_pipeline.model.input_columns import input_columns
from aml_pipeline.model.package import Package
from aml_pipeline.model.stored_history import conventions_for, find_ledger, joined_with_ledger
from aml_pipeline.model.stored_parties import parties_for, refuse_unheld
from aml_pipeline.settings.sources import EdgeFile, GraphSource, NodeFile, Source, column_key
from aml_pipeline.sources import elliptic
from aml_pipeline.sources.formats import read_source
from aml_pipeline.sources.node_times import node_case_ids
from aml_pipeline.sources.tables import Tables
from aml_pipeline.validation.refusal import refuse_invalid

PAYERS = "payers"  # a graph's edges: for each node, the ids of the nodes that paid into it
PAYER_TIMES = "payer_times"  # when each of them paid; the time of the row by default
# These types' missing values become null in JSON, where NaN is not allowed.
_NULLABLE = {"score": "Float64", "flagged": "boolean", "reason": "string"}


def score_frame(package: Package, frame: pd.DataFrame) -> pd.DataFrame:
    """case_id, score, flagged, and the reason where a case has no score.

    Payments and nodes come back in the order of their rows.
    """
    card = package.card
    try:
        rows = pl.from_pandas(frame)
    except (pa.ArrowException, OverflowError) as error:
        raise UserError(f"Give each column one type, with ids as text: {error}") from error
    _refuse_numbers_for_text(rows, card)
    source = card.reading(card.trained_source())
    ledger = find_ledger(package.folder, card) if package.folder else None
    with TemporaryDirectory() as folder:
        if not card.kind.has_ledger:
            tables = refuse_invalid(_read_nodes(rows, source, Path(folder)))
            table = package.score(tables).table().with_columns(reason=pl.lit(None, pl.String))
        else:
            tables = refuse_invalid(_read_payments(rows, source, Path(folder), card, ledger))
            tables = with_stored_sides(tables, ledger, card)
            refuse_unheld(tables, card)
            table = _score_payments(package, tables, ledger)
    table = table.with_columns(flagged=pl.col("score") >= card.threshold)
    if not card.kind.is_party:
        given = payment_of_each_row(tables) if card.kind.has_ledger else node_case_ids(tables)
        table = given.to_frame("case_id").join(table, "case_id", maintain_order="left")
    answer = pl.when(pl.col("reason").is_null()).then(pl.col("score", "flagged"))
    return table.select("case_id", answer, "reason").to_pandas().astype(_NULLABLE)


def _refuse_numbers_for_text(rows: pl.DataFrame, card: Card) -> None:
    """Whatever made numbers of them may have turned 007 into 7."""
    text = {column_key(name) for name, is_text in input_columns(card).items() if is_text}
    for name, dtype in rows.schema.items():
        if column_key(name) in text and dtype.is_numeric():
            raise UserError(f"The column {name!r} holds numbers. Give it as text: 007 is not 7.")


def _read_payments(
    rows: pl.DataFrame, source: Source, folder: Path, card: Card, ledger: LedgerVersion | None
) -> Tables:
    rows.write_parquet(folder / "input.parquet")
    conventions, parties = conventions_for(card, ledger), parties_for(card, ledger)
    return read_source(source, [folder / "input.parquet"], False, conventions, parties)


def _score_payments(package: Package, tables: Tables, ledger: LedgerVersion | None) -> pl.DataFrame:
    """The cases of the given payments, each with a score or the reason why it has none."""
    card, given = package.card, tables["payments"]
    first, last = card.span_of_cases(*given["time"].sort().gather([0, -1]))
    if ledger and (joined := joined_with_ledger(given, ledger, card, first, last)):
        payments, known_times = joined
        frames = tables.frames | {"payments": payments}
        scored = package.score(Tables(frames, tables.facts), first, last)
    else:
        scored, known_times = package.score(tables), given["time"].sort().to_numpy()
    table = scored.table()
    table = table.with_columns(why_unscorable(card, known_times, table["time"].to_numpy()))
    for _, faulty in implausible_rows(given, card, ledger).group_by("rule", maintain_order=True):
        why = pl.lit(f"A payment of this case has a fault of this kind: {faulty['reason'][0]}.")
        is_affected = card.kind.holding(faulty, scored.data)
        table = table.with_columns(reason=pl.when(is_affected).then(why).otherwise("reason"))
    return table.filter(card.kind.holding(given, scored.data))


def _read_nodes(rows: pl.DataFrame, source: Source, folder: Path) -> Tables:
    nodes = source.nodes if isinstance(source, GraphSource) else _ELLIPTIC_NODES
    if rows.schema.get(PAYERS) not in (pl.List, pl.Array) or nodes.id not in rows.columns:
        raise UserError(f"The input needs the columns {nodes.id} and {PAYERS}, a list of ids.")
    timed = isinstance(source, GraphSource) and source.edges.time is not None
    edges = _edges(rows, nodes, timed)
    rows.drop(PAYERS, PAYER_TIMES, strict=False).write_parquet(folder / "input.parquet")
    edges.write_parquet(folder / "edges.parquet")
    graph = GraphSource(
        **source.model_dump(exclude={"format", "path", "nodes", "edges"}),
        format="graph",
        nodes=nodes.model_copy(update={"path": folder / "input.parquet"}),
        edges=EdgeFile(
            path=folder / "edges.parquet",
            source="source",
            target="target",
            time="time" if timed else None,
        ),
    )
    return read_source(graph, labels=False)


def _edges(rows: pl.DataFrame, nodes: NodeFile, timed: bool) -> pl.DataFrame:
    """An edge from each payer of each row. It has a time if the model's edges had one."""
    edges, lists = rows.select(source=PAYERS, target=nodes.id), ["source"]
    if timed and PAYER_TIMES in rows.columns:
        times = rows[PAYER_TIMES]
        if (
            times.dtype not in (pl.List, pl.Array)
            or (_lengths(times) != _lengths(rows[PAYERS])).any()
        ):
            raise UserError(f"Give {PAYER_TIMES} as a list with one time for each id in {PAYERS}.")
        edges = edges.with_columns(time=times).filter(_lengths(times) > 0)
        lists.append("time")
    elif timed:
        named = [name for name in rows.columns if column_key(name) == column_key(nodes.time or "")]
        if not named:
            raise UserError(f"The input needs the column {nodes.time}, the time of each row.")
        edges = edges.with_columns(time=rows[named[0]])
    return edges.explode(lists).drop_nulls("source")


def _lengths(lists: pl.Series) -> pl.Series:
    lengths = lists.arr.len() if lists.dtype == pl.Array else lists.list.len()
    return lengths.fill_null(0)


_ELLIPTIC_NODES = NodeFile(
    path=Path(),
    id="txId",
    time="time_step",
    label="class",
    features=elliptic.FEATURES,
    local_features=elliptic.LOCAL_FEATURES,
)
