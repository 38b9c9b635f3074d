from datetime import date, time

import polars as pl
import pytest

from aml_pipeline.errors import UserError
from aml_pipeline.settings.clock import DAY, HOUR
from aml_pipeline_tests.sources.ledgers import HEADER, faults, moment, read, write


def read_column(folder, column, values, **settings):
    row = {"time": "1", "from": "a", "to": "b", "amount": "1"}
    lines = [";".join((row | {column: value}).values()) for value in values]
    return read(write(folder / "a.csv", ";".join(row), *lines), **settings)


@pytest.mark.parametrize(
    ("text", "settings", "expected"),
    [
        ("2022/09/01 00:20", {}, moment(2022, 9, 1, 0, 20)),
        ("2022-09-01T10:00:00.25Z", {}, moment(2022, 9, 1, 10) + 250_000),
        ("2022-09-01 10:00 +05:30", {"time_zone": "Asia/Tokyo"}, moment(2022, 9, 1, 4, 30)),
        ("2022-09-01T10:00:00-0800", {}, moment(2022, 9, 1, 18)),
        ("2022-09-01 10:00", {"time_zone": "Europe/Berlin"}, moment(2022, 9, 1, 8)),
        ("2022-09-01", {"time_zone": "Europe/Berlin"}, moment(2022, 9, 1)),
        ("1 September 2022 12:05 am", {}, moment(2022, 9, 1, 0, 5)),
        ("01-Sep-22", {}, moment(2022, 9, 1)),
        ("20220901", {}, moment(2022, 9, 1)),
        ("03/04/2022", {"date_order": "day_first"}, moment(2022, 4, 3)),
        ("03/04/22", {"date_order": "month_first"}, moment(2022, 3, 4)),
        ("04/04/2022", {}, moment(2022, 4, 4)),
        ("20220901103000", {"date_format": "%Y%m%d%H%M%S"}, moment(2022, 9, 1, 10, 30)),
        ("1661990400001", {"time_unit": "millisecond"}, moment(2022, 9, 1) + 1000),
        ("2,5", {}, 2 * DAY + 12 * HOUR),
    ],
)
def test_times(tmp_path, text, settings, expected):
    tables = read_column(tmp_path, "time", [text], **settings)
    assert tables["payments"]["time"].to_list() == [expected]


def test_a_date_and_a_time_of_day_may_be_apart(tmp_path):
    row = {"day": date(2022, 9, 1), "at": time(10, 5), "from": 1, "to": 2, "amount": 3}
    pl.DataFrame([row]).write_parquet(tmp_path / "a.parquet")
    tables = read(tmp_path / "a.parquet", {"time": ["day", "at"]})
    assert tables["payments"]["time"].to_list() == [moment(2022, 9, 1, 10, 5)]


@pytest.mark.parametrize(
    ("cells", "settings", "expected"),
    [
        ("2017,1,2", {}, moment(2017, 1, 2)),
        ("2017.0,Jan,2.0", {}, moment(2017, 1, 2)),
        ("2017,1,2,00:32", {}, moment(2017, 1, 2, 0, 32)),
        ("2017,1,2,00:32", {"date_format": "%Y %m %d %H:%M"}, moment(2017, 1, 2, 0, 32)),
        ("2017,1,2,7", {"time_zone": "Europe/Berlin"}, moment(2017, 1, 2, 6)),
        ("2017,1,2,7,5,9", {}, moment(2017, 1, 2, 7, 5, 9)),
    ],
)
def test_a_time_may_be_in_parts(tmp_path, cells, settings, expected):
    names = ["year", "month", "day", "hour", "minute", "second"][: cells.count(",") + 1]
    lacking = cells.rpartition(",")[0] + ","
    lines = [f"{line},a,b,5" for line in (cells, lacking, cells.replace(",2", ",32", 1))]
    path = write(tmp_path / "a.csv", f"{','.join(names)},from,to,amount", *lines)
    tables = read(path, {"time": names}, **settings)
    assert tables["payments"]["time"].to_list() == [expected]
    assert faults(tables) == [("time", 3), ("time", 4)]


@pytest.mark.parametrize(
    ("column", "values", "message"),
    [
        ("time", ["2022-01-01", "03/04/2022"], r"line 3.*03/04/2022.*`date_order`"),
        ("time", ["13/04/2022", "04/13/2022"], "`date_order`"),
        ("time", ["22/10/07"], "`date_order`"),
        ("time", ["1661990400"], "`time_unit`"),
        ("amount", ["5", "1,234"], r"line 3.*1,234.*`decimal_mark`"),
        ("amount", ["1.234"], "`decimal_mark`"),
    ],
)
def test_what_is_ambiguous_names_the_setting_that_settles_it(tmp_path, column, values, message):
    with pytest.raises(UserError, match=message):
        read_column(tmp_path, column, values)


@pytest.mark.parametrize(
    ("values", "settings", "expected"),
    [
        (["1,234", "0,5"], {}, [1.234, 0.5]),
        (["1,234", "0.5"], {}, [1234, 0.5]),
        (["1.234", "7"], {"decimal_mark": ","}, [1234, 7]),
        (["1\xa0234,5", "\u22122", "0"], {}, [1234.5, -2, 0]),
        (["1'234.5", "12,34,567.5", "1e3"], {}, [1234.5, 1234567.5, 1000]),
    ],
)
def test_amounts(tmp_path, values, settings, expected):
    tables = read_column(tmp_path, "amount", values, **settings)
    assert tables["payments"]["amount"].to_list() == expected


@pytest.mark.parametrize(
    ("column", "kind", "good", "bad"),
    [
        ("amount", "amount", "1.5", ["", "NaN", "inf", "about 5", "1,5", "1.2.3", "$1", "€1"]),
        ("time", "time", "2022-01-01", ["", "2022-02-30", "2022-01-01 24:10", "soon", "17"]),
        ("time", "time", "3", ["", "1e30", "2022-01-01", "nan"]),
        ("from", "id", "8E10", ["", "1.23E+19", "1,23457E+19", "1,234", "#N/A", "NULL"]),
    ],
)
def test_unreadable_values_are_rejected_with_their_lines(tmp_path, column, kind, good, bad):
    tables = read_column(tmp_path, column, bad + [good] * 10)
    assert faults(tables) == [(kind, line) for line in range(2, 2 + len(bad))]
    assert len(tables["payments"]) == 10


def test_ids_keep_their_digits_and_their_parts(tmp_path):
    long = "12345678901234567890"
    path = write(tmp_path / "a.csv", f"{HEADER},x,y", f"1,007,7,1,{long},b", "1,a/b,a,1,c,b/c")
    payments = read(path, {"sender": ["from", "x"], "receiver": ["to", "y"]})["payments"]
    assert payments.select("sender", "receiver").rows() == [
        (f"007/{long}", "7/b"),
        ("a%2Fb/c", "a/b%2Fc"),
    ]


def test_ids_that_were_floats_are_read_only_while_exact(tmp_path):
    rows = {"time": [1, 1, 1], "from": [7.0, 9.1e15, 1.23e19], "to": [1] * 3, "amount": [1] * 3}
    pl.DataFrame(rows).write_parquet(tmp_path / "a.parquet")
    tables = read(tmp_path / "a.parquet")
    assert tables["payments"]["sender"].to_list() == ["7"]
    assert faults(tables) == [("id", 2), ("id", 3)]


def test_a_blank_account_may_be_declared_external(tmp_path):
    tables = read_column(tmp_path, "from", ["", "N/A"], external_accounts=["", "N/A"])
    assert tables["payments"]["sender"].to_list() == ["", "N/A"]


def test_dates_and_numbers_cannot_be_mixed_between_files(tmp_path):
    write(tmp_path / "1.csv", HEADER, "2022-09-01,a,b,1")
    write(tmp_path / "2.csv", HEADER, "44805,a,b,1")
    with pytest.raises(UserError, match=r"\.csv, line 2.*but the dataset's other times are"):
        read(tmp_path)
