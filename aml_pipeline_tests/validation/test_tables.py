import json
import subprocess
import sys
from dataclasses import asdict
from math import inf, nan

import polars as pl
import pytest

from aml_pipeline.settings.clock import DAY
from aml_pipeline.settings.sources import Source
from aml_pipeline.validation.rules import GRAPH_RULES, LEDGER_RULES
from aml_pipeline.validation.tables import validate_tables
from aml_pipeline_tests.sources import ledgers
from aml_pipeline_tests.validation.examples import (
    NOON,
    edges,
    features,
    graph,
    labels,
    ledger,
    nodes,
    payments,
    rejected,
)


def validate(tables, folder, **settings):
    is_graph = tables.facts.labelled == "node"
    source = Source(format="graph") if is_graph else ledgers.ledger(folder, **settings)
    return validate_tables(tables, source, folder)


def failures(verdicts):
    return {verdict.rule: verdict for verdict in verdicts if not verdict.passed}


def accounts(*ids):
    return ledger("account", labels=labels(ids, [1] * len(ids)))


def corrected_as(spelling):
    sheet = labels([spelling], [0]).with_columns(file=pl.lit("sheet.csv"))
    return ledger("account", labels=pl.concat([labels(["007"], [1]), sheet]))


def twice(**dates):
    return ledger(labels=labels(["p1", "p1"], [1, 0], **dates))


@pytest.mark.parametrize(("tables", "rules"), [(graph(), GRAPH_RULES), (ledger(), LEDGER_RULES)])
def test_sound_tables_pass_every_rule_in_silence(tables, rules, tmp_path, capfd):
    verdicts = validate(tables, tmp_path)
    assert [(v.rule, v.passed, v.count) for v in verdicts] == [(rule, True, 0) for rule in rules]
    assert capfd.readouterr() == ("", "")


ORDINARY = {
    "a newer verdict": twice(known_at=[NOON, NOON + DAY]),
    "another activity": twice(active_from=[0, DAY], active_to=[0, DAY]),
    "a repeated label": ledger(labels=labels(["p1", "p1"], [1, 1])),
    "a verdict dated by its day": ledger(labels=labels(["p1"], [1], known_at=[NOON - DAY // 2])),
    "accounts without payments": accounts("100", "1", "2", "3"),
    "7 beside 007": accounts("007", "7"),
    "missing features": graph(features=features([nan, None, 1.0])),
    "no labels": ledger(labels=labels([], [])),
}


@pytest.mark.parametrize("case", ORDINARY)
def test_ordinary_oddities_pass(case, tmp_path):
    assert not failures(validate(ORDINARY[case], tmp_path))


FAULTS = [
    (graph(rejected=rejected("shape", "part")), "schema", [2, 3], "cannot be read"),
    (graph(nodes=nodes(["a", "b", "a"])), "unique_ids", [4], "also on line 2"),
    (graph(features=features([nan, -inf, inf])), "finite_features", [3, 4], "line is 'inf'"),
    (graph(rejected=rejected("feature")), "finite_features", [2], "Field is '?'"),
    (graph(rejected=rejected("label")), "known_label_values", [2], "Field is '?'"),
    (graph(edges=edges(["a", "x"], ["b", "c"])), "edges_join_known_nodes", [3], "source 'x'"),
    (graph(edges=edges(["a", "b"], ["x", None])), "edges_join_known_nodes", [2, 3], "target 'x'"),
    (graph(labels=labels(["a", "z"], [1, 0])), "labels_name_known_nodes", [3], "'z'"),
    (graph(labels=labels(["a", "a"], [1, 0])), "consistent_labels", [3], "illicit on line 2"),
    (ledger(rejected=rejected("time")), "readable_rows", [2], "max_bad_rows"),
    (ledger(payments=payments(id=["p1", "p2", "p2", "p2"])), "unique_ids", [4, 5], "line 3"),
    (ledger(payments=payments(sender=["a", None, "a", "a"])), "schema", [3], "sender is missing"),
    (ledger(payments=payments(amount=[1.0, None, nan, 1.0])), "finite_amounts", [3, 4], "NaN"),
    (ledger(payments=payments(time=[NOON, 0, NOON, NOON])), "plausible_times", [3], "1970-01-01"),
    (ledger(labels=labels(["p1"], [2])), "known_label_values", [2], "'2'"),
    (twice(known_at=[NOON, NOON]), "consistent_labels", [3], "known_at"),
    (twice(known_at=[NOON, NOON - DAY]), "ordered_label_dates", [3], "before it was paid"),
    (twice(active_from=[0, DAY], active_to=[0, 0]), "ordered_label_dates", [3], "ends before"),
    (accounts("p1", "p2"), "labels_match_ledger", [2, 3], "look like '007'"),
    (accounts("100", "7"), "labels_match_ledger", [3], "'7' is spelt '007'"),
    (corrected_as("7"), "labels_match_ledger", [2], "'7' is spelt '007'"),
    (accounts("007", "100.0", "010/0ab"), "labels_match_ledger", [3, 4], "'10/0AB'"),
    (accounts("007", "1.23457E+19"), "labels_match_ledger", [3], "rounded"),
]


@pytest.mark.parametrize(("tables", "rule", "lines", "words"), FAULTS)
def test_a_fault_fails_its_rule_alone_and_names_its_lines(tables, rule, lines, words, tmp_path):
    failed = failures(validate(tables, tmp_path))
    assert list(failed) == [rule]
    verdict = json.loads(json.dumps(asdict(failed[rule])))
    assert verdict["count"] == len(lines)
    assert [example["line"] for example in verdict["examples"]] == lines
    for expected in (rule, f".csv, line {lines[0]}:", words):
        assert expected in verdict["message"]


def test_edges_of_an_unreadable_node_point_at_the_cause(tmp_path):
    tables = graph(rejected=rejected("feature"), edges=edges(["a"], ["unread"]))
    verdict = failures(validate(tables, tmp_path))["edges_join_known_nodes"]
    assert "unreadable rows first" in verdict.message


@pytest.mark.parametrize("tables", [graph(), ledger()])
def test_empty_tables_fail(tables, tmp_path):
    empty = type(tables)({name: rows.clear() for name, rows in tables.frames.items()}, tables.facts)
    assert list(failures(validate(empty, tmp_path))) == ["not_empty"]


@pytest.mark.parametrize(
    ("tolerance", "passes"), [(4, True), (3, False), (0.5, True), (0.49, False)]
)
def test_the_tolerance_counts_rows_not_faults(tolerance, passes, tmp_path):
    bad = rejected("amount", "time", "label", "id", "time", lines=[2, 2, 3, 4, 5])
    verdicts = validate(ledger(rejected=bad), tmp_path, max_bad_rows=tolerance)
    broken = set() if passes else {"readable_rows", "finite_amounts", "known_label_values"}
    assert set(failures(verdicts)) == broken
    assert next(v.count for v in verdicts if v.rule == "readable_rows") == 4


def test_data_docs_stand_alone_and_keep_text_as_text(tmp_path):
    markup = "<script>alert('$x {y}')</script>"
    validate(ledger(rejected=rejected("time", value=markup)), tmp_path)
    page = (tmp_path / "index.html").read_text()
    assert "&lt;script&gt;alert(&#x27;$x {y}&#x27;)" in page
    assert not [word for word in ("<script", "://", "src=", "href=", "url(") if word in page]
    assert all(description in page for description in LEDGER_RULES.values())
    statistics = json.loads((tmp_path / "result.json").read_text())["statistics"]
    assert statistics["unsuccessful_expectations"] == 1


def test_the_rule_names_load_without_heavy_libraries():
    code = "import sys, aml_pipeline.validation.rules; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"polars", "numpy", "great_expectations"} & set(loaded)
