"""A graph whose nodes have a row at each time: its cases' ids, and the rows that edges link."""

import polars as pl

from aml_pipeline.settings.clock import Clock
from aml_pipeline.sources.tables import Tables


def node_case_ids(tables: Tables) -> pl.Series:
    """The id of the case of each row of `nodes`: the node's own, or `node@time`."""
    nodes = tables["nodes"]
    if not tables.facts.per_time:
        return nodes["id"].alias("case_id")
    return (nodes["id"] + "@" + written_times(nodes["time"], tables.facts.clock)).alias("case_id")


def written_times(times: pl.Series, clock: Clock) -> pl.Series:
    written = {time: clock.write(time) for time in times.drop_nulls().unique()}
    return times.replace_strict(written, default=None, return_dtype=pl.String).cast(pl.String)


def linked_rows(nodes: pl.DataFrame, edges: pl.DataFrame) -> pl.DataFrame:
    """Which `row` of `nodes` sees which `neighbour` through which `edge`, all by position.

    `is_payer` says whether the neighbour is the edge's source. No neighbour is later than its row.
    """
    rows = nodes.lazy().select("id", "time").with_row_index("row")
    ends = edges.lazy().drop("file", "line", strict=False).with_row_index("edge")
    link = _links_from_its_time if "time" in edges.columns else _links_at_shared_times
    sides = [
        link(rows, ends.rename({own: "id", other: "other"}))
        .select("edge", "row", "neighbour")
        .with_columns(is_payer=other == "source")
        for own, other in (("source", "target"), ("target", "source"))
    ]
    return pl.concat(sides).collect(engine="streaming")


def _links_from_its_time(rows: pl.LazyFrame, ends: pl.LazyFrame) -> pl.LazyFrame:
    """An end's first row at or after the edge sees the other end's latest row until then."""
    rows = rows.sort("time")
    seeing = ends.sort("time").join_asof(
        rows.with_columns(seen_at="time"),
        on="time",
        by="id",
        strategy="forward",
        check_sortedness=False,
    )
    seeing = seeing.drop_nulls("row").select("edge", "row", "other", time="seen_at").sort("time")
    linked = seeing.join_asof(_as_neighbours(rows), on="time", by="other", check_sortedness=False)
    return linked.drop_nulls("neighbour")


def _links_at_shared_times(rows: pl.LazyFrame, ends: pl.LazyFrame) -> pl.LazyFrame:
    """An edge without a time links its ends whenever both have a row."""
    return ends.join(rows, on="id").join(_as_neighbours(rows), on=["other", "time"])


def _as_neighbours(rows: pl.LazyFrame) -> pl.LazyFrame:
    return rows.rename({"id": "other", "row": "neighbour"})
