"""A graph's label files, and Elliptic++ as the manual describes it."""

import pytest
import yaml
from pydantic import ValidationError

from aml_pipeline.cases.build import CaseRecipe
from aml_pipeline.cases.nodes import node_cases
from aml_pipeline.errors import UserError
from aml_pipeline.kinds.registry import kind_of
from aml_pipeline.settings.cases import CaseSettings
from aml_pipeline.settings.clock import DAY
from aml_pipeline.settings.sources import GraphSource
from aml_pipeline.sources.formats import read_source, source_files
from aml_pipeline.validation.refusal import refuse_invalid
from aml_pipeline_tests.graphs import write_home
from aml_pipeline_tests.manual import example
from aml_pipeline_tests.sources.ledgers import write

LABELS = {"path": "labels.csv", "id": "node", "label": "verdict"}
SPANS = LABELS | {"active_from": "first", "active_to": "last"}
STATISTICS = ["total", "min", "max", "mean", "median"]


def graph(folder, nodes=None, edges=None, **settings):
    write(folder / "edges.csv", "src,dst", "a,b")
    entry = {
        "format": "graph",
        "nodes": {"path": "nodes.csv", "id": "node", "time": "step", "features": ["f"]},
        "edges": {"path": "edges.csv", "source": "src", "target": "dst"} | (edges or {}),
    }
    entry["nodes"] |= nodes or {}
    return GraphSource.model_validate(entry | settings, context={"folder": folder})


def labels_by_case(source, column="label"):
    tables = refuse_invalid(read_source(source))
    cases = node_cases(tables, CaseSettings()).cases
    found = kind_of(CaseRecipe.settle(tables, source, CaseSettings())).labels(tables, cases, None)
    return dict(zip(cases.table["case_id"][found["row"]], found[column], strict=True))


def test_a_label_file_corrects_the_column_and_later_verdicts_win(tmp_path):
    write(tmp_path / "nodes.csv", "node,step,f,label", "a,1,0,1", "b,1,0,0", "c,2,0,", "d,2,0,")
    write(tmp_path / "labels.csv", "node,verdict,on", "a,no,", "c,no,9", "c,yes,4")
    source = graph(tmp_path, {"label": "label"}, labels=LABELS | {"known_at": "on"})
    assert labels_by_case(source) == {"a": 0, "b": 0, "c": 0}
    assert labels_by_case(source, "known_at")["c"] == 9 * DAY


def test_a_list_of_illicit_nodes_beside_the_nodes_is_not_needed_for_scoring(tmp_path):
    nodes = write(tmp_path / "data/nodes.csv", "node,step,f", "a,1,0", "b,1,0")
    listed = write(tmp_path / "data/reports.csv", "node", "b")
    labels = {"path": "data/reports.csv", "id": "node", "missing": "licit"}
    source = graph(tmp_path, {"path": "data"}, labels=labels)
    assert labels_by_case(source) == {"a": 0, "b": 1}
    assert source_files(source) == [nodes, tmp_path / "edges.csv", listed]
    listed.unlink()
    assert source_files(source, labels=False) == [nodes, tmp_path / "edges.csv"]
    assert len(read_source(source, labels=False)["nodes"]) == 2


def test_verdicts_reach_the_times_that_they_cover(tmp_path):
    rows = [f"{node},{step},0,{'0' * (node == 'a')}" for node in "abcd" for step in (1, 2, 3)]
    write(tmp_path / "nodes.csv", "node,step,f,label", *rows)
    verdicts = ["a,1,2,2", "b,1,,", "c,1,2,", "d,0,,1"]
    write(tmp_path / "labels.csv", "node,verdict,first,last", *verdicts)
    source = graph(tmp_path, {"label": "label", "per_time": True}, labels=SPANS)
    open_ended = {"b@1", "b@2", "b@3", "c@2", "c@3"}
    closed = {"a@1": 0, "a@2": 1, "a@3": 0, "d@1": 0}
    assert labels_by_case(source) == dict.fromkeys(open_ended, 1) | closed
    assert {
        case for case, is_open in labels_by_case(source, "open_ended").items() if is_open
    } == open_ended


@pytest.mark.parametrize(
    ("verdicts", "message"),
    [
        (["a,3"], r"labels.csv, line 2: verdict is '3'.*unknown_values"),
        (["a,1", "z,1"], "labels.csv, line 3: id 'z' is not a node"),
        (["a,1", "a,0"], "labels.csv, line 3: 'a' is licit here, but illicit on line 2"),
    ],
)
def test_a_wrong_label_is_named(tmp_path, verdicts, message):
    write(tmp_path / "nodes.csv", "node,step,f", "a,1,0", "b,1,0")
    write(tmp_path / "labels.csv", "node,verdict", *verdicts)
    with pytest.raises(UserError, match=message):
        labels_by_case(graph(tmp_path, labels=LABELS))


def test_a_report_between_two_rows_is_not_lost_in_silence(tmp_path):
    rows = ["a,2024-01-31,0", "a,2024-02-29,0", "b,2024-01-31,0"]
    write(tmp_path / "nodes.csv", "node,step,f", *rows)
    source = graph(tmp_path, {"per_time": True}, labels=SPANS | {"missing": "licit"})
    write(tmp_path / "labels.csv", "node,verdict,first,last", "a,1,2024-02-10,2024-02-29")
    assert labels_by_case(source) == {"a@2024-01-31": 0, "a@2024-02-29": 1, "b@2024-01-31": 0}
    write(tmp_path / "labels.csv", "node,verdict,first,last", "a,1,2024-02-10,2024-02-28")
    with pytest.raises(UserError, match="line 2: 'a' has no row within the times"):
        labels_by_case(source)


def test_training_needs_labels_from_somewhere(tmp_path):
    with pytest.raises(UserError, match="have no labels"):
        read_source(graph(tmp_path))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"nodes": {"per_time": True, "time": None}}, "per_time needs each row's time"),
        ({"edges": {"time": "step"}}, "edges.time chooses among"),
        ({"labels": SPANS}, "labels.active_from chooses among"),
        ({"labels": LABELS | {"id": ["node", "step"]}}, "a node's id is one column"),
        (
            {"nodes": {"time": None}, "labels": LABELS | {"known_at": "on"}},
            "needs the nodes' times",
        ),
        ({"nodes": {"features": ["f{3..1}"]}}, "counts down"),
    ],
)
def test_settings_that_cannot_apply_are_refused(tmp_path, settings, message):
    with pytest.raises(ValidationError, match=message):
        graph(tmp_path, **settings)


def test_a_range_of_features_keeps_its_padding(tmp_path):
    source = graph(tmp_path, {"features": ["f{08..10}x", "age_18..25"]})
    assert source.nodes.features == ["f08x", "f09x", "f10x", "age_18..25"]


def published(folder, name):
    entries = yaml.safe_load(example("graphs.md", "wallets_features.csv"))["datasets"]
    return write_home(folder, entries).settings(name).source


def test_the_transactions_of_elliptic_plus_plus(tmp_path):
    columns = [f"Local_feature_{number}" for number in range(1, 94)]
    columns += [f"Aggregate_feature_{number}" for number in range(1, 73)]
    columns += ["in_txs_degree", "out_txs_degree", "total_BTC", "fees", "size"]
    columns += ["num_input_addresses", "num_output_addresses"]
    columns += [f"{side}_BTC_{name}" for side in ("in", "out") for name in STATISTICS]
    rows = ["7,1" + ",0.5" * 182, "8,1" + ",0.5" * 165 + "," * 17, "9,2" + ",0.5" * 182]
    folder = tmp_path / "Transactions Dataset"
    write(folder / "txs_features.csv", ",".join(["txId", "Time step", *columns]), *rows)
    write(folder / "txs_classes.csv", "txId,class", "7,1", "8,2", "9,3")
    write(folder / "txs_edgelist.csv", "txId1,txId2", "7,8")
    source = published(tmp_path, "transactions")
    assert labels_by_case(source) == {"7": 1, "8": 0}
    features = read_source(source)["features"]
    assert sorted(features.columns) == sorted(columns)
    assert features.fill_nan(None).null_count().sum_horizontal().item() == 17


def test_the_actors_of_elliptic_plus_plus(tmp_path):
    columns = ["num_txs_as_sender", "num_txs_as receiver", "total_txs", "lifetime_in_blocks"]
    columns += ["first_block_appeared_in", "last_block_appeared_in", "first_sent_block"]
    columns += ["first_received_block", "num_timesteps_appeared_in", "num_addr_transacted_multiple"]
    measures = ["btc_transacted", "btc_sent", "btc_received", "fees", "fees_as_share"]
    measures += ["blocks_btwn_txs", "blocks_btwn_input_txs", "blocks_btwn_output_txs"]
    measures += ["transacted_w_address"]
    columns += [f"{measure}_{name}" for measure in measures for name in STATISTICS]
    rows = [start + ",1.0" * 55 for start in ("1A,25", "1A,39", "1A,39", "3B,39", "3C,2")]
    folder = tmp_path / "Actors Dataset"
    write(folder / "wallets_features.csv", ",".join(["address", "Time step", *columns]), *rows)
    write(folder / "wallets_classes.csv", "address,class", "1A,1", "3B,2", "3C,3")
    write(folder / "AddrAddr_edgelist.csv", "input_address,output_address", "1A,3B", "3C,3C")
    source = published(tmp_path, "actors")
    assert labels_by_case(source) == {"1A@25": 1, "1A@39": 1, "3B@39": 0}
    assert sorted(read_source(source)["features"].columns) == sorted(columns)
