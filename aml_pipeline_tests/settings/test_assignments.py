"""What `--set` makes of its values, and of names that it does not know."""

import re
from operator import attrgetter

import pytest

from aml_pipeline.errors import UserError
from aml_pipeline.settings.home import Home
from aml_pipeline.settings.reading import parse_assignments

FILE = """\
datasets:
  bank:
    format: ledger
    path: bank.csv
    columns: {time: when, sender: from, receiver: to, amount: value, label: label}
    label_delay: 30d
    attributes: [channel]
    knn: {k: 4, max_cases: 500}
"""


@pytest.fixture
def settings(tmp_path):
    (tmp_path / "aml.yaml").write_text(FILE)
    home = Home.locate(tmp_path / "aml.yaml")
    return lambda assignment: home.settings("bank", "quick", parse_assignments([assignment]))


@pytest.mark.parametrize(
    ("assignment", "name", "value"),
    [
        ("date_format=%y%m%d", "source.date_format", "%y%m%d"),
        ("date_format=[%d] #%H", "source.date_format", "[%d] #%H"),
        ("schedule=0 3 * * 1", "schedule", "0 3 * * 1"),
        ("schedule=*/5 * * * *", "schedule", "*/5 * * * *"),
        ("schedule='0 3 * * 1'", "schedule", "0 3 * * 1"),
        *((f"delimiter={sign}", "source.delimiter", sign) for sign in "*|,# \t"),
        ("columns.amount=a: b", "source.columns.amount", "a: b"),
        ("columns.amount=1.10", "source.columns.amount", "1.10"),
        ("columns.label=true", "source.columns.label", "true"),
        ("columns.sender=#from", "source.columns.sender", ["#from"]),
        ("columns.time=[day, hour]", "source.columns.time", ["day", "hour"]),
        ("knn={k: 9}", "knn.k", 9),
        ("label_delay=null", "label_delay", None),
        ("columns.label=", "source.columns.label", None),
        ("attributes=null", "source.attributes", []),
        ("knn.k=null", "knn.k", 15),
        ("knn=null", "knn.max_cases", 20_000),  # the preset's
    ],
)
def test_a_value_is_read_as_its_setting_needs(settings, assignment, name, value):
    assert attrgetter(name)(settings(assignment)) == value


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("knn.k=%", "knn.k is '%'"),
        ("seeds=[1,", "--set seeds=[1,"),
        ("columns.amount=null", "columns.amount is missing"),
        ("path=~no_such_user/bank.csv", "write the path in full"),
        ("label_dely=null", "Did you mean label_delay"),
        ("budget=0.1", "Did you mean alerts.budget?"),
        ("source.path=other.csv", "source is not a setting"),
        ("webhook=http://127.0.0.1", "at the top level"),
    ],
)
def test_a_mistake_is_named(settings, assignment, message):
    with pytest.raises(UserError, match=re.escape(message)):
        settings(assignment)


@pytest.mark.parametrize("name", ["zzz", "knn.qqqqqqqqqqqq", "epochs"])
def test_an_unknown_setting_gets_three_names(settings, name):
    with pytest.raises(UserError, match=f"{name} is not a setting") as mistake:
        settings(f"{name}=1")
    advice = str(mistake.value).partition("is not a setting.")[2]
    assert len(re.split(", | or ", advice)) == 3
