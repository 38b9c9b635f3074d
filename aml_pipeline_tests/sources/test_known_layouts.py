import pytest

from aml_pipeline.errors import UserError
from aml_pipeline.propose.recognise import propose_entry
from aml_pipeline.settings.sources import SOURCE_TYPES
from aml_pipeline.sources.formats import format_named, read_source
from aml_pipeline.sources.layout import Format
from aml_pipeline_tests.sources.ledgers import moment, write

AMLWORLD_HEADER = (
    "Timestamp,From Bank,Account,To Bank,Account,Amount Received,Receiving Currency,"
    "Amount Paid,Payment Currency,Payment Format,Is Laundering"
)
SAML_D_HEADER = (
    "Time,Date,Sender_account,Receiver_account,Amount,Payment_currency,Received_currency,"
    "Sender_bank_location,Receiver_bank_location,Payment_type,Is_laundering,Laundering_type"
)


def read_proposed(path, home):
    entry = propose_entry(path, home).entry
    settings = {name: value for name, value in entry.items() if name != "split"}
    source = SOURCE_TYPES[entry["format"]].model_validate(settings, context={"folder": home})
    return entry, read_source(source)


def test_every_format_has_settings_and_a_reader():
    assert all(isinstance(format_named(name), Format) for name in SOURCE_TYPES)


def test_amlworld_patterns_match_one_to_one(tmp_path):
    row = "2022/01/05 08:10,{},AA1,000,BB2,9.50,Euro,11.00,Yen,ACH,1"
    write(tmp_path / "LI-Tiny_Trans.csv", AMLWORLD_HEADER, *[row.format("12")] * 2)
    attempt = ["BEGIN LAUNDERING ATTEMPT - CYCLE:  Max 2 hops", row.format("0012"), row.format("9")]
    write(tmp_path / "LI-Tiny_Patterns.txt", *attempt, "END LAUNDERING ATTEMPT - CYCLE", "")
    entry, tables = read_proposed(tmp_path, tmp_path)
    assert entry == {"format": "amlworld", "path": ".", "patterns": "LI-Tiny_Patterns.txt"}
    fields = tables["payments"].select(
        "sender", "receiver", "amount", "currency", "amount_received"
    )
    assert fields.rows() == [("12/AA1", "0/BB2", 11, "Yen", 9.5)] * 2
    assert tables["labels"]["typology"].to_list() == ["cycle", None]
    assert tables.facts.counts["pattern_payments_unmatched"] == 1


def test_saml_d(tmp_path):
    row = "09:15:30,2023-02-03,11,22,70.25,Euro,Yen,UK,Japan,Cheque,{}"
    rows = [row.format("0,Normal_Group"), row.format("1,Smurfing")]
    entry, tables = read_proposed(write(tmp_path / "a.csv", SAML_D_HEADER, *rows), tmp_path)
    assert entry == {"format": "saml_d", "path": "a.csv"}
    assert set(tables["payments"]["time"]) == {moment(2023, 2, 3, 9, 15, 30)}
    assert tables["labels"].select("label", "typology").rows() == [(0, None), (1, "Smurfing")]
    assert "attribute:Laundering_type" not in tables["payments"]


def test_an_unknown_ledger_gets_a_mapping_without_leaks(tmp_path):
    header = (
        "Txn ID;Date;Time;Debtor IBAN;Creditor IBAN;Amount;CCY;Channel;Alert ID;riskScore;Seq;Memo"
    )
    for day in (13, 14):
        rows = [
            f"t{day}{n};{day}.01.2023;10:0{n};a{n % 3};b;{n},5;EUR;web;{n % 2};0,{n};{n};note {n}"
            for n in range(9)
        ]
        write(tmp_path / "data" / f"pay_{day}.csv", "Export", header, *rows)
    write(tmp_path / "data" / "reports.csv", "account_id,reported_at", "a1,2023-03-01")
    entry, tables = read_proposed(tmp_path / "data", tmp_path)
    assert (entry["path"], entry["unit"], entry["attributes"]) == (
        "data/pay_*.csv",
        "account",
        ["Channel"],
    )
    assert entry["columns"] == {
        "id": "Txn ID",
        "time": ["Date", "Time"],
        "sender": "Debtor IBAN",
        "receiver": "Creditor IBAN",
        "amount": "Amount",
        "currency": "CCY",
    }
    assert (len(tables["payments"]), tables["labels"]["id"].to_list()) == (18, ["a1"])


def test_columns_are_guessed_from_values_and_doubts_are_told(tmp_path):
    rows = [f"03/04/2022,k{n % 3},k{n % 4},{n}.5" for n in range(9)]
    proposal = propose_entry(write(tmp_path / "a.csv", "Datum,Von,An,Betrag", *rows), tmp_path)
    assert list(proposal.entry["columns"].values()) == ["Datum", "Von", "An", "Betrag"]
    assert any("`date_order`" in note for note in proposal.notes)


def test_a_graph_is_recognised(tmp_path):
    write(tmp_path / "nodes.csv", "node,label,f0,fraud_score", "a,1,0.5,0.9", "b,0,1.5,0.1")
    write(tmp_path / "edges.csv", "src,dst", "a,b")
    entry, tables = read_proposed(tmp_path, tmp_path)
    assert (entry["split"], tables["features"].columns) == ({"protocol": "random"}, ["f0"])


def test_a_table_that_is_no_ledger_is_refused(tmp_path):
    with pytest.raises(UserError, match="looks like a payment's time"):
        propose_entry(write(tmp_path / "a.csv", "name,age", "x,3"), tmp_path)


def test_public_amlworld_sample(public_data):
    _, tables = read_proposed(public_data / "amlworld" / "HI-Small_sample_36k.csv", public_data)
    assert (len(tables["payments"]), tables["labels"]["label"].sum()) == (36_595, 5_177)
    assert tables.facts.counts["pattern_payments_matched"] == 3_209
    assert tables["labels"]["typology"].count() == 3_209


def test_public_amlsim(public_data):
    entry, tables = read_proposed(public_data / "amlsim", public_data)
    assert (entry["unit"], tables["payments"]["id"].n_unique()) == ("account", 120_558)
    assert tables["labels"]["label"].sum() == 1_804


def test_public_gentex_is_proposed_without_its_leaks(public_data):
    entry = propose_entry(public_data / "amlgentex", public_data).entry
    assert (entry["columns"]["label"], entry["columns"]["typology"]) == ("isSAR", "modelType")
    assert "type" in entry["attributes"]
    assert not {"patternID", "modelType"} & set(entry["attributes"])
