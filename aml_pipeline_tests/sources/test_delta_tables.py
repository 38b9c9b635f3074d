"""Delta tables give the live rows of their current version, or are refused with the cause."""

import base64
import json
import shutil
import string
import struct
import uuid
import zlib
from datetime import UTC, date, datetime

import polars as pl
import pytest
from deltalake import DeltaTable, write_deltalake

from aml_pipeline.errors import UserError
from aml_pipeline.orchestration.activity import file_states
from aml_pipeline.sources.files import find_paths, would_find
from aml_pipeline_tests.released import released_home
from aml_pipeline_tests.runs import aml
from aml_pipeline_tests.sources.ledgers import content, read, write
from aml_pipeline_tests.sources.readings import pinned_run, read_both_ways

PAYMENTS = pl.DataFrame(
    {
        "time": [date(2024, 3, day) for day in (1, 1, 1, 2)],
        "from": ["a", "b", "x", "y"],
        "to": ["b", "x", "y", "a"],
        "amount": [1.5, 2.5, 3.5, 4.5],
        "kind": ["a/b %", "a/b %", None, "007"],
    }
)
WITH_VECTORS = {"delta.enableDeletionVectors": "true"}
BY_NAME = {"delta.columnMapping.mode": "name"}


@pytest.fixture
def table(tmp_path):
    return tmp_path / "the table"


def save(table, rows, **options):
    write_deltalake(table, rows.to_arrow(), **options)


def assert_holds(table, rows, path=None, **settings):
    rows.write_csv(table.parent / "clean.csv")
    expected = content(read(table.parent / "clean.csv", attributes=["kind"], **settings))
    assert read_both_ways(table.parent, path or table, attributes=["kind"], **settings) == expected


def first_action(table, kind):
    lines = min((table / "_delta_log").glob("*.json")).read_text().splitlines()
    return next(action[kind] for action in map(json.loads, lines) if kind in action)


def commit(table, *actions):
    version = len(list((table / "_delta_log").glob("*.json")))
    write(table / f"_delta_log/{version:020}.json", *map(json.dumps, actions))


def z85(data):
    letters = string.ascii_lowercase, string.ascii_uppercase
    usual = string.digits + letters[1] + letters[0] + "!#$%&()*+-;<=>?@^_`{|}~"
    zeromq = string.digits + letters[0] + letters[1] + ".-:+=^!/*?&<>()[]{}@%$#"
    return base64.b85encode(data).decode().translate(str.maketrans(usual, zeromq))


def delete_by_vector(table, rows):
    """Marks rows of the first file as deleted, in a roaring bitmap as Spark does."""
    bitmap = struct.pack("<IQI", 1681511377, 1, 0)
    bitmap += struct.pack(f"<IIHHI{len(rows)}H", 12346, 1, 0, len(rows) - 1, 16, *rows)
    name, added = uuid.uuid4(), first_action(table, "add")
    file = table / f"deletion_vector_{name}.bin"
    size, checksum = struct.pack(">I", len(bitmap)), struct.pack(">I", zlib.crc32(bitmap))
    file.write_bytes(b"\1" + size + bitmap + checksum)
    vector = {"storageType": "u", "pathOrInlineDv": z85(name.bytes), "offset": 1}
    vector |= {"sizeInBytes": len(bitmap), "cardinality": len(rows)}
    removed = {"path": added["path"], "dataChange": True, "deletionTimestamp": 1}
    commit(table, {"remove": removed}, {"add": added | {"deletionVector": vector}})
    return file


@pytest.mark.parametrize("configuration", [None, BY_NAME])
def test_only_the_current_version_is_read_with_its_partitions(table, configuration):
    save(table, PAYMENTS, partition_by=["time", "kind"], configuration=configuration)
    assert len(read(table)["payments"]) == len(PAYMENTS)
    DeltaTable(table).delete("amount = 1.5")
    DeltaTable(table).create_checkpoint()
    assert_holds(table, PAYMENTS[1:])
    assert_holds(table, PAYMENTS[1:], table / "**/*.parquet")


def test_a_table_that_is_made_anew_is_read_anew(table):
    for rows in (PAYMENTS, PAYMENTS[:1]):
        shutil.rmtree(table, ignore_errors=True)
        save(table, rows)
        assert_holds(table, rows)


def test_an_added_column_is_empty_in_older_files(table):
    older = PAYMENTS[:2].drop("kind")
    save(table, older)
    save(table, PAYMENTS[2:], mode="append", schema_mode="merge")
    assert_holds(table, pl.concat([older, PAYMENTS[2:]], how="diagonal"))


def test_equal_payments_in_a_table_are_two_before_and_after_compaction(table):
    save(table, PAYMENTS)
    save(table, PAYMENTS[:1], mode="append")
    assert_holds(table, pl.concat([PAYMENTS, PAYMENTS[:1]]))
    DeltaTable(table).optimize.compact()
    assert_holds(table, pl.concat([PAYMENTS, PAYMENTS[:1]]))


def test_the_last_row_written_for_an_id_stands(table):
    for amount in range(6):
        save(table, PAYMENTS[:1].with_columns(id=pl.lit("T"), amount=amount), mode="append")
    assert read(table, {"id": "id"})["payments"]["amount"].to_list() == [5]


def test_a_timestamp_is_in_utc_whatever_its_file_says(table):
    rows = PAYMENTS.with_columns(time=datetime(2024, 3, 1, 9, tzinfo=UTC))
    save(table, rows)
    rows.with_columns(pl.col("time").dt.replace_time_zone(None)).write_parquet(*find_paths(table))
    assert_holds(table, rows, time_zone="Asia/Tokyo")


def test_a_deletion_vector_removes_rows_and_is_noticed(table):
    rows = PAYMENTS.with_columns(kind=pl.lit("a/b %"))
    save(table, rows, partition_by=["kind"], configuration=WITH_VECTORS)
    assert_holds(table, rows)
    before = pinned_run(table.parent, table)
    states = file_states(before.settings, labels=False)
    delete_by_vector(table, [0, 2])
    assert file_states(before.settings, labels=False) != states
    assert pinned_run(table.parent, table).source_digest != before.source_digest
    assert_holds(table, rows[[1, 3]])
    assert read(table)["payments"]["line"].to_list() == [2, 4]


def test_a_file_may_lose_all_of_its_rows(table):
    save(table, PAYMENTS[:3], configuration=WITH_VECTORS)
    save(table, PAYMENTS[3:], mode="append")
    delete_by_vector(table, [0, 1, 2])
    assert_holds(table, PAYMENTS[3:])


def test_labels_may_be_a_table_among_the_payments(table):
    PAYMENTS.write_csv(table.parent / "pay.csv")
    save(table, pl.DataFrame({"account": ["a", "b"], "verdict": [1, 1]}), partition_by=["verdict"])
    DeltaTable(table).delete("account = 'a'")
    labels = {"path": table, "id": "account", "label": "verdict"}
    tables = read(table.parent, unit="account", labels=labels)
    assert tables["labels"].select("id", "label").rows() == [("b", 1)]


def lose_a_file(table):
    next(table.glob("*.parquet")).unlink()


def lose_a_vector(table):
    delete_by_vector(table, [0]).unlink()


def damage_the_log(table):
    write(table / f"_delta_log/{1:020}.json", "{")


def add_a_stray_file(table):
    write(table / "late.csv", "time")


def name_a_file_outside(table):
    commit(table, {"add": first_action(table, "add") | {"path": str(table.parent / "a.parquet")}})


def need_a_new_feature(table):
    features = {"readerFeatures": ["timeWarp"], "writerFeatures": ["timeWarp"]}
    commit(table, {"protocol": first_action(table, "protocol") | features})


@pytest.mark.parametrize(
    ("harm", "message"),
    [
        (lose_a_file, "parquet is missing"),
        (lose_a_vector, "cannot be read.*deletion_vector"),
        (damage_the_log, "_delta_log cannot be read"),
        (add_a_stray_file, r"late\.csv lies in the Delta table"),
        (name_a_file_outside, "not within its folder"),
        (need_a_new_feature, "timeWarp"),
    ],
)
def test_a_table_that_cannot_be_read_rightly_is_refused(table, harm, message):
    save(table, PAYMENTS, configuration=WITH_VECTORS)
    harm(table)
    with pytest.raises(UserError, match=message):
        read(table)
    assert would_find(table, table / "scores.parquet")


def test_column_mapping_by_id_is_refused(table):
    save(table, PAYMENTS, configuration=BY_NAME)
    described = first_action(table, "metaData")
    described["configuration"]["delta.columnMapping.mode"] = "id"
    commit(table, {"metaData": described})
    with pytest.raises(UserError, match="column mapping by id"):
        read(table)


def test_a_replaced_file_is_refused_when_named_alone(table):
    save(table, PAYMENTS)
    (file,) = find_paths(table)
    save(table, PAYMENTS[1:], mode="overwrite")
    with pytest.raises(UserError, match="not in the current version"):
        read(file)


def test_a_table_given_by_hand_is_scored_as_the_clean_file_is(tmp_path, table):
    home, day = released_home(tmp_path), tmp_path / "next_day.csv"
    rows = pl.read_csv(day)
    save(
        table, rows.with_columns(payment_id="old" + pl.col("payment_id")), partition_by=["channel"]
    )
    save(table, rows, mode="overwrite")
    for given, out in [(day, "of_file.csv"), (table, "of_table.csv")]:
        aml(home, "score", "bank", str(given), "--out", str(tmp_path / out), check=True)
    of_file, of_table = (
        pl.read_csv(tmp_path / out)["case_id", "score"] for out in ("of_file.csv", "of_table.csv")
    )
    assert len(of_table) == len(rows)
    assert of_table.equals(of_file)
