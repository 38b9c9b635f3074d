"""Which of a folder's tables holds the payments, and which their labels."""

import polars as pl
import pytest
from deltalake import write_deltalake

from aml_pipeline.errors import UserError
from aml_pipeline.propose.recognise import propose_entry
from aml_pipeline_tests.propose.proposals import blanks, proposed, read_entry, table
from aml_pipeline_tests.sources.ledgers import write
from aml_pipeline_tests.sources.test_known_layouts import AMLWORLD_HEADER, SAML_D_HEADER


def payments(path, extra="channel", count=12):
    header = f"tx_id,date,from,to,amount,{extra}"
    return table(path, header, lambda n: f"t{n},2023-05-17,a{n % 3},b,1,x", count)


@pytest.fixture
def data(tmp_path):
    return payments(tmp_path / "data" / "transactions.csv").parent


def test_the_alerted_payments_are_not_the_ledger(data):
    payments(data / "alert_transactions.csv", "alert_id", count=3)
    write(data / "accounts.csv", "acct_id,type,prior_sar_count,deposit", "a1,I,false,5.5")
    entry = proposed(data)
    assert (entry["path"], "labels" in entry) == ("data/transactions.csv", False)


def test_two_ledgers_need_a_choice(data):
    payments(data / "wires.csv", "swift", count=3)
    with pytest.raises(UserError, match=r"data/transactions\.csv, data/wires\.csv"):
        proposed(data)
    answers = {"path": ["data/wires.csv"], "columns.label": []}
    assert proposed(data, answers)["path"] == "data/wires.csv"


@pytest.mark.parametrize(
    ("lines", "unit", "left_blank"),
    [
        (["account,is_sar", "a1,1", "a2,0"], "account", set()),
        (["tx_id,is_sar", "t1,1", "t2,0"], "payment", set()),
        (["address,label", "A1,1"], "account", {"labels.missing"}),
    ],
)
def test_a_label_file(data, lines, unit, left_blank):
    write(data / "flagged.csv", *lines)
    entry = proposed(data)
    assert (entry["labels"]["path"], entry["unit"]) == ("data/flagged.csv", unit)
    assert blanks(entry) == left_blank


def test_labels_of_other_things_are_named_and_not_used(data):
    write(data / "customers.csv", "customer_id,illicit", "c1,1", "c2,0")
    proposal = propose_entry(data, data.parent)
    assert "labels" not in proposal.entry
    assert "These files may hold labels: data/customers.csv." in proposal.notes


def test_a_table_that_grows_is_named_by_its_folder(tmp_path):
    rows = pl.read_csv(payments(tmp_path / "rows.csv"))
    write_deltalake(tmp_path / "lake" / "payments", rows.to_arrow())
    for day in (1, 2):
        payments(tmp_path / "hive" / "payments" / f"day={day}" / "part-0.csv")
    for name in ("lake", "hive"):
        write(tmp_path / name / "flagged.csv", "tx_id,is_sar", "t1,1", "t2,0")
        assert proposed(tmp_path / name)["path"] == f"{name}/payments"


def test_a_graphs_label_file_is_not_taken_for_its_nodes(tmp_path):
    write(tmp_path / "nodes.csv", "id,f0,f1,f2", "a,1,2,3", "b,4,5,6")
    write(tmp_path / "edges.csv", "source,target", "a,b")
    write(tmp_path / "labels.csv", "id,label,confidence", "a,1,0.5", "b,0,0.9")
    with pytest.raises(UserError, match="apart from its nodes"):
        proposed(tmp_path)


def test_known_layouts_are_recognised(tmp_path):
    write(tmp_path / "ibm" / "LI-Tiny_Trans.csv", AMLWORLD_HEADER)
    write(tmp_path / "ibm" / "LI-Tiny_Patterns.txt", "BEGIN LAUNDERING ATTEMPT - CYCLE")
    amlworld = {"format": "amlworld", "path": "ibm", "patterns": "ibm/LI-Tiny_Patterns.txt"}
    assert proposed(tmp_path / "ibm") == amlworld
    saml_d = write(tmp_path / "a.csv", SAML_D_HEADER)
    assert proposed(saml_d) == {"format": "saml_d", "path": "a.csv"}


def test_public_amlsim(public_data):
    entry = proposed(public_data / "amlsim")
    assert (entry["unit"], blanks(entry)) == ("account", {"time_unit"})
    tables = read_entry(entry | {"time_unit": "day"}, public_data)
    assert (tables["payments"]["id"].n_unique(), tables["labels"]["label"].sum()) == (
        120_558,
        1_804,
    )


def test_public_gentex_is_proposed_without_its_leaks(public_data):
    entry = proposed(public_data / "amlgentex")
    assert (entry["columns"]["label"], entry["columns"]["typology"]) == ("isSAR", "modelType")
    assert entry["attributes"] == ["type"]
