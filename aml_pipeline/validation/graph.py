"""Count what breaks each of GRAPH_RULES."""

import polars as pl

from aml_pipeline.sources.tables import Tables
from aml_pipeline.validation import labels
from aml_pipeline.validation.findings import Finding, faulty, quoted
from aml_pipeline.validation.rows import empty_tables, incomplete, repeated_ids, unreadable


def inspect_graph(tables: Tables) -> dict[str, Finding]:
    return {
        "not_empty": empty_tables(tables, "nodes", "edges"),
        "schema": _malformed_rows(tables),
        "unique_ids": repeated_ids(tables["nodes"], "Keep one row for each node."),
        "finite_features": _non_finite_features(tables),
        "edges_join_known_nodes": _loose_edges(tables),
        "known_label_values": labels.unknown_values(tables["labels"], tables["rejected"]),
        "consistent_labels": labels.contradicted(tables["labels"]),
        "labels_name_known_nodes": _loose_labels(tables),
    }


def _malformed_rows(tables: Tables) -> Finding:
    return Finding.of_rows(
        unreadable(tables["rejected"].filter(~pl.col("kind").is_in(["feature", "label"]))),
        incomplete(tables["nodes"], "id", "time"),
        counted="Malformed rows",
        fix="Correct these rows, or check that the settings name the right columns.",
    )


def _non_finite_features(tables: Tables) -> Finding:
    features = tables["features"]
    is_bad = ~pl.nth(range(features.width)).is_finite().fill_null(False)
    faults = [unreadable(tables["rejected"], "feature")]
    for column in features.select(is_bad):
        if column.any():
            values = features.get_column(column.name).alias("value")
            rows = tables["nodes"].with_columns(values).filter(column)
            faults.append(faulty(rows, pl.format("{} is {}", pl.lit(column.name), quoted("value"))))
    return Finding.of_rows(
        *faults,
        counted="Nodes with a feature that is not a finite number",
        fix="Fill in these values, or leave the column out of the features.",
    )


def _loose_edges(tables: Tables) -> Finding:
    return Finding.of_rows(
        _strangers(tables, "edges", "source"),
        _strangers(tables, "edges", "target"),
        counted="Edges with an unknown end",
        fix=_advice_on_strangers(tables, "edges"),
    )


def _loose_labels(tables: Tables) -> Finding:
    return Finding.of_rows(
        _strangers(tables, "labels", "id"),
        counted="Labels of unknown nodes",
        fix=_advice_on_strangers(tables, "labels"),
    )


def _strangers(tables: Tables, table: str, column: str) -> pl.DataFrame:
    rows = tables[table].join(tables["nodes"], left_on=column, right_on="id", how="anti")
    return faulty(rows, pl.format(f"{column} {{}} is not a node", quoted(column)))


def _advice_on_strangers(tables: Tables, table: str) -> str:
    if len(tables["rejected"]):
        return "Correct the unreadable rows first: a node on such a row counts as missing."
    return f"Add the nodes or remove the {table}. Ids are text, so 007 is not 7."
