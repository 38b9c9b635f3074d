"""Count what breaks each of GRAPH_RULES."""

from dataclasses import replace

import polars as pl

from aml_pipeline.sources.matching import is_repeated
from aml_pipeline.sources.node_times import linked_rows, node_case_ids
from aml_pipeline.sources.tables import Tables
from aml_pipeline.validation import labels
from aml_pipeline.validation.findings import Finding, faulty, quoted
from aml_pipeline.validation.rows import empty_tables, incomplete, repeated_ids, unreadable

# An export's first and last steps may cut off a few ends. More mean that the times do not fit.
_MOST_IDLE_EDGES = 0.05


def inspect_graph(tables: Tables) -> dict[str, Finding]:
    return {
        "not_empty": empty_tables(tables, "nodes", "edges"),
        "schema": _malformed_rows(tables),
        "unique_ids": _repeated_cases(tables),
        "finite_features": _non_finite_features(tables),
        "edges_join_known_nodes": _loose_edges(tables),
        "edges_meet_in_time": _idle_edges(tables),
        "known_label_values": labels.unknown_values(tables["labels"], tables["rejected"]),
        "consistent_labels": _contradicted_labels(tables),
        "labels_name_known_nodes": _loose_labels(tables),
    }


def _malformed_rows(tables: Tables) -> Finding:
    return Finding.of_rows(
        unreadable(tables["rejected"].filter(~pl.col("kind").is_in(["feature", "label"]))),
        incomplete(tables["nodes"], "id", "time"),
        counted="Malformed rows",
        fix="Correct these rows, or check that the settings name the right columns.",
    )


def _repeated_cases(tables: Tables) -> Finding:
    nodes = tables["nodes"]
    if not tables.facts.per_time:
        fix = "Keep one row for each node."
        if len(nodes.select("id", "time").unique()) > nodes["id"].n_unique():
            fix += " If a node has a row at each time on purpose, set `nodes.per_time: true`."
        return repeated_ids(nodes, fix)
    nodes = nodes.with_columns(id=node_case_ids(tables))
    is_shared = is_repeated(nodes["id"])
    shared = nodes.filter(is_shared).with_columns(
        values=tables["features"].filter(is_shared).hash_rows()
    )
    differing = shared.unique(["id", "time", "part", "values"], keep="first", maintain_order=True)
    finding = repeated_ids(differing, "These rows differ. Keep one row for each node and time.")
    copies = len(shared) - len(differing)
    remark = f"Rows that are copies of another, and count once: {copies:,}." if copies else ""
    return replace(finding, remark=remark)


def _non_finite_features(tables: Tables) -> Finding:
    features = tables["features"]
    is_bad = pl.nth(range(features.width)).is_infinite().fill_null(False)
    faults = [unreadable(tables["rejected"], "feature")]
    for column in features.select(is_bad):
        if column.any():
            values = features.get_column(column.name).alias("value")
            rows = tables["nodes"].with_columns(values).filter(column)
            faults.append(faulty(rows, pl.format("{} is {}", pl.lit(column.name), quoted("value"))))
    finding = Finding.of_rows(
        *faults,
        counted="Nodes with a feature that is not a finite number",
        fix="Correct these values, empty them if they are not known, or leave the column out of "
        "the features.",
    )
    is_missing = pl.nth(range(features.width)).is_nan().fill_null(True)
    lacking = features.select(pl.any_horizontal(is_missing).sum()).item()
    remark = f"Nodes with a missing feature, which is allowed: {lacking:,}." if lacking else ""
    return replace(finding, remark=remark)


def _loose_edges(tables: Tables) -> Finding:
    return Finding.of_rows(
        _strangers(tables, "edges", "source"),
        _strangers(tables, "edges", "target"),
        counted="Edges with an unknown end",
        fix=_advice_on_strangers(tables, "edges"),
    )


def _idle_edges(tables: Tables) -> Finding:
    """The edges that link no two cases, because their ends have no rows at fitting times."""
    edges = tables["edges"].with_row_index("place")
    idle = edges.clear()
    if tables.facts.per_time:
        linking = linked_rows(tables["nodes"], tables["edges"])["edge"]
        idle = edges.filter(~pl.col("place").is_in(linking.implode()))
        # An end that is no node at all breaks another rule.
        for end in ("source", "target"):
            idle = idle.join(tables["nodes"], left_on=end, right_on="id", how="semi")
    if "time" in edges.columns:
        reason = "{} and {} have no rows that fit the edge's time"
        fix = "Add the nodes' rows of those times, or check the column in `edges.time`."
    else:
        reason = "{} and {} never have a row at the same time"
        fix = "Name the column of the edges' times in `edges.time`, or remove these edges."
    finding = Finding.of_rows(
        faulty(idle, pl.format(reason, quoted("source"), quoted("target"))),
        counted="Edges that link no cases",
        fix=fix,
    )
    return replace(finding, allowed=int(_MOST_IDLE_EDGES * len(edges)) if len(idle) else 0)


def _contradicted_labels(tables: Tables) -> Finding:
    finding = labels.contradicted(tables["labels"])
    if not tables.facts.per_time:
        return finding
    fix = " If each label is about one time, map that in labels.active_from and labels.active_to."
    return replace(finding, fix=finding.fix + fix)


def _loose_labels(tables: Tables) -> Finding:
    finding = Finding.of_rows(
        _strangers(tables, "labels", "id"),
        counted="Labels of unknown nodes",
        fix=_advice_on_strangers(tables, "labels"),
    )
    if finding.count or not tables.facts.per_time:
        return finding
    return _labels_between_cases(tables)


def _labels_between_cases(tables: Tables) -> Finding:
    """Such a report would be lost, and its node could then pass for licit."""
    verdicts = tables["labels"].lazy().with_row_index("place")
    covering = verdicts.join(tables["nodes"].lazy().select("id", "time"), on="id").filter(
        (pl.col("time") >= pl.col("active_from")).fill_null(True),
        (pl.col("time") <= pl.col("active_to")).fill_null(True),
    )
    lost = verdicts.join(covering, on="place", how="anti").collect(engine="streaming")
    return Finding.of_rows(
        faulty(lost, pl.format("{} has no row within the times of this label", quoted("id"))),
        counted="Labels that cover no case",
        fix="Make active_from and active_to include the time of a row of the node, or remove "
        "these labels.",
    )


def _strangers(tables: Tables, table: str, column: str) -> pl.DataFrame:
    rows = tables[table].join(tables["nodes"], left_on=column, right_on="id", how="anti")
    return faulty(rows, pl.format(f"{column} {{}} is not a node", quoted(column)))


def _advice_on_strangers(tables: Tables, table: str) -> str:
    if len(tables["rejected"]):
        return "Correct the unreadable rows first: a node on such a row counts as missing."
    return f"Add the nodes or remove the {table}. Ids are text, so 007 is not 7."
