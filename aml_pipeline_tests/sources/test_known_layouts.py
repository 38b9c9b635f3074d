from aml_pipeline.admission.start import start_run
from aml_pipeline.settings.sources import SOURCE_TYPES
from aml_pipeline.sources.formats import format_named, read_source
from aml_pipeline.sources.layout import Format, LedgerFormat
from aml_pipeline.sources.tables import Tables
from aml_pipeline.training.tables import SourceTables
from aml_pipeline_tests.graphs import write_home
from aml_pipeline_tests.sources.ledgers import moment, write

AMLWORLD_HEADER = (
    "Timestamp,From Bank,Account,To Bank,Account,Amount Received,Receiving Currency,"
    "Amount Paid,Payment Currency,Payment Format,Is Laundering"
)
SAML_D_HEADER = (
    "Time,Date,Sender_account,Receiver_account,Amount,Payment_currency,Received_currency,"
    "Sender_bank_location,Receiver_bank_location,Payment_type,Is_laundering,Laundering_type"
)


def read_known(name, path, **settings):
    return read_source(SOURCE_TYPES[name](format=name, path=path, **settings))


def test_every_format_has_settings_and_a_reader():
    assert all(isinstance(format_named(name), Format | LedgerFormat) for name in SOURCE_TYPES)


def test_amlworld_patterns_match_one_to_one(tmp_path):
    row = "2022/01/05 08:10,{},AA1,000,BB2,9.50,Euro,11.00,Yen,ACH,1"
    write(tmp_path / "LI-Tiny_Trans.csv", AMLWORLD_HEADER, *[row.format("12")] * 2)
    attempt = ["BEGIN LAUNDERING ATTEMPT - CYCLE:  Max 2 hops", row.format("0012"), row.format("9")]
    write(tmp_path / "LI-Tiny_Patterns.txt", *attempt, "END LAUNDERING ATTEMPT - CYCLE", "")
    tables = read_known("amlworld", tmp_path, patterns=tmp_path / "LI-Tiny_Patterns.txt")
    fields = tables["payments"].select(
        "sender", "receiver", "amount", "currency", "amount_received"
    )
    assert fields.rows() == [("12/AA1", "0/BB2", 11, "Yen", 9.5)] * 2
    assert tables["labels"]["typology"].to_list() == ["cycle", None]
    assert tables.facts.counts["pattern_payments_unmatched"] == 1


def test_saml_d(tmp_path):
    row = "09:15:30,2023-02-03,11,22,70.25,Euro,Yen,UK,Japan,Cheque,{}"
    rows = [row.format("0,Normal_Group"), row.format("1,Smurfing")]
    tables = read_known("saml_d", write(tmp_path / "a.csv", SAML_D_HEADER, *rows))
    assert set(tables["payments"]["time"]) == {moment(2023, 2, 3, 9, 15, 30)}
    assert tables["labels"].select("label", "typology").rows() == [(0, None), (1, "Smurfing")]
    assert "attribute:Laundering_type" not in tables["payments"]


def test_public_amlworld_sample(public_data, tmp_path):
    folder = public_data / "amlworld"
    path, patterns = folder / "HI-Small_sample_36k.csv", folder / "HI-Small_Patterns.txt"
    tables = read_known("amlworld", path, patterns=patterns)
    assert (len(tables["payments"]), tables["labels"]["label"].sum()) == (36_595, 5_177)
    assert tables.facts.counts["pattern_payments_matched"] == 3_209
    assert tables["labels"]["typology"].count() == 3_209
    entry = {"format": "amlworld", "path": str(path), "patterns": str(patterns)}
    stored = SourceTables(start_run(write_home(tmp_path, {"bank": entry}), "bank")).ensure()
    assert Tables.load(stored.path())["labels"].sort("id").equals(tables["labels"].sort("id"))
