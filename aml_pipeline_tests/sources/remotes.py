"""Homes whose tables lie in databases and buckets. A test file imports the fixtures it needs."""

import sqlite3
from contextlib import ExitStack, closing

import pytest
import sqlalchemy as sa

from aml_pipeline.sources.files import find_paths
from aml_pipeline.sources.formats import read_source
from aml_pipeline.sources.places import open_place
from aml_pipeline_tests.buckets import s3_server
from aml_pipeline_tests.graphs import write_home
from aml_pipeline_tests.services import postgres
from aml_pipeline_tests.sources.ledgers import COLUMNS

PASSWORD = "a-password-that-must-not-leak"


@pytest.fixture(scope="module", name="s3")
def s3_fixture(tmp_path_factory):
    with s3_server(tmp_path_factory.mktemp("s3")) as server:
        yield server


@pytest.fixture(scope="module", name="warehouse")
def warehouse_fixture():
    """PostgreSQL with the database `bank`, whose URL is in the variable DWH."""
    with postgres(PASSWORD, ["bank"]) as server, pytest.MonkeyPatch.context() as patch:
        patch.setenv("DWH", server.url("bank"))
        yield server


def store_rows(url, table, rows):
    """Appends a Polars frame to a table of SQLite or PostgreSQL, which is made if need be."""
    engine = sa.create_engine(url, poolclass=sa.NullPool)
    rows.to_pandas().to_sql(table, engine, index=False, if_exists="append")


def run_in_sqlite(file, script):
    with closing(sqlite3.connect(file)) as database:
        database.executescript(script)


def remote_home(folder, **settings):
    entry = {"format": "ledger", "columns": COLUMNS | {"id": "id"}} | settings
    return write_home(folder, {"bank": entry})


def remote_source(folder, **settings):
    return remote_home(folder, **settings).settings("bank").source


def read_place(source):
    """The tables of a source's payments, wherever they are."""
    with open_place(source) as place, ExitStack() as stack:
        paths = find_paths(place.pattern)
        for path in paths:
            stack.enter_context(place.fetched(path))
        return read_source(source, paths, labels=False)


def copies_left(source):
    return list(source.copies.glob("copy-*"))
