"""What times, numbers and labels mean is read off the values, asked, or left blank."""

import pytest

from aml_pipeline_tests.propose.proposals import blanks, proposed, read_entry, table
from aml_pipeline_tests.sources.ledgers import moment, write


def with_times(tmp_path, name, *times):
    return write(tmp_path / "a.csv", f"{name},from,to,amount", *(f"{t},a,b,1" for t in times))


@pytest.mark.parametrize(
    ("name", "written", "meant"),
    [
        ("timestamp", 1660000099, moment(2022, 8, 8, 23, 8, 19)),
        ("timestamp", 1660000099000, moment(2022, 8, 8, 23, 8, 19)),
        ("day", 3, moment(1970, 1, 4)),
        ("date", 20240131, moment(2024, 1, 31)),
        ("date", 20240101004919, moment(2024, 1, 1, 0, 49, 19)),
    ],
)
def test_an_evident_time_needs_no_question(tmp_path, name, written, meant):
    entry = proposed(with_times(tmp_path, name, written), answers={})
    assert read_entry(entry, tmp_path)["payments"]["time"].to_list() == [meant]


@pytest.mark.parametrize(
    ("name", "times", "setting"),
    [
        ("step", [0, 179], "time_unit"),
        ("timestamp", [10, 863830], "time_unit"),
        ("date", [45292, 45399], "time_unit"),
        ("date", [930101, 950927], "date_format"),
        # These are also seconds in 2023 and 2024.
        ("timestamp", [1701010049, 1712312359], "date_format"),
        ("date", ["03/04/2022", "05/04/2022"], "date_order"),
    ],
)
def test_an_open_time_is_blank(tmp_path, name, times, setting):
    assert blanks(proposed(with_times(tmp_path, name, *times))) == {setting}


@pytest.mark.parametrize(
    ("written", "answers", "meant"),
    [
        (5, {"time_unit": ["hour"]}, moment(1970, 1, 1, 5)),
        (930102, {"date_format or time_unit": ["%y%m%d"]}, moment(1993, 1, 2)),
        (930102, {"date_format or time_unit": ["second"]}, 930102 * 10**6),
        ("03/04/2022", {"date_order": ["month_first"]}, moment(2022, 3, 4)),
    ],
)
def test_an_answer_decides_the_time(tmp_path, written, answers, meant):
    entry = proposed(with_times(tmp_path, "date", written), answers)
    assert read_entry(entry, tmp_path)["payments"]["time"].to_list() == [meant]


def test_an_open_decimal_mark(tmp_path):
    path = write(tmp_path / "a.csv", "date;from;to;amount", "2023-05-17;a;b;1,234")
    assert blanks(proposed(path)) == {"decimal_mark"}
    entry = proposed(path, {"decimal_mark": [","]})
    assert read_entry(entry, tmp_path)["payments"]["amount"].to_list() == [1.234]


@pytest.mark.parametrize(("meaning", "counts"), [("unknown", (4, 8)), ("illicit", (8, 12))])
def test_a_strange_label_value(tmp_path, meaning, counts):
    path = table(tmp_path / "a.csv", "day,from,to,amount,Labels", lambda n: f"{n},a,b,1,{n % 3}")
    assert blanks(proposed(path)) == {"unknown_values"}
    tables = read_entry(proposed(path, {"label values": [meaning]}), tmp_path)
    assert (tables["labels"]["label"].sum(), len(tables["labels"])) == counts
    assert len(tables["payments"]) == 12
