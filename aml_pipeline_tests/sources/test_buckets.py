"""Tables in, and exports to, a real S3 server."""

import json
import os

import boto3
import polars as pl
import pytest
from deltalake import DeltaTable, write_deltalake

from aml_pipeline.admission.start import start_run
from aml_pipeline.commands.bucket_destinations import destination_at
from aml_pipeline.engine.run import Run
from aml_pipeline.errors import OutageError, UserError
from aml_pipeline.ledger.pinned import pinned_ledger
from aml_pipeline.model.card import describe_source
from aml_pipeline.orchestration.activity import file_states
from aml_pipeline.settings.remotes import Bucket
from aml_pipeline.sources.bucket_client import StoredObject
from aml_pipeline.sources.bucket_tree import lay_out
from aml_pipeline.sources.fetching import fetch_tables
from aml_pipeline.sources.files import find_paths
from aml_pipeline.sources.formats import read_source
from aml_pipeline.sources.places import open_place, place_name
from aml_pipeline_tests.buckets import PORT, SECRET, beside_s3
from aml_pipeline_tests.relays import failing_line
from aml_pipeline_tests.released import released_home
from aml_pipeline_tests.runs import aml, files_holding
from aml_pipeline_tests.sources.ledgers import COLUMNS, content, read, write
from aml_pipeline_tests.sources.remotes import (
    copies_left,
    read_place,
    remote_home,
    remote_source,
    s3_fixture,  # noqa: F401
)
from aml_pipeline_tests.sources.test_delta_tables import PAYMENTS, WITH_VECTORS, delete_by_vector

HEADER = "id,time,from,to,amount"
slow = pytest.mark.slow


def write_day(path, number):
    return write(path, HEADER, f"p{number},2024-03-0{number},a,b,{number}.5")


def put(destination, text):
    with destination.writing() as draft:
        draft.write_text(text)


@slow
@beside_s3
def test_objects_are_read_as_the_same_files_on_disk_are(s3, tmp_path):
    bucket = s3.bucket("layouts")
    for number, name in enumerate(
        ["days/1.csv", "days/more/2 +ä%20.csv", "days2/3.csv", "[a]/4.csv"]
    ):
        write_day(bucket / name, number + 1)
    write(bucket / "days/README.md", "no table")
    write(bucket / "days/_temporary/0.csv", "no table")
    for branch in "12":
        write(bucket / f"hive/time=2024-03-01/x={branch}/part-0.csv", "from,to,amount", "a,b,1")
    write(bucket / "hive/_SUCCESS")
    write_deltalake(bucket / "delta", PAYMENTS, partition_by=["time"])
    DeltaTable(bucket / "delta").delete("amount = 1.5")
    DeltaTable(bucket / "delta").create_checkpoint()
    write_deltalake(bucket / "vectors", PAYMENTS, configuration=WITH_VECTORS)
    delete_by_vector(bucket / "vectors", [0, 2])
    partition = max(path.name for path in (bucket / "delta").glob("time=*"))
    days = ["days", "days/", "days/1.csv", "days*/*.csv", "days/**/*.csv", "[a]"]
    tables = ["hive", "hive/time=2024-03-01", "delta", "delta/*/*", f"delta/{partition}", "vectors"]
    for key in days + tables:
        source = remote_source(tmp_path, path=f"s3://layouts/{key}", columns=COLUMNS)
        assert content(read_place(source)) == content(read(bucket / key)) != [], key
        assert not copies_left(source)


@slow
@beside_s3
def test_an_object_is_on_disk_only_while_it_is_fetched(s3, tmp_path):
    bucket = s3.bucket("nights")
    day = write_day(bucket / "1.csv", 1)
    write_deltalake(bucket / "verdicts", pl.DataFrame({"id": ["p1"]}))
    labels = {"path": "s3://nights/verdicts", "id": "id"}
    home = remote_home(tmp_path, path="s3://nights", labels=labels)
    settings = home.settings("bank")
    source, seen = settings.source, file_states(settings, labels=False)
    assert len(seen) == 1
    assert not home.state.exists()
    assert place_name(source, tmp_path) == "s3://nights"
    assert "nights" not in json.dumps(describe_source(source))
    with open_place(source) as place:
        [path] = find_paths(place.pattern)
        stamp = place.stamp(path)
        assert place.shown(f"See {path}.") == "See s3://nights/1.csv."
        assert path.read_bytes() == b""
        with place.fetched(path):
            assert path.read_bytes() == day.read_bytes()
        assert path.read_bytes() == b""
        with open_place(source) as second:
            assert second.stamp(*find_paths(second.pattern)) == stamp
        write_day(day, 2)
        with pytest.raises(OutageError, match="has just changed"), place.fetched(path):
            pass
    with open_place(source) as place:
        assert place.stamp(*find_paths(place.pattern)) != stamp
    assert file_states(settings, labels=False) != seen
    fetch_tables(source, labels=True)
    assert pl.read_parquet(find_paths(source.labels.path)).rows() == [("p1",)]


@slow
@beside_s3
def test_accounts_may_lie_among_the_payments_and_leave_no_copy(s3, tmp_path):
    bucket = s3.bucket("parties")
    write_day(bucket / "1.csv", 1)
    write(bucket / "own/1.csv", "number,alias", "first,a")
    accounts = {"path": "s3://parties/own", "id": "number", "aliases": ["alias"]}
    home = remote_home(tmp_path, path="s3://parties", accounts=accounts)

    def sides():
        return pinned_ledger(start_run(home, "bank")).payments().collect()["sender", "receiver"]

    assert sides().rows() == [("first", "b")]
    write(bucket / "own/2.csv", "number,alias", "second,b")
    assert sides().rows() == [("first", "second")]
    assert not copies_left(home.settings("bank").source.accounts)


@slow
@beside_s3
def test_labels_mirror_their_folder(s3, tmp_path):
    bucket = s3.bucket("labels")
    write_day(tmp_path / "pay.csv", 1)
    home = remote_home(tmp_path, path="pay.csv", labels={"path": "s3://labels/all", "id": "id"})
    with pytest.raises(UserError, match="s3://labels/all: there is no such file"):
        start_run(home, "bank")
    write(bucket / "all/a.csv", "id", "p1")
    first = start_run(home, "bank")
    assert start_run(home, "bank").sources == first.sources
    first.pin(tmp_path / "pin.json")
    assert Run.pinned(home, tmp_path / "pin.json").settings == first.settings
    write(bucket / "all/b.csv", "id", "p2")
    assert first.sources.items() < start_run(home, "bank").sources.items()
    (bucket / "all/a.csv").unlink()
    source = start_run(home, "bank").settings.source
    assert read_source(source)["labels"]["id"].to_list() == ["p2"]
    write(bucket / "all/c.csv", "id", *map(str, range(50_000)))
    with failing_line(PORT, 20_000) as port:
        os.environ["AWS_ENDPOINT_URL"] = f"http://127.0.0.1:{port}"
        with pytest.raises(OutageError, match=r"s3://labels/all/c\.csv failed"):
            start_run(home, "bank")
    assert [path.name for path in source.labels.path.iterdir()] == ["b.csv"]
    assert len(copies_left(source.labels)) == 1
    assert not files_holding(tmp_path, SECRET)


@slow
@beside_s3
def test_failures_name_the_url_and_their_kind(s3, tmp_path):
    write(s3.bucket("faults") / "a.csv", "other,columns", "1,2")
    for url, variables, kind, words in [
        ("s3://faults/a.csv", {}, UserError, "s3://faults/a.csv"),
        ("s3://faults/none", {}, UserError, "s3://faults/none: there is no such file"),
        ("s3://absent/a.csv", {}, UserError, "NoSuchBucket"),
        ("s3://faults", {"AWS_SECRET_ACCESS_KEY": "wrong"}, UserError, "AWS_SECRET_ACCESS_KEY"),
        ("s3://faults", {"AWS_ENDPOINT_URL": "no url"}, UserError, "AWS_ENDPOINT_URL"),
        ("s3://faults", {"AWS_ENDPOINT_URL": "http://127.0.0.1:9001"}, OutageError, "is back"),
    ]:
        os.environ.update(s3.variables | variables)
        source = remote_source(tmp_path, path=url)
        with pytest.raises(kind, match=words) as raised:
            read_place(source)
        assert ".aml" not in str(raised.value)
        assert not copies_left(source)


@pytest.mark.parametrize("key", ["../x", "a/../../../x", "/x", "a//x", "a/./x", "x" * 300])
def test_a_key_that_is_no_plain_path_is_refused(tmp_path, key):
    with pytest.raises(UserError, match="Rename the object"):
        lay_out(Bucket("bank", ""), [StoredObject(key, 1, "", 0)], tmp_path / "a/b")
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_markers_of_folders_are_no_files(tmp_path):
    objects = [StoredObject(key, 0, "", 0) for key in ("a", "a/", "a/x.csv", "b/")]
    assert list(lay_out(Bucket("bank", ""), objects, tmp_path)) == [tmp_path / "bank/a/x.csv"]


@slow
@beside_s3
def test_an_export_replaces_neither_an_input_nor_someone_s_work(s3, tmp_path):
    bucket = s3.bucket("exports")
    labels = {"path": "s3://exports/verdicts/*.csv", "id": "id", "label": "verdict"}
    home = remote_home(tmp_path, path="s3://exports/days", labels=labels)
    for key in ("days/new/scores.csv", "verdicts/sheet.csv"):
        with pytest.raises(UserError, match="would become an input of dataset bank"):
            destination_at(home, f"s3://exports/{key}").check()
    put(destination_at(home, "s3://exports/verdicts/sheet.csv", labels_of="bank"), "sheet")
    put(destination_at(home, str(tmp_path / "local.csv")), "beside remote inputs")
    destination, stored = destination_at(home, "s3://exports/days.csv"), bucket / "days.csv"
    for text in ("first", "second"):
        put(destination, text)
        assert stored.read_text() == text
    with pytest.raises(TypeError):
        put(destination, None)
    assert stored.read_text() == "second"
    boto3.client("s3").put_object(Bucket="exports", Key="days.csv", Body=b"edited")
    with pytest.raises(UserError, match=r"s3://exports/days\.csv exists"):
        put(destination, "third")
    assert stored.read_text() == "edited"
    assert not list(home.state.glob("uploads/copy-*"))
    for out in ("gs://exports/a.csv", "s3://a.csv", "s3://exports/../a.csv"):
        with pytest.raises(UserError, match="Cannot write"):
            destination_at(home, out)


@slow
@beside_s3
def test_scores_and_alerts_go_to_a_bucket(s3, tmp_path):
    bucket = s3.bucket("results")
    home = released_home(tmp_path)
    for command, *files in (["score", tmp_path / "next_day.csv"], ["alerts"]):
        url, file = f"s3://results/night/{command}.csv", tmp_path / f"{command}.csv"
        assert url in aml(home, command, "bank", *files, "--out", url, check=True).stderr
        aml(home, command, "bank", *files, "--out", file, check=True)
        assert pl.read_csv(bucket / "night" / file.name).equals(pl.read_csv(file))
