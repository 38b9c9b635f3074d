"""Scores a data frame of raw rows, for the MLflow model. The file readers read it."""

from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import polars as pl
import pyarrow as pa

from aml_pipeline.errors import UserError
from aml_pipeline.monitoring.package import Package
from aml_pipeline.settings.sources import EdgeFile, GraphSource, NodeFile, Source
from aml_pipeline.sources import elliptic
from aml_pipeline.sources.formats import read_source
from aml_pipeline.sources.tables import Tables
from aml_pipeline.validation.refusal import refuse_invalid

PAYERS = "payers"  # a graph's edges: for each node, the ids of the nodes that paid into it


def score_frame(package: Package, frame: pd.DataFrame) -> pd.DataFrame:
    """case_id, score and flagged. Payments and nodes come back in the order of their rows."""
    try:
        rows = pl.from_pandas(frame)
    except (pa.ArrowException, OverflowError) as error:
        raise UserError(f"Give each column one type, with ids as text: {error}") from error
    source = package.card.reading(package.card.trained_source())
    with TemporaryDirectory() as folder:
        read = _read_nodes if package.card.cases.unit == "node" else _read_payments
        tables = refuse_invalid(read(rows, source, Path(folder)))
    scored = package.score(tables).table(package.card.threshold)
    if package.card.cases.unit != "account":
        given = tables.frames.get("payments", tables.frames.get("nodes"))
        assert given is not None
        scored = given.select(case_id="id").join(scored, "case_id", maintain_order="left")
    return scored.select("case_id", "score", "flagged").to_pandas()


def _read_payments(rows: pl.DataFrame, source: Source, folder: Path) -> Tables:
    rows.write_parquet(folder / "input.parquet")
    return read_source(source, [folder / "input.parquet"], labels=False)


def _read_nodes(rows: pl.DataFrame, source: Source, folder: Path) -> Tables:
    nodes = source.nodes if isinstance(source, GraphSource) else _ELLIPTIC_NODES
    if PAYERS not in rows.columns or nodes.id not in rows.columns:
        raise UserError(f"The input needs the columns {nodes.id} and {PAYERS}, a list of ids.")
    edges = rows.select(source=PAYERS, target=nodes.id).explode("source").drop_nulls("source")
    rows.drop(PAYERS).write_parquet(folder / "input.parquet")
    edges.write_parquet(folder / "edges.parquet")
    graph = GraphSource(
        **source.model_dump(exclude={"format", "path", "nodes", "edges"}),
        format="graph",
        nodes=nodes.model_copy(update={"path": folder / "input.parquet"}),
        edges=EdgeFile(path=folder / "edges.parquet", source="source", target="target"),
    )
    return read_source(graph, labels=False)


_ELLIPTIC_NODES = NodeFile(
    path=Path(),
    id="txId",
    time="time_step",
    label="class",
    features=elliptic.FEATURES,
    local_features=elliptic.LOCAL_FEATURES,
)
