import bz2
import gzip
import lzma
import sqlite3
import tarfile
from contextlib import closing

import polars as pl
import pytest

from aml_pipeline.errors import UserError
from aml_pipeline.settings.sources import Spelling
from aml_pipeline.sources.files import find_tables
from aml_pipeline.sources.raw_table import column_names
from aml_pipeline_tests.sources.ledgers import HEADER, read, write

CSV = f"{HEADER}\n1,a,b,5\n".encode()


def database(path):
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("create table payments (time, sender, receiver, amount)")


def tar(path):
    with tarfile.open(path, "w" if path.suffix == ".tar" else "w:gz") as archive:
        archive.add(write(path.with_name("inner.csv"), HEADER), "inner.csv")


def holding(data):
    return lambda path: path.write_bytes(data)


@pytest.mark.parametrize(
    ("name", "make", "cause"),
    [
        ("a.db", database, "is a SQLite database"),
        ("a.tar", tar, "is a tar archive"),
        ("a.tgz", tar, "is a tar archive"),
        ("a.tar.gz", tar, "is a tar archive"),
        ("a.csv", holding(gzip.compress(CSV)), "is packed with gzip"),
        ("a.csv.bz2", holding(bz2.compress(CSV)), "is packed with bzip2"),
        ("a.csv.xz", holding(lzma.compress(CSV)), "is packed with xz"),
        ("a.dat", pl.read_csv(CSV).write_parquet, "is Parquet"),
        ("a.arrow", pl.read_csv(CSV).write_ipc, "is an Arrow"),
        ("a.avro", pl.read_csv(CSV).write_avro, "is an Avro"),
        ("a.json", pl.read_csv(CSV).write_json, "is JSON"),
        ("a.jsonl", pl.read_csv(CSV).write_ndjson, "is JSON"),
        ("a.xml", holding(b'\xef\xbb\xbf<?xml version="1.0"?>\n<Stmt/>'), "is XML"),
        ("a.csv", holding(b"\n<!DOCTYPE html>\n<title>Sign in</title>"), "is a web page"),
        ("a.csv", holding(b"68,291,-10,13000\n5,7,1,13001\n"), "has no header: line 1"),
        ("a.csv", holding(b"2024-01-31 10:00,Ann,Bob,5\n"), "has no header: line 1"),
        ("a.csv", holding(b"\n3;Ann;Bob;5,50\n"), "has no header: line 2"),
    ],
)
def test_a_file_that_is_no_table_is_told_for_what_it_is(tmp_path, name, make, cause):
    make(tmp_path / name)
    with pytest.raises(UserError, match=f"{name} {cause}"):
        read(tmp_path / name)
    with pytest.raises(UserError, match=f"{name} {cause}"):
        column_names(find_tables(tmp_path / name)[0], Spelling())


@pytest.mark.parametrize(
    "header", ["0,1,2", "PAR1,PK,2024", "<DATE>,<TIME>,<VOL>", "[Date],[From],{To}", "日期,金额"]
)
def test_an_odd_header_is_still_a_header(tmp_path, header):
    (file,) = find_tables(write(tmp_path / "a.csv", header, "4,5.5,6"))
    assert column_names(file, Spelling()) == header.split(",")
