"""Small files that would unpack to gigabytes."""

import gzip
import struct
import subprocess
import sys
import zipfile

import numpy as np
import pyarrow as pa
import pytest
from pyarrow.parquet import ParquetWriter, write_table

from aml_pipeline.errors import UserError
from aml_pipeline.sources import archives
from aml_pipeline_tests.sources.ledgers import HEADER, read

ROW = b"1,a,b,1\n"
# The cap is on what the process may allocate; the imports take about a third of it.
READ_UNDER_A_CAP = """
import resource, sys
from pathlib import Path
resource.setrlimit(resource.RLIMIT_DATA, (1500 * 2**20,) * 2)
from aml_pipeline.errors import UserError
from aml_pipeline_tests.sources.ledgers import read
for path in sys.argv[1:]:
    try:
        read(Path(path))
    except UserError as error:
        print(error)
"""


def long_line(path):
    with path.open("wb") as file:
        file.write(f"{HEADER}\n".encode() + ROW * 99)
        file.truncate(4 * 2**30)  # a hole, which takes no disk


def packed_rows(path):
    members = gzip.compress(f"{HEADER}\n".encode()), gzip.compress(ROW * 2**20) * 500
    path.write_bytes(b"".join(members))


def zip_that_states(size):
    def write(path):
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            archive.writestr("a.csv", f"{HEADER}\n".encode() + ROW * 2**20)
        data = bytearray(path.read_bytes())
        struct.pack_into("<I", data, data.rindex(b"PK\1\2") + 24, size)
        path.write_bytes(data)

    return write


def bzip2(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_BZIP2) as archive:
        archive.writestr("a.csv", HEADER)


def many_rows(path):
    table = pa.table(dict.fromkeys(HEADER.split(","), np.ones(2**20, np.int32)))
    with ParquetWriter(path, table.schema) as writer:
        for _ in range(12):
            writer.write_table(table)


def long_text(path):
    zeros = np.zeros(50_000, np.int32)
    text = pa.DictionaryArray.from_arrays(zeros, ["x" * 100_000])
    write_table(
        pa.table({"time": zeros, "from": text, "to": text, "amount": zeros}),
        path,
        store_schema=False,
    )


TOO_LARGE = "unpacks to over 200 times"
FILES = {
    "wide.csv": (lambda path: path.write_text(HEADER + ",x" * 400_000), "over 10,000 columns"),
    "long.csv": (long_line, "a line of over 1,000,000"),
    "rows.csv.gz": (packed_rows, TOO_LARGE),
    "large.zip": (zip_that_states(2**31), TOO_LARGE),
    "understated.zip": (zip_that_states(100), "cannot be read"),
    "bzip2.zip": (bzip2, "not packed with Deflate"),
    "rows.parquet": (many_rows, TOO_LARGE),
    "text.parquet": (long_text, TOO_LARGE),
}


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
def test_they_are_refused_under_a_memory_cap(tmp_path, monkeypatch):
    for name, (write, _) in FILES.items():
        write(tmp_path / name)
    for variable in ("POLARS_MAX_THREADS", "OMP_NUM_THREADS"):  # each thread's stack counts
        monkeypatch.setenv(variable, "1")
    command = [sys.executable, "-c", READ_UNDER_A_CAP, *(tmp_path / name for name in FILES)]
    messages = subprocess.check_output(command, text=True, timeout=60).splitlines()
    for (name, (_, cause)), message in zip(FILES.items(), messages, strict=True):
        assert name in message
        assert cause in message


def test_an_entrys_name_reaches_no_file(tmp_path, monkeypatch):
    home = tmp_path / "outer" / "home"
    home.mkdir(parents=True)
    monkeypatch.chdir(home)
    with zipfile.ZipFile(home / "a.zip", "w") as archive:
        for day, name in enumerate(["../up.csv", "../../top.csv", str(tmp_path / "absolute.csv")]):
            archive.writestr(name, f"{HEADER}\n{day},a,b,1\n")
    assert len(read(home / "a.zip")["payments"]) == 3
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == [home / "a.zip"]
    monkeypatch.setattr(archives, "MAX_ZIP_ENTRIES", 2)
    with pytest.raises(UserError, match="over 2 tables"):
        read(home / "a.zip")
