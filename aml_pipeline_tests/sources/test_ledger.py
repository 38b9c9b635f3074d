import struct
from collections import Counter

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError
from xxhash import xxh3_64_hexdigest

from aml_pipeline.cases.build import CaseRecipe
from aml_pipeline.errors import UserError
from aml_pipeline.kinds.registry import kind_of
from aml_pipeline.settings.cases import CaseSettings
from aml_pipeline.settings.clock import DAY
from aml_pipeline.sources.formats import read_source, source_files
from aml_pipeline.sources.tables import LABEL_SCHEMA, REJECTED_SCHEMA
from aml_pipeline_tests.sources.ledgers import HEADER, content, faults, ledger, moment, read, write

LABELLED = {"label": "sar"}
ROWS = st.tuples(st.integers(1, 2), st.sampled_from("ab"), st.just("c"), st.integers(0, 1))


def labels(tables):
    return dict(tables["labels"].select("id", "label").rows())


def test_the_recipe_for_ids_is_fixed(tmp_path):
    (bits,) = struct.unpack("q", struct.pack("d", 2.5))
    digest = xxh3_64_hexdigest(f"{DAY}\x1fa\x1fb\x1f{bits}\x1f\x1f\x1f\x1f\x1fwire".encode())
    path = write(tmp_path / "a.csv", f"{HEADER},kind,x", "1,a,b,2.5,wire,1", "1,a,b,2.50,wire,2")
    assert read(path, attributes=["kind"])["payments"].select("id", "tie").rows() == [
        (f"{digest}-{count}", int(digest, 16)) for count in (1, 2)
    ]


@given(st.lists(st.lists(ROWS, max_size=6), min_size=1, max_size=3))
def test_overlapping_files_hold_each_payment_once(tmp_path_factory, files):
    folder, expected = tmp_path_factory.mktemp("days"), Counter()
    for number, rows in enumerate(files):
        write(folder / f"{number}.csv", HEADER, *(",".join(map(str, row)) for row in rows))
        expected |= Counter(rows)
    tables = read(folder)
    found = tables["payments"].select(pl.col("time") // DAY, "sender", "receiver", "amount").rows()
    assert Counter(found) == expected
    assert tables["payments"]["id"].n_unique() == len(found)
    assert tables.facts.counts["overlapping_payments"] == sum(map(len, files)) - len(found)


def test_row_order_moves_no_label_between_identical_payments(tmp_path):
    rows = ["1,a,b,5,1", "1,a,b,5,0", "1,a,b,5,", "2,a,b,5,0"]
    forward = read(write(tmp_path / "a.csv", f"{HEADER},sar", *rows), LABELLED)
    backward = read(write(tmp_path / "b.csv", f"{HEADER},sar", *rows[::-1]), LABELLED)
    assert (content(forward), labels(forward)) == (content(backward), labels(backward))


def test_a_later_file_corrects_an_earlier_one(tmp_path):
    header = f"id,{HEADER},sar"
    write(tmp_path / "day9.csv", header, "p,1,a,b,5,1", "q,1,a,b,6,0", "r,1,a,b,7,0")
    write(tmp_path / "day10.csv", header, "p,1,a,b,50,", "q,1,a,b,6,1")
    tables = read(tmp_path, LABELLED | {"id": "id"})
    assert dict(tables["payments"].select("id", "amount").rows()) == {"p": 50, "q": 6, "r": 7}
    assert labels(tables) == {"p": 1, "q": 1, "r": 0}
    assert tables.facts.counts == {
        "files": 2,
        "repeated_rows": 0,
        "overlapping_payments": 1,
        "corrected_payments": 1,
        "corrected_labels": 1,
    }


def test_one_id_on_different_rows_of_a_file_is_left_for_validation(tmp_path):
    rows = ["p,1,a,b,5", "p,1,a,b,6", "q,1,a,b,7", "q,1,a,b,7"]
    tables = read(write(tmp_path / "a.csv", f"id,{HEADER}", *rows), {"id": "id"})
    assert tables["payments"]["id"].to_list() == ["p", "p", "q"]
    assert tables.facts.counts["repeated_rows"] == 1


def test_an_attributes_type_does_not_change_ids(tmp_path):
    first = write(tmp_path / "1.csv", f"{HEADER},code", "1,a,b,5,12")
    second = write(tmp_path / "2.csv", f"{HEADER},code", "1,a,b,5,12", "1,a,b,5,x")
    as_number = read(first, attributes=["code"])["payments"]
    as_text = read(second, attributes=["code"])["payments"]
    as_declared = read(first, attributes=["code"], text_attributes=["code"])["payments"]
    readings = [as_number, as_text, as_declared]
    assert [payments["attribute:code"][0] for payments in readings] == [12.0, "12", "12"]
    assert len({payments["id"][0] for payments in readings}) == 1


def test_a_stray_word_does_not_turn_numbers_into_categories(tmp_path):
    rows = [
        f"1,a,b,5,{fee},{code}" for fee, code in [("lots", "007"), *[(1, 7)] * 20, ("NA", "007")]
    ]
    tables = read(write(tmp_path / "a.csv", f"{HEADER},fee,zip", *rows), attributes=["fee", "zip"])
    assert faults(tables) == [("attribute", 2)]
    assert tables["payments"]["attribute:fee"].to_list() == [1] * 20 + [None]
    assert tables["payments"]["attribute:zip"].to_list() == ["7"] * 20 + ["007"]


def test_label_spellings(tmp_path):
    words = ["Yes", "FALSE", "1.0", "", "unknown", "filed", "maybe"]
    rows = [f"is {word},1,a,b,5,{word},cycle" for word in words]
    path = write(tmp_path / "a.csv", f"id,{HEADER},sar,kind", *rows)
    columns = LABELLED | {"id": "id", "typology": "kind"}
    tables = read(path, columns, illicit_values=["Filed"])
    assert labels(tables) == {"is Yes": 1, "is FALSE": 0, "is 1.0": 1, "is filed": 1}
    assert tables["labels"]["typology"].to_list() == ["cycle", None, "cycle", "cycle"]
    assert (faults(tables), tables.facts.missing_label) == ([("label", 8)], "unknown")
    assert (tables["labels"].schema, tables["rejected"].schema) == (LABEL_SCHEMA, REJECTED_SCHEMA)
    strict = read(path, columns, illicit_values=["Filed"], missing_label="licit")
    assert (faults(strict), strict.facts.missing_label) == ([("label", 6), ("label", 8)], "licit")


def test_declared_unknown_values_keep_their_payments_without_a_label(tmp_path):
    rows = [f"is {word},1,a,b,5,{word}" for word in ("0", "1", "2", "2.0", "OPEN")]
    path, columns = write(tmp_path / "a.csv", f"id,{HEADER},sar", *rows), LABELLED | {"id": "id"}
    assert "`unknown_values`" in read(path, columns)["rejected"]["reason"][0]
    tables = read(path, columns, unknown_values=[2, "Open"])
    assert (len(tables["payments"]), labels(tables)) == (5, {"is 0": 0, "is 1": 1})
    assert labels(read(path, columns, unknown_values=[0, 2, "open"])) == {"is 1": 1}
    never_licit = read(path, columns, unknown_values=[2, "open"], missing_label="licit")
    assert faults(never_licit) == [("label", 4), ("label", 5), ("label", 6)]
    with pytest.raises(ValidationError, match="both list '2'"):
        ledger(path, columns, unknown_values=[2], licit_values=[2])


def test_a_label_file_may_have_unknown_values_of_its_own(tmp_path):
    path = write(tmp_path / "pay.csv", f"id,{HEADER}", "p,1,a,b,5", "q,1,a,b,5")
    verdicts = write(tmp_path / "sar.csv", "id,sar", "p,1", "q,2")
    listed = {"path": verdicts, "id": "id", "label": "sar"}
    for own, shared in [
        ({}, {"unknown_values": [2]}),
        ({"unknown_values": [2]}, {"licit_values": [2]}),
    ]:
        tables = read(path, {"id": "id"}, labels=listed | own, **shared)
        assert (labels(tables), faults(tables)) == ({"p": 1}, [])


def test_account_labels_with_dates(tmp_path):
    write(tmp_path / "pay.csv", HEADER, "2022-03-01,a,b,5")
    write(
        tmp_path / "sar.csv",
        "who;filed;start;end",
        "a;05/06/2022;01/03/2022;02/03/2022",
        "b;;02/03/2022;01/03/2022",
    )
    listed = {"path": tmp_path / "sar.csv", "id": "who", "missing": "licit", "known_at": "filed"}
    listed |= {"active_from": "start", "active_to": "end", "date_order": "day_first"}
    source = ledger(tmp_path, unit="account", labels=listed)
    tables = read_source(source)
    assert tables["labels"].drop("typology", "origin", "file", "line").rows() == [
        ("a", 1, moment(2022, 6, 5), moment(2022, 3, 1), moment(2022, 3, 3) - 1)
    ]
    assert faults(tables) == [("time", 3)]
    assert (tables.facts.labelled, tables.facts.missing_label) == ("account", "licit")
    assert [path.name for path in source_files(source)] == ["pay.csv", "sar.csv"]
    with pytest.raises(UserError, match=r"labels accounts.*`unit: account`"):
        read(tmp_path, labels=listed)


def test_verdicts_in_a_file_replace_the_label_column(tmp_path):
    path = write(tmp_path / "pay.csv", f"{HEADER},sar", "1,a,b,5,0", "2,a,b,5,0")
    first, second = read(path, LABELLED)["payments"]["id"]
    verdicts = write(tmp_path / "verdicts.csv", "case_id,verdict", f"{second},yes")
    listed = {"path": verdicts, "id": "case_id", "label": "verdict"}
    for unit in ("payment", "account"):
        tables = read(path, LABELLED, labels=listed, unit=unit)
        assert (labels(tables), tables.facts.labelled) == ({first: 0, second: 1}, "payment")


def test_new_files_are_read_without_labels(tmp_path):
    labelled = write(tmp_path / "old.csv", f"{HEADER},sar", "1,a,b,5,1")
    source = ledger(labelled, LABELLED, labels={"path": tmp_path / "absent.csv", "id": "id"})
    tables = read_source(source, [write(tmp_path / "new.csv", HEADER, "1,a,b,5")], labels=False)
    assert content(tables) == content(read(labelled, LABELLED))
    assert tables["labels"].is_empty()


@pytest.mark.parametrize("attribute", ["SAR", "kind", "id", "time", "From"])
def test_labels_ids_and_times_cannot_be_attributes(tmp_path, attribute):
    with pytest.raises(ValidationError, match="cannot be learnt from"):
        ledger(tmp_path, LABELLED | {"typology": "kind", "id": "id"}, attributes=[attribute])


def test_a_file_read_in_batches_is_spelt_as_all_of_its_rows_show(tmp_path, monkeypatch):
    rows = ["03/04/2022;a;b;1,234"] * 3 + ["never;a;b;1", "13/04/2022;a;b;7,5", "01/02/2022;a;b;1"]
    path = write(tmp_path / "a.csv", HEADER.replace(",", ";"), *rows)
    whole = read(path)
    monkeypatch.setattr("aml_pipeline.sources.csv_rows.BLOCK_LENGTH", 1)
    monkeypatch.setattr("aml_pipeline.sources.raw_table._CHUNK_ROWS", 1)
    batched = read(path)
    assert batched["payments"].rows() == whole["payments"].rows()
    assert batched["payments"].select("time", "amount").row(0) == (moment(2022, 4, 3), 1.234)
    assert faults(batched) == faults(whole) == [("time", 5)]


@pytest.mark.parametrize("unit", ["payment", "account"])
def test_a_case_whose_label_is_in_quarantine_is_not_licit(tmp_path, unit):
    names = ["sound", "word", "date", "long", "short", "unlisted"]
    rows = (f"{name},1,{name},CASH,5" for name in names)
    path = write(tmp_path / "pay.csv", f"id,{HEADER}", *rows)
    verdicts = [",sound,1,2", ",word,perhaps,2", ",date,1,soon", "a,b,long,1,2", "short,1"]
    listed = {"path": write(tmp_path / "sar.csv", "note,who,sar,filed", *verdicts), "id": "who"}
    listed |= {"label": "sar", "known_at": "filed", "missing": "licit", "of": unit}
    source = ledger(path, {"id": "id"}, labels=listed, unit=unit, external_accounts=["CASH"])
    tables = read_source(source)
    data = kind_of(CaseRecipe.settle(tables, source, CaseSettings())).build(tables)
    found = kind_of(data.recipe).labels(tables, data.cases, data.ledger)
    cases = data.cases.table["account" if unit == "account" else "case_id"].gather(found["row"])
    assert dict(zip(cases, found["label"], strict=True)) == {"sound": 1, "unlisted": 0}


def test_single_quotes_around_an_account_are_not_part_of_it(tmp_path):
    path = write(tmp_path / "pay.csv", HEADER, "1,'C1',O'Neil,5", "2,'CASH','C1',5")
    listed = {"path": write(tmp_path / "sar.csv", "account", "'C1'"), "id": "account"}
    tables = read(path, unit="account", labels=listed, external_accounts=["'CASH'"])
    parties = tables["payments"].select("sender", "receiver").rows()
    assert (parties, labels(tables)) == ([("C1", "O'Neil"), ("'CASH'", "C1")], {"C1": 1})
