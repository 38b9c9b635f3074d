"""Tables from SQLite and from a real PostgreSQL."""

import json
import os
import shutil
import sqlite3
import time
from contextlib import closing
from datetime import UTC, date, datetime
from decimal import Decimal

import polars as pl
import pytest

from aml_pipeline.admission.start import start_run
from aml_pipeline.engine.run import Run
from aml_pipeline.errors import OutageError, UserError
from aml_pipeline.model.card import describe_source
from aml_pipeline.orchestration.activity import file_states, wait_for_files
from aml_pipeline.settings.home import Home
from aml_pipeline.sources import database
from aml_pipeline.sources.fetching import fetch_tables
from aml_pipeline.sources.formats import read_source
from aml_pipeline.sources.places import open_place, place_name
from aml_pipeline_tests.graphs import write_home
from aml_pipeline_tests.relays import failing_line
from aml_pipeline_tests.runs import files_holding
from aml_pipeline_tests.servers import free_port
from aml_pipeline_tests.sources.ledgers import COLUMNS, content, read, write
from aml_pipeline_tests.sources.remotes import (
    PASSWORD,
    copies_left,
    read_place,
    remote_home,
    remote_source,
    run_in_sqlite,
    store_rows,
    warehouse_fixture,  # noqa: F401
)

SQLITE = "sqlite:///bank.db"
BOTH = [SQLITE, pytest.param("${DWH}", marks=pytest.mark.slow)]
MANY_ROWS = "select n, repeat('x', 100) from generate_series(1, 100000) n"
PAYMENTS = pl.DataFrame(
    {
        "id": [2**62 + 1, 2**62 + 2, 3],
        "time": [datetime(2024, 3, day, 12, 30) for day in (1, 2, 3)],
        "from": ["007", "7", "a"],
        "to": ["b", "c", "007"],
        "amount": [163.3, 20.0, 0.07],
    }
)


@pytest.fixture(autouse=True)
def sqlite_file(tmp_path):
    run_in_sqlite(tmp_path / "bank.db", "create table unused (a)")


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(database, "_CHUNK_CELLS", 1)


@pytest.fixture(params=BOTH)
def bank(request, tmp_path):
    """The URL for aml.yaml, and a function that runs a statement there."""
    if request.param == SQLITE:
        return SQLITE, lambda script: run_in_sqlite(tmp_path / "bank.db", script)
    server = request.getfixturevalue("warehouse")
    server.query("bank", "drop table if exists t")
    return request.param, lambda script: server.query("bank", script)


def source_of(folder, query, url=SQLITE, **options):
    return remote_source(folder, sql={"url": url, "query": query, **options})


def fetch(source, watermark=None):
    with open_place(source, watermark) as place:
        return pl.read_parquet(place.pattern), place


def failure(source, kind):
    """The message, once it is checked that nothing is left and that no other error hangs on."""
    with pytest.raises(kind) as raised:
        fetch(source)
    assert not copies_left(source)
    assert raised.value.__context__ is None
    assert PASSWORD not in str(raised.value)
    return str(raised.value)


def test_a_query_gives_the_payments_of_a_csv_file(bank, tmp_path):
    url = bank[0]
    store_rows(os.path.expandvars(url).replace("bank.db", f"{tmp_path}/bank.db"), "t", PAYMENTS)
    PAYMENTS.write_csv(tmp_path / "same.csv")
    source = source_of(tmp_path, "select * from t", url)
    assert content(read_place(source)) == content(read(tmp_path / "same.csv", {"id": "id"}))
    assert not copies_left(source)
    assert (tmp_path / ".aml").stat().st_mode & 0o777 == 0o700


def test_equal_results_have_equal_bytes_and_new_stamps(tmp_path):
    source = source_of(tmp_path, "select 1 as id")
    with open_place(source) as first, open_place(source) as second:
        assert first.pattern.name == second.pattern.name
        assert first.pattern.read_bytes() == second.pattern.read_bytes()
        assert first.stamp(first.pattern) != second.stamp(second.pattern)


def test_what_a_killed_process_left_is_removed(tmp_path):
    source = source_of(tmp_path, "select 1 as id")
    with open_place(source) as place:
        shutil.copytree(place.pattern.parent, source.copies / "copy-of-the-killed")
    fetch(source)
    assert not copies_left(source)


@pytest.mark.parametrize("chunk_cells", [1, 1000])
def test_sqlite_s_mixed_types_lose_nothing(tmp_path, monkeypatch, chunk_cells):
    monkeypatch.setattr(database, "_CHUNK_CELLS", chunk_cells)
    rows = f"(null, 1, {2**53 + 1}, 7, null), (null, 2.5, 0.5, '007', null), (3, 4, 1, x'ab', null)"
    run_in_sqlite(
        tmp_path / "bank.db", f"create table t(a, b, c, d, e); insert into t values {rows}"
    )
    assert fetch(source_of(tmp_path, "select * from t"))[0].to_dict(as_series=False) == {
        "a": [None, None, 3],
        "b": [1.0, 2.5, 4.0],
        "c": [str(2**53 + 1), "0.5", "1"],
        "d": ["7", "007", "ab"],
        "e": [None] * 3,
    }


def test_numbers_among_text_take_the_dataset_s_decimal_mark(tmp_path):
    sql = {"url": SQLITE, "query": "select 1.125 as amount union all select '2,5'"}
    source = remote_source(tmp_path, sql=sql, decimal_mark=",")
    assert fetch(source)[0]["amount"].to_list() == ["1,125", "2,5"]


@pytest.mark.slow
@pytest.mark.usefixtures("warehouse", "small_chunks")
def test_postgresql_s_types_are_kept(tmp_path):
    query = f"""select * from (values
        (null::numeric, 'NaN'::numeric, null::timestamptz, null::date, null::uuid, null::jsonb),
        (12345678901234567890123, {10**45 + 1}, '2024-03-01 12:00+02', '2024-03-01', null, null),
        (0.125, 1.50, '2024-07-01 12:00-05', null, '{"a" * 32}', '[1]')
    ) v(exact, wide, moment, day, code, other)"""
    assert fetch(source_of(tmp_path, query, "${DWH}"))[0].to_dict(as_series=False) == {
        "exact": [None, Decimal(12345678901234567890123), Decimal("0.125")],
        "wide": ["NaN", str(10**45 + 1), "1.5"],
        "moment": [
            None,
            datetime(2024, 3, 1, 10, tzinfo=UTC),
            datetime(2024, 7, 1, 17, tzinfo=UTC),
        ],
        "day": [None, date(2024, 3, 1), None],
        "code": [None, None, "aaaaaaaa-aaaa-aaaa-aaaa-aaaaaaaaaaaa"],
        "other": [None, None, "[1]"],
    }


@pytest.mark.slow
@pytest.mark.usefixtures("warehouse")
def test_numeric_amounts_and_ids_are_read_as_their_text_is(tmp_path):
    query = """select (n + 1e19)::numeric(30, 5) as id, date '2024-03-01' as time, 'a' as "from",
        'b' as "to", n / 7.0 as amount from generate_series(1, 500) n"""
    payments = read_place(source_of(tmp_path, query, "${DWH}"))["payments"].sort("id")
    assert payments["id"].to_list() == [str(10**19 + n) for n in range(1, 501)]
    exact = fetch(source_of(tmp_path, query, "${DWH}"))[0]["amount"]
    assert payments["amount"].to_list() == list(map(float, exact))


def test_an_empty_result_has_its_columns_and_no_payments(bank, tmp_path):
    bank[1]('create table t(id int, time timestamp, "from" text, "to" text, amount numeric)')
    assert read_place(source_of(tmp_path, "select * from t", bank[0]))["payments"].is_empty()


@pytest.mark.parametrize("end", ["", " ;\n", " -- that is all", "; -- done"])
def test_the_query_s_text_stays_as_it_is(bank, tmp_path, end):
    text = r"12:30 :since %s %(a)s 100% ? a::b \:c ${HOME}; -- d"
    source = source_of(tmp_path, f"select 1 as n, '{text}' as t{end}", bank[0], watermark="n")
    rows, place = fetch(source)
    assert rows.rows() == fetch(source, place.watermark)[0].rows() == [(1, text)]


@pytest.mark.parametrize(
    ("kind", "values"),
    [
        ("bigint", [f"{2**60}", f"{2**60 + 1}", f"{2**60 + 2}"]),
        ("numeric", ["1.5", "1.75", "2"]),
        ("text", ["'a'", "'b'' or 1=1 --'", "'c'"]),
        ("timestamptz", [f"'2024-03-01 10:00:00.00000{n}+02'" for n in range(3)]),
        ("date", [f"'2024-03-0{n}'" for n in (1, 2, 3)]),
    ],
)
def test_a_watermark_fetches_the_new_the_last_and_the_unmarked(bank, tmp_path, kind, values):
    (url, run), (old, last, new) = bank, values
    run(f'create table t(id int, "Seen ""%: at" {kind})')
    source = source_of(tmp_path, "select * from t", url, watermark='seen "%: AT')
    assert fetch(source)[1].watermark is None
    run(f"insert into t values (1, {old}), (2, {last}), (3, null)")
    rows, first = fetch(source)
    assert (len(rows), first.holds_increment) == (3, False)
    run(f"insert into t values (4, {last}), (5, {new})")
    rows, second = fetch(source, first.watermark)
    assert (sorted(rows["id"]), second.holds_increment) == ([2, 3, 4, 5], True)
    run("delete from t")
    assert fetch(source, second.watermark)[1].watermark == second.watermark != first.watermark


@pytest.mark.slow
@pytest.mark.usefixtures("warehouse")
def test_a_date_far_ahead_does_not_become_the_watermark(tmp_path):
    query = "select date '9999-12-31' as day union all select date '2024-03-01'"
    source = source_of(tmp_path, query, "${DWH}", watermark="day")
    assert len(fetch(source, fetch(source)[1].watermark)[0]) == 2


def test_another_database_s_watermark_is_not_used(tmp_path, monkeypatch):
    shutil.copy(tmp_path / "bank.db", tmp_path / "other.db")
    source = source_of(tmp_path, "select 1 as n", "sqlite:///${FILE}", watermark="n")
    monkeypatch.setenv("FILE", "bank.db")
    watermark = fetch(source)[1].watermark
    monkeypatch.setenv("FILE", "other.db")
    assert not fetch(source, watermark)[1].holds_increment


def test_a_moved_home_keeps_its_source_s_name_and_watermark(tmp_path):
    source = source_of(tmp_path, "select 1 as n", watermark="n")
    moved = source_of(tmp_path / "moved", "select 1\n as n;", watermark="n")
    assert place_name(source, tmp_path) == place_name(moved, tmp_path / "moved")
    assert place_name(source, tmp_path) != place_name(source_of(tmp_path, "select 2"), tmp_path)
    watermark = fetch(source)[1].watermark
    shutil.move(tmp_path / "bank.db", tmp_path / "moved")
    moved = source_of(tmp_path / "moved", "select 1 as n", watermark="n")
    assert fetch(moved, watermark)[1].holds_increment


@pytest.mark.parametrize(
    ("sql", "words"),
    [
        ({"url": "sqlite:///missing.db"}, "no SQLite file at"),
        ({"url": "sqlite:///aml.yaml", "query": "select * from t"}, "not a database"),
        ({"url": "${NO_SUCH_VARIABLE}"}, "NO_SUCH_VARIABLE"),
        ({"url": "nonsense"}, "does not give a URL"),
        ({"url": "nosuchsql://"}, "needs a driver"),
        ({"query": "select 1 as a, 2 as a"}, "two columns called 'a'"),
        ({"watermark": "m"}, "no such column"),
        ({"query": "select 1 as n union select 'a'", "watermark": "n"}, "cannot be put in order"),
    ],
)
def test_a_mistake_is_named(tmp_path, sql, words):
    source = remote_source(tmp_path, sql={"url": SQLITE, "query": "select 1 as n"} | sql)
    with pytest.raises(UserError, match=words):
        fetch(source)
    assert not copies_left(source)
    assert not (tmp_path / "missing.db").exists()


@pytest.mark.parametrize("query", ["selct 1", "select * from nothing_here", "delete from t"])
def test_a_bad_query_is_the_user_s_to_mend_and_changes_nothing(bank, tmp_path, query):
    bank[1]("create table t(a int); insert into t values (1)")
    assert "Correct `sql.query`" in failure(source_of(tmp_path, query, bank[0]), UserError)
    assert len(fetch(source_of(tmp_path, "select * from t", bank[0]))[0]) == 1


def test_a_reader_s_message_names_the_query(tmp_path):
    with pytest.raises(UserError, match="the query") as raised:
        read_place(source_of(tmp_path, "select 1 as id"))
    assert ".aml" not in str(raised.value)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"sql.url": f"postgresql://aml:{PASSWORD}@host/bank"}, "environment variable"),
        ({"sql.url": f"postgresql://aml:a@{PASSWORD}@host/bank"}, "environment variable"),
        ({"sql.url": f"postgresql://host/bank?password={PASSWORD}"}, "environment variable"),
        ({"sql.url": f"mssql:///?odbc_connect=PWD%3D{PASSWORD}%3B"}, "environment variable"),
        ({"sql": f"postgresql://aml:{PASSWORD}@host/bank"}, "sql is"),
        ({"sql": None, "path": f"postgresql://aml:{PASSWORD}@host/bank"}, "under `sql`"),
        ({"sql": None, "path": f"s3://key:{PASSWORD}@bank/a"}, "AWS_"),
        ({"sql": None, "path": "s3://bank/../a"}, "not a usable URL"),
        ({"path": "a.csv"}, "both `path` and `sql`"),
        ({"sql.watermark": "n", "columns.id": None}, "columns.id"),
        ({"sql.querry": "select 1"}, "Did you mean sql.query"),
    ],
)
def test_faulty_settings_are_refused_without_showing_a_password(tmp_path, settings, words):
    home = remote_home(tmp_path, sql={"url": SQLITE, "query": "select 1"})
    with pytest.raises(UserError, match=words) as raised:
        home.settings("bank", overrides=settings)
    assert PASSWORD not in str(raised.value)
    assert raised.value.__context__ is None


@pytest.mark.slow
def test_a_password_may_hold_any_sign_and_is_never_shown(warehouse, tmp_path, monkeypatch):
    warehouse.query("bank", "create role odd login password 'p@s/s:%41 #?'")
    source = source_of(
        tmp_path, "select 1", f"postgresql://odd:${{PW}}@127.0.0.1:{warehouse.port}/bank"
    )
    monkeypatch.setenv("PW", "p@s/s:%41 #?")
    assert len(fetch(source)[0]) == 1
    monkeypatch.setenv("PW", PASSWORD)
    assert "authentication failed" in failure(source, UserError)
    monkeypatch.setenv("DWH", warehouse.url("bank").replace("aml:", "aml:a@"))
    assert "%40" in failure(source_of(tmp_path, "select 1", "${DWH}"), UserError)


def test_a_database_that_is_down_is_an_outage(tmp_path, monkeypatch):
    monkeypatch.setenv("DOWN", f"postgresql://aml:{PASSWORD}@127.0.0.1:{free_port()}/bank")
    assert "cannot be reached" in failure(source_of(tmp_path, "select 1", "${DOWN}"), OutageError)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("after_bytes", "goes_silent", "words"),
    [(10**6, False, "failed midway"), (10**6, True, "no answer in 1s"), (0, True, "no answer")],
)
def test_a_line_that_fails_is_an_outage(
    warehouse, tmp_path, monkeypatch, after_bytes, goes_silent, words
):
    monkeypatch.setattr(database, "_CHUNK_CELLS", 2000)
    with failing_line(warehouse.port, after_bytes, goes_silent) as port:
        monkeypatch.setenv("DWH", warehouse.url("bank").replace(str(warehouse.port), str(port)))
        source = source_of(tmp_path, MANY_ROWS, "${DWH}", timeout="1s" if goes_silent else "1m")
        assert words in failure(source, OutageError)


@pytest.mark.slow
@pytest.mark.usefixtures("warehouse")
def test_postgresql_keeps_the_rows_behind_a_cursor(tmp_path):
    assert fetch(source_of(tmp_path, "select count(*) from pg_cursors", "${DWH}"))[0].item() == 1


def test_a_slow_or_locked_sqlite_file_is_an_outage(tmp_path):
    endless = "with recursive n(i) as (select 1 union all select i from n) select count(*) from n"
    assert "`sql.timeout`" in failure(source_of(tmp_path, endless, timeout="1s"), OutageError)
    with closing(sqlite3.connect(tmp_path / "bank.db")) as writer:
        writer.execute("begin exclusive")
        failure(source_of(tmp_path, "select * from unused", timeout="1s"), OutageError)


def test_labels_from_a_query_are_mirrored_and_pinned(bank, tmp_path):
    url, run = bank
    run("create table t(id text, verdict int); insert into t values ('3', 1)")
    PAYMENTS.write_csv(tmp_path / "pay.csv")
    labels = {"sql": {"url": url, "query": "select * from t"}, "id": "id", "label": "verdict"}
    home = remote_home(tmp_path, path="pay.csv", labels=labels)
    start_run(home, "bank", labels=False)
    assert not (home.state / "remote").exists()
    first = start_run(home, "bank")
    mirror = first.settings.source.labels.path
    assert mirror.is_relative_to(home.state)
    assert read_source(first.settings.source)["labels"].select("id", "label").rows() == [("3", 1)]
    written = mirror.stat().st_ctime_ns
    assert start_run(home, "bank").sources == first.sources
    assert mirror.stat().st_ctime_ns == written
    first.pin(tmp_path / "pin.json")
    assert Run.pinned(home, tmp_path / "pin.json").settings == first.settings
    assert not files_holding(tmp_path, PASSWORD)
    run("update t set verdict = 0")
    assert start_run(home, "bank").source_digest != first.source_digest
    run("drop table t")
    with pytest.raises(UserError, match="query failed"):
        start_run(home, "bank")
    assert pl.read_parquet(mirror).rows() == [("3", 0)]
    assert len(copies_left(first.settings.source.labels)) == 1


def test_a_graph_from_queries_has_a_card_without_them(tmp_path):
    nodes = {"sql": {"url": SQLITE, "query": "select 1 n, 0.5 f, 1 y union select 2, 1.5, 0"}}
    edges = {"sql": {"url": SQLITE, "query": "select 1 a, 2 b"}, "source": "a", "target": "b"}
    nodes |= {"id": "n", "features": ["f"], "label": "y"}
    write_home(tmp_path, {"net": {"format": "graph", "nodes": nodes, "edges": edges}})
    shutil.copytree(tmp_path, tmp_path / "first")
    fetch_tables(Home.locate(tmp_path / "first/aml.yaml").settings("net").source, labels=True)
    shutil.copytree(tmp_path / "first", tmp_path / "copied")  # this follows the mirrors' links
    source = start_run(Home.locate(tmp_path / "copied/aml.yaml"), "net").settings.source
    assert (len(read_source(source)["nodes"]), len(read_source(source)["edges"])) == (2, 1)
    described = json.dumps(describe_source(source))
    assert not any(word in described for word in ("sql", "select", str(tmp_path)))


def test_local_settings_dump_as_they_did(tmp_path):
    source = remote_source(tmp_path, path=str(write(tmp_path / "a.csv")), columns=COLUMNS)
    assert source.remote is None
    assert not {"sql", "s3_url"} & set(source.model_dump())


def test_the_sensor_sees_a_new_row_and_a_changed_one(bank, tmp_path):
    url, run = bank
    run("create table t(id int, seen int); insert into t values (1, 1)")
    home = remote_home(tmp_path, sql={"url": url, "query": "select * from t;", "watermark": "seen"})
    settings, looks = home.settings("bank"), []
    for change in ("select 1", "select 1", "insert into t values (2, 1)", "update t set seen = 2"):
        run(change)
        looks.append(file_states(settings, labels=False))
    assert looks[0] == looks[1] != looks[2] != looks[3]
    started = time.monotonic()
    wait_for_files(settings)
    assert time.monotonic() - started < 5
    assert not home.state.exists()
