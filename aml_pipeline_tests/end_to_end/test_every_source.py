"""The same rows give the same ledger and the same scores, wherever they come from."""

import os
import shutil

import polars as pl
import pytest
import yaml
from deltalake import write_deltalake
from polars.testing import assert_frame_equal

from aml_pipeline.admission.readings import shelf_of, training_source
from aml_pipeline.commands.ledger import ledger_run
from aml_pipeline.settings.home import Home
from aml_pipeline.sources import database
from aml_pipeline_tests.buckets import PORT, SECRET, beside_s3
from aml_pipeline_tests.ledger.books import Book, payments_of
from aml_pipeline_tests.relays import failing_line
from aml_pipeline_tests.released import released_home
from aml_pipeline_tests.runs import aml, files_holding
from aml_pipeline_tests.servers import free_port
from aml_pipeline_tests.sources.ledgers import HEADER, write
from aml_pipeline_tests.sources.remotes import (
    PASSWORD,
    run_in_sqlite,
    s3_fixture,  # noqa: F401
    store_rows,
    warehouse_fixture,  # noqa: F401
)

slow = pytest.mark.slow
SQLITE = "sqlite:///bank.db"


def night_from(folder, **source):
    """The ledger, and the new scores of the stored champion, with its payments from that source."""
    file = released_home(folder).settings_file
    shutil.rmtree(folder / "days")
    document = yaml.safe_load(file.read_text())
    del document["datasets"]["bank"]["path"]
    document["datasets"]["bank"] |= source
    file.write_text(yaml.safe_dump(document))
    aml(Home.locate(file), "score", "bank", "--out", folder / "night.parquet", check=True)
    run = ledger_run(file, "bank")
    payments = shelf_of(run).latest(training_source(run)).payments().drop("file", "line")
    return payments.collect(), pl.read_parquet(folder / "night.parquet")


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    """The stored home's payments and its next day, as text."""
    folder = released_home(tmp_path_factory.mktemp("released")).settings_file.parent
    files = (folder / "days/history.csv", folder / "next_day.csv")
    return pl.concat(pl.read_csv(file, infer_schema=False) for file in files)


@pytest.fixture(scope="module")
def typed(written):
    rows = written.with_columns(pl.col("time").str.to_datetime(time_unit="us"))
    return rows.cast({"amount": float, "is_laundering": int}).sample(
        fraction=1, shuffle=True, seed=0
    )


@pytest.fixture(scope="module")
def from_csv(written, typed, tmp_path_factory):
    folder = tmp_path_factory.mktemp("csv")
    written.write_csv(folder / "all.csv")
    payments, scores = night_from(folder, path="all.csv")
    expected = typed.select("sender", "receiver", "amount", "currency", id="payment_id")
    assert_frame_equal(payments.select(expected.columns), expected, check_row_order=False)
    assert sorted(scores["case_id"]) == sorted(pl.read_csv(folder / "next_day.csv")["payment_id"])
    return payments, scores


def assert_same(found, expected):
    for ours, theirs in zip(found, expected, strict=True):
        assert_frame_equal(ours, theirs, check_exact=True)


def test_parquet(typed, from_csv, tmp_path):
    typed.write_parquet(tmp_path / "all.parquet")
    assert_same(night_from(tmp_path, path="all.parquet"), from_csv)


def test_delta(typed, from_csv, tmp_path):
    write_deltalake(tmp_path / "table", typed.with_columns(amount=1.0), partition_by=["currency"])
    write_deltalake(tmp_path / "table", typed, partition_by=["currency"], mode="overwrite")
    assert_same(night_from(tmp_path, path="table"), from_csv)


def test_sqlite(typed, from_csv, tmp_path):
    store_rows(f"sqlite:///{tmp_path}/bank.db", "payments", typed)
    sql = {"url": SQLITE, "query": "select * from payments"}
    assert_same(night_from(tmp_path, sql=sql), from_csv)


@slow
def test_postgresql(typed, from_csv, warehouse, tmp_path):
    store_rows(warehouse.url("bank"), "payments", typed)
    warehouse.query("bank", "alter table payments alter amount type numeric(18, 2)")
    sql = {"url": "${DWH}", "query": "select * from payments"}
    assert_same(night_from(tmp_path, sql=sql), from_csv)
    assert not files_holding(tmp_path, PASSWORD)


@slow
def test_s3(written, typed, from_csv, s3, tmp_path):
    bucket, is_early = s3.bucket("payments"), pl.col("payment_id") < written["payment_id"][1000]
    written.filter(is_early).write_csv(bucket / "early.csv")
    typed.filter(~is_early).write_parquet(bucket / "late.parquet")
    assert_same(s3.call(night_from, tmp_path, path="s3://payments"), from_csv)
    assert not files_holding(tmp_path, SECRET)


TABLE = 'create table t(id text, time timestamp, "from" text, "to" text, amount real, seen int)'


def inserting(day, count=10):
    """Each row has a mark of its own, which is higher than those of the days before."""
    rows = (
        f"('p{day}-{n}', '2024-03-0{day} 10:{n % 60:02}', 'a{n}', 'b', {n}.5, {day * 10_000 + n})"
        for n in range(count)
    )
    return f"insert into t values {', '.join(rows)}"


def amounts(*days, count=10):
    return {f"p{day}-{n}": n + 0.5 for day in days for n in range(count)}


def watched(folder, url):
    sql = {"url": url, "query": "select * from t", "watermark": "seen"}
    return Book(folder).configure(path=None, sql=sql)


@pytest.fixture(params=[SQLITE, pytest.param("${DWH}", marks=slow)])
def bank(request, tmp_path):
    """The URL for aml.yaml, and a function that runs a statement there."""
    if request.param == SQLITE:
        return SQLITE, lambda script: run_in_sqlite(tmp_path / "bank.db", script)
    server = request.getfixturevalue("warehouse")
    server.query("bank", "drop table if exists t")
    return request.param, lambda script: server.query("bank", script)


def test_a_watermark_fetches_only_what_is_new_or_changed(bank, tmp_path):
    book, run = watched(tmp_path, bank[0]), bank[1]
    run(f"{TABLE}; {inserting(1)}; {inserting(2)}")
    assert book.admit().rows_read == 20
    run(f"{inserting(3)}; update t set amount = 99, seen = 40000 where id = 'p1-4'")
    # The row at the watermark comes again, as another with its mark may have followed it.
    assert book.admit().rows_read == 10 + 1 + 1
    table = amounts(1, 2, 3) | {"p1-4": 99}
    assert (book.amounts(), book.ids()) == (table, sorted(table))
    assert book.admit().rows_read <= 1
    run("update t set amount = 98, seen = 40001 where id = 'p1-4'")
    done = book.aml("admit")
    assert done.returncode == 0
    assert "no longer has" not in done.stderr
    assert (book.amounts(), book.ids()) == (table | {"p1-4": 98}, sorted(table))


def assert_admits_nothing(book):
    before = book.ledger
    done = book.aml("admit")
    assert done.returncode == 1, done.stderr
    assert (book.ledger.number, book.ledger.contents) == (before.number, before.contents)
    assert not list(book.home.state.rglob("copy-*")) + list(book.home.state.rglob("scratch"))
    return done.stderr


@slow
def test_a_database_that_is_down_or_cut_off_admits_nothing(warehouse, tmp_path, monkeypatch):
    monkeypatch.setattr(database, "_CHUNK_CELLS", 600)
    book, url = watched(tmp_path, "${DWH}"), warehouse.url("bank")
    warehouse.query("bank", f"drop table if exists t; {TABLE}; {inserting(1)}")
    assert book.admit().ledger.contents.watermark
    warehouse.query("bank", inserting(2, 1000))
    with failing_line(warehouse.port, 40_000) as cut:
        for port, words in ((free_port(), "cannot be reached"), (cut, "failed midway")):
            monkeypatch.setenv("DWH", url.replace(str(warehouse.port), str(port)))
            assert words in assert_admits_nothing(book)
    monkeypatch.setenv("DWH", url)
    assert book.admit().rows_read == 1000 + 1
    assert book.amounts() == amounts(1) | amounts(2, count=1000)


@slow
@beside_s3
def test_a_bucket_that_is_down_or_cut_off_admits_nothing(s3, tmp_path):
    bucket, book = s3.bucket("cut"), Book(tmp_path).configure(path="s3://cut")
    large = [f"q{n},2024-03-03 10:00,a{n},b,1" for n in range(3000)]
    write(bucket / "0.csv", f"id,{HEADER}", *payments_of(0))
    book.admit()
    write(bucket / "1.csv", f"id,{HEADER}", *payments_of(1))
    write(bucket / "2.csv", f"id,{HEADER}", *large)
    with failing_line(PORT, 20_000) as cut:
        for port, words in ((free_port(), "s3://cut"), (cut, "s3://cut/2.csv")):
            os.environ["AWS_ENDPOINT_URL"] = f"http://127.0.0.1:{port}"
            assert words in assert_admits_nothing(book)
    os.environ.update(s3.variables)
    assert book.admit().files_read == 2
    assert len(set(book.ids())) == len(book.ids()) == 20 + len(large)
