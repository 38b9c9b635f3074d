import csv
import gzip
import io
import zipfile
from datetime import datetime

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from aml_pipeline.errors import UserError
from aml_pipeline.settings.sources import Spelling
from aml_pipeline.sources import csv_rows
from aml_pipeline.sources.files import DataFile, find_paths
from aml_pipeline.sources.raw_table import read_table
from aml_pipeline_tests.sources.ledgers import HEADER, content, faults, read, write

CLEAN = (
    "time,from,to,amount,kind,fee\n2022-03-14 09:30,007,7,1234.5,wire,2\n2022-03-01,7,é,-3,1.5,\n"
)
SAVED_AGAIN = {
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac line ends": CLEAN.replace("\n", "\r").rstrip(),
    "title and blank rows": "Payments, March\n\n" + CLEAN.replace("\n", "\n\n,,,,,\n  \n"),
    "tabs and header case": CLEAN.replace(",", "\t").replace("amount", " AMOUNT "),
    "trailing delimiter": CLEAN.replace("2\n", "2,\n"),
    "split accent": CLEAN.replace("é", "e\u0301"),
    "padded quotes": CLEAN.replace(",wire", ', "wire"'),
    "german": "sep=;\nfee;time;from;to;amount;kind;name, full\n;01.03.2022;7;é;3,00-;1.5;x\n"
    "2,0;14.03.2022 09:30:00;007;7;1.234,50 €;wire;a, b\n",
    "american": 'time,from,to,amount,kind,fee\n3/14/2022 9:30 AM,007,7.0,"$1,234.50",wire,2.0\n'
    '"March 1, 2022",7,é,($3.00),1.5,N/A\n',
}


@pytest.fixture
def clean(tmp_path):
    return content(read(write(tmp_path / "clean.csv", CLEAN), attributes=["kind", "fee"]))


@pytest.mark.parametrize("way", SAVED_AGAIN)
def test_a_file_saved_another_way_gives_the_same_payments(tmp_path, clean, way):
    (tmp_path / "other.csv").write_bytes(SAVED_AGAIN[way].encode())
    tables = read(tmp_path / "other.csv", attributes=["kind", "fee"])
    assert (content(tables), faults(tables)) == (clean, [])


def test_packed_and_typed_files_give_the_same_payments(tmp_path, clean):
    (tmp_path / "a.csv.GZ").write_bytes(gzip.compress(CLEAN.encode()))
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("export/a.csv", CLEAN)
        archive.writestr("__MACOSX/export/._a.csv", b"\0\5")
    typed = pl.read_csv(CLEAN.encode(), schema_overrides={"from": pl.String, "amount": pl.Float32})
    times = pl.Series("time", [datetime(2022, 3, 14, 9, 30), datetime(2022, 3, 1)])
    typed.with_columns(times, pl.col("kind").cast(pl.Categorical)).write_parquet(
        tmp_path / "a.parquet"
    )
    for name in ("a.csv.GZ", "a.zip", "a.parquet"):
        assert content(read(tmp_path / name, attributes=["kind", "fee"])) == clean


def test_another_encoding_is_refused_until_it_is_named(tmp_path, clean):
    for encoding in ("cp1252", "utf-16"):
        (tmp_path / "a.csv").write_bytes(CLEAN.encode(encoding))
        with pytest.raises(UserError, match=r"a\.csv is not utf-8.*`encoding`"):
            read(tmp_path / "a.csv")
        tables = read(tmp_path / "a.csv", attributes=["kind", "fee"], encoding=encoding)
        assert content(tables) == clean


@given(
    rows=st.lists(st.lists(st.text('ab,"\n', max_size=4), max_size=4), max_size=12),
    block_length=st.sampled_from([1, 9, 1000]),
)
def test_every_row_is_read_or_rejected_at_its_true_line(tmp_path_factory, rows, block_length):
    text, sound, misshapen = io.StringIO(), [], []
    text.write("title\nx,y,z\n")
    for row in rows:
        line = text.getvalue().count("\n") + 1
        csv.writer(text, lineterminator="\n").writerow(row)
        if not "".join(row).strip():
            continue
        if len(row) >= 3 and not "".join(row[3:]).strip():
            sound.append((*row[:3], line))
        else:
            misshapen.append(line)
    path = tmp_path_factory.mktemp("rows") / "a.csv"
    path.write_text(text.getvalue())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(csv_rows, "BLOCK_LENGTH", block_length)
        table = read_table(DataFile(path, "a.csv"), Spelling(), ["x", "y", "z"])
    assert table.cells.with_columns(line=table.lines).rows() == sound
    assert table.rejected()["line"].to_list() == misshapen


def test_folders_and_globs_are_in_natural_order_without_litter(tmp_path):
    folder = tmp_path / "in [2022]"
    for name in ("day10.csv", "day9.csv", ".day1.csv", "day3.csv.part", "_SUCCESS"):
        write(folder / name, HEADER)
    for pattern in (folder, folder / "day*.csv"):
        assert [path.name for path in find_paths(pattern)] == ["day9.csv", "day10.csv"]


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("a.csv", b"", "is empty"),
        ("a.csv", b"time,from,to,amout\n1,a,b,1\n", "no column 'amount'. Did you mean 'amout'"),
        ("a.csv", b"time,from,to,amount,amount\n1,a,b,1,2\n", "several columns called 'amount'"),
        ("a.csv", b'time,from,to,amount\n1,a,b,"1\n2,a,b,1\n', "line 2: a quoted"),
        ("a.csv", b"time,from,to,amount" + b",x" * 10_000, "over 10,000 columns"),
        ("a.csv", b"time,from,to,amount\n" + b"1,a,b,1\n" * 99 + b"x," * 600_000, "a line of over"),
        ("a.csv.gz", gzip.compress(CLEAN.encode())[:-9], "cannot be read"),
        ("a.csv.gz", gzip.compress(b"\n" * 2**20) * 80, "unpacks to over 200 times"),
        ("a.zip", b"PK", "cannot be read"),
        ("a.parquet", b"PAR1", "not a whole Parquet file"),
        ("a.xlsx", b"PK", "Save it as CSV"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_trouble_with_a_whole_file_names_it(tmp_path, name, data, message):
    (tmp_path / name).write_bytes(data)
    with pytest.raises(UserError, match=message) as error:
        read(tmp_path / name)
    assert name in str(error.value)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(UserError, match=r"absent\.csv: there is no such file"):
        read(tmp_path / "gone" / "absent.csv")
