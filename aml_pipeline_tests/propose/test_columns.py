"""A column gets a role by its name, and no role without evidence."""

import pytest

from aml_pipeline.errors import UserError
from aml_pipeline.propose.recognise import propose_entry
from aml_pipeline_tests.propose.proposals import blanks, proposed, read_entry, table
from aml_pipeline_tests.sources.ledgers import moment, write

DAY = "2023-05-17"


def test_a_bank_export_is_mapped_without_its_leaks(tmp_path):
    header = "Txn ID;Date;Time;Debtor IBAN;Creditor IBAN;Amount;CCY;Channel;Alert ID;riskScore;Memo"
    for day in (13, 14):
        rows = [
            f"t{day}{n};{day}.01.2023;10:0{n};a{n % 3};b;{n},5;EUR;web;{n % 2};0,{n};note {n}"
            for n in range(9)
        ]
        write(tmp_path / "data" / f"pay_{day}.csv", "Export", header, *rows)
    write(tmp_path / "data" / "reports.csv", "account_id,reported_at", "a1,2023-03-01")
    entry = proposed(tmp_path / "data", {"labels.missing": ["licit"]})
    assert (entry["path"], entry["unit"]) == ("data/pay_*.csv", "account")
    assert entry["attributes"] == ["Channel"]
    assert entry["columns"] == {
        "id": "Txn ID",
        "time": ["Date", "Time"],
        "sender": "Debtor IBAN",
        "receiver": "Creditor IBAN",
        "amount": "Amount",
        "currency": "CCY",
    }
    tables = read_entry(entry, tmp_path)
    assert (len(tables["payments"]), tables["labels"]["id"].to_list()) == (18, ["a1"])


@pytest.mark.parametrize(
    ("header", "row", "columns"),
    [
        (
            "date,customer,age,merchant,amount,fraud",
            f"{DAY},C1,3,M1,2.5,0",
            ["date", "customer", "merchant", "amount", "fraud"],
        ),
        (
            "trans_date_trans_time,cc_num,merchant,amt,dob,trans_num,unix_time,is_fraud",
            f"{DAY} 10:00:00,4000,Shop,2.5,1970-01-02,ab12,1684317600,1",
            ["trans_date_trans_time", "cc_num", "merchant", "amt", "trans_num", "is_fraud"],
        ),
        (
            "TX_DATETIME,CUSTOMER_ID,TERMINAL_ID,TX_AMOUNT,TX_TIME_DAYS,TX_FRAUD",
            f"{DAY} 10:00:00,5,9,2.5,0,0",
            ["TX_DATETIME", "CUSTOMER_ID", "TERMINAL_ID", "TX_AMOUNT", "TX_FRAUD"],
        ),
        (
            "hash,block_hash,block_number,from_address,to_address,value,gas,block_timestamp,Labels",
            "0xa,0xb,7,0xc,0xd,1000,21000,1660000000,1",
            ["block_timestamp", "from_address", "to_address", "value", "hash", "Labels"],
        ),
        (
            "date,customer,merchant,amount,target",
            f"{DAY},C1,M1,2.5,1",
            ["date", "customer", "merchant", "amount", "target"],
        ),
    ],
)
def test_clear_names_need_no_question(tmp_path, header, row, columns):
    entry = proposed(write(tmp_path / "a.csv", header, row), answers={})
    assert list(entry["columns"].values()) == columns


def test_a_date_in_parts_and_a_card_within_its_user(tmp_path):
    header = "User,Card,Year,Month,Day,Time,Amount,Merchant Name,Merchant City,MCC,Is Fraud?"
    path = write(tmp_path / "a.csv", header, "4,1,2017,3,9,06:21,$134.09,-352,Rome,5300,No")
    entry = proposed(path, answers={})
    assert (entry["attributes"], entry["text_attributes"]) == (["MCC"], ["MCC"])
    payments = read_entry(entry, tmp_path)["payments"]
    assert payments.select("time", "sender", "receiver", "amount").rows() == [
        (moment(2017, 3, 9, 6, 21), "4/1", "-352", 134.09)
    ]


def test_customers_and_terminals_with_like_numbers_stay_apart(tmp_path):
    header = "date,customer_id,terminal_id,amount"
    path = table(tmp_path / "a.csv", header, lambda n: f"{DAY},{n % 3},{n % 4 + 2},5")
    payments = read_entry(proposed(path), tmp_path)["payments"]
    assert len({*payments["sender"], *payments["receiver"]}) == 3 + 4


@pytest.mark.parametrize(
    ("header", "row", "left_blank"),
    [
        ("Datum,Von,An,Betrag", f"{DAY},k1,k2,1.5", ["time", "sender", "receiver", "amount"]),
        ("date,customer,age,amount", f"{DAY},k1,3,1.5", ["sender", "receiver"]),
        ("date,account,counterparty,amount", f"{DAY},k1,k2,1.5", ["direction"]),
        ("opened_on,from,to,amount", f"{DAY},k1,k2,1.5", ["time"]),
        ("time,from,to,amount", "10:15,k1,k2,1.5", ["time"]),
        ("month,day,from,to,amount", "5,17,k1,k2,1.5", ["time"]),
        ("date,from,to,value", f"{DAY},k1,k2,high", ["amount"]),
        ("date,payer,source,to,amount", f"{DAY},k1,web,k2,1.5", ["sender"]),
        ("date,customer,source,merchant,amount", f"{DAY},k1,web,k2,1.5", ["sender"]),
        ("date,customer,destination,merchant,amount", f"{DAY},k1,DE,k2,1.5", ["receiver"]),
        ("date,from,to,amount,is_fraud,is_sar", f"{DAY},k1,k2,1.5,0,1", ["label"]),
    ],
)
def test_a_role_without_evidence_is_blank(tmp_path, header, row, left_blank):
    entry = proposed(write(tmp_path / "a.csv", header, row))
    assert blanks(entry) == {f"columns.{role}" for role in left_blank}


def test_only_categories_of_the_payment_become_attributes(tmp_path):
    traits = ["gender", "Sex", "age", "dob", "first", "LastName", "ethnicity", "nationality"]
    others = ["Geschlecht", "hour", "unix_time", "balance"]
    header = ",".join(["date,from,to,amount,channel", *traits, *others])
    path = table(tmp_path / "a.csv", header, lambda n: f"{DAY},a,b,1,web" + f",{n % 2}" * 12)
    proposal = propose_entry(path, tmp_path)
    assert proposal.entry["attributes"] == ["channel"]
    (note,) = (note for note in proposal.notes if "protected" in note)
    assert note.endswith(f"{', '.join(traits)}.")


def test_a_graph_learns_from_no_leak_trait_or_time(tmp_path):
    header = "node,label,f0,average_fee,fraud_score,age,birth_year,created_ts"
    table(tmp_path / "data" / "nodes.csv", header, lambda n: f"n{n},{n % 2},0.5,1,0.9,30,1990,5")
    write(tmp_path / "data" / "edges.csv", "src,dst", "n0,n1")
    entry = proposed(tmp_path / "data", answers={})
    assert entry["split"] == {"protocol": "random"}
    assert read_entry(entry, tmp_path)["features"].columns == ["f0", "average_fee"]


def test_a_table_that_is_no_ledger_is_refused(tmp_path):
    with pytest.raises(UserError, match="has only the columns name, age"):
        proposed(write(tmp_path / "a.csv", "name,age", "x,3"))
