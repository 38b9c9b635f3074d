import json
import subprocess
import sys
from datetime import UTC, date, datetime, timedelta

import dagster as dg
import great_expectations as gx
import great_expectations.expectations as gxe
import polars as pl
import pytest
from great_expectations.expectations.row_conditions import Column

from aml_pipeline.errors import UserError
from aml_pipeline.settings.sources import LedgerSource
from aml_pipeline.sources import parquet_rows, raw_table
from aml_pipeline.sources.data_file import DataFile
from aml_pipeline.validation import own_suite
from aml_pipeline.validation.own_suite import OwnSuite
from aml_pipeline.validation.suite_file import suite_checks
from aml_pipeline_tests.banks import bank_home

COLUMNS = {"id": "Ref", "time": "Booked", "sender": "From", "receiver": "To", "amount": "Amount"}
START = datetime(2024, 3, 1, 9)
ROWS = pl.DataFrame(
    {
        "Ref": range(100, 120),
        "Booked": [START + timedelta(hours=hour) for hour in range(20)],
        "From": [f"00{number}" for number in range(20)],
        "To": range(20),
        "Amount": [-5.5, -1.0, *[1200.25] * 18],
        "mcc": [None, *[5411] * 19],
        "fee": [*[1.0] * 19, 0.5],
        "branch": [*["7"] * 19, "x"],
        "country": ["NA"] * 20,
        "urgent": [None, True, *[False] * 18],
        "settled": [START + timedelta(days=1)] * 20,
        "product": [7995] * 20,
        "card": [10**18 + number for number in range(20)],
        "note": pl.Series([None] * 20, dtype=pl.String),
    }
)
MET = [
    gxe.ExpectColumnValuesToBeBetween(column="Amount", min_value=0, mostly=0.9),
    gxe.ExpectColumnValuesToBeBetween(column="Booked", min_value=START),
    gxe.ExpectColumnValuesToBeBetween(column="Booked", min_value=date(2024, 3, 1)),
    gxe.ExpectColumnValuesToBeBetween(column="Booked", min_value=START.replace(tzinfo=UTC)),
    gxe.ExpectColumnValuesToBeBetween(column="fee", min_value=0.5, max_value=1),
    gxe.ExpectColumnValuesToBeBetween(column="note", min_value=0),
    gxe.ExpectColumnValuesToMatchRegex(column="From", regex=r"^(00)\d+$"),
    gxe.ExpectColumnValuesToMatchRegex(column="mcc", regex=r"^\d{4}$"),
    gxe.ExpectColumnValuesToBeInSet(column="To", value_set=[str(n) for n in range(20)]),
    gxe.ExpectColumnValuesToBeInSet(column="branch", value_set=["7", "x"]),
    gxe.ExpectColumnValuesToBeInSet(column="urgent", value_set=[True, False]),
    gxe.ExpectColumnValuesToNotBeNull(column="country"),
    gxe.ExpectColumnValuesToNotBeNull(column="mcc", mostly=0.95),
    gxe.ExpectColumnValuesToNotBeNull(column="mcc", row_condition=Column("Amount") > 0),
    gxe.ExpectColumnValuesToBeOfType(column="Amount", type_="float64"),
    gxe.ExpectColumnValuesToBeOfType(column="mcc", type_="int64"),
    gxe.ExpectColumnValuesToBeOfType(column="Ref", type_="str"),
    gxe.ExpectColumnPairValuesAToBeGreaterThanB(column_A="settled", column_B="Booked"),
    gxe.ExpectColumnValuesToBeUnique(column="card"),
    gxe.ExpectColumnMeanToBeBetween(column="Amount", min_value=1079, max_value=1080),
    gxe.ExpectColumnMaxToBeBetween(column="Booked", max_value=START + timedelta(hours=19)),
    gxe.ExpectTableRowCountToEqual(value=20),
    gxe.ExpectTableRowCountToEqual(value=2, row_condition=Column("Amount") < 0),
    gxe.ExpectTableColumnsToMatchOrderedList(column_list=ROWS.columns),
    gxe.ExpectColumnToExist(column="note"),
]
UNMET = {
    "2 of 20": gxe.ExpectColumnValuesToBeBetween(column="Amount", min_value=0, mostly=0.91),
    "1 of 19": gxe.ExpectColumnValuesToBeInSet(column="urgent", value_set=[False], mostly=0.95),
    ": empty": gxe.ExpectColumnValuesToNotBeNull(column="mcc"),
    ": 2024-03-01 09:00:00": gxe.ExpectColumnValuesToBeBetween(
        column="Booked", min_value=date(2024, 3, 2)
    ),
    "19 of 19": gxe.ExpectColumnValuesToBeUnique(column="mcc"),
    "19 of 20": gxe.ExpectCompoundColumnsToBeUnique(column_list=["fee", "country"]),
    "18 of 20": gxe.ExpectColumnPairValuesAToBeGreaterThanB(
        column_A="fee", column_B="Amount", row_condition=Column("fee") > 0, mostly=0.2
    ),
    "'x'": gxe.ExpectColumnDistinctValuesToBeInSet(column="branch", value_set=["7"]),
    "Observed: 20": gxe.ExpectTableRowCountToBeBetween(min_value=21),
    "Observed: -5.5": gxe.ExpectColumnMinToBeBetween(column="Amount", min_value=0),
    "Observed: float64": gxe.ExpectColumnValuesToBeOfType(column="fee", type_="str"),
    "Did you mean Amount": gxe.ExpectColumnValuesToNotBeNull(column="amount"),
    "no column 'iban'": gxe.ExpectColumnToExist(column="iban"),
    "'7995'": gxe.ExpectColumnValuesToNotBeInSet(column="product", value_set=["7995"]),
    "'To' holds text": gxe.ExpectColumnValuesToBeNull(column="To", row_condition=Column("To") == 7),
    "could not be judged": gxe.ExpectColumnValuesToBeBetween(column="From", min_value=0),
}


def save_suite(folder, expectations):
    context = gx.get_context(mode="file", project_root_dir=folder)
    context.suites.add(gx.ExpectationSuite("payments", [each.copy() for each in expectations]))
    return folder / "gx" / "expectations" / "payments.json"


def write_suite(folder, *entries):
    (folder / "suite.json").write_text(json.dumps({"expectations": entries}))
    return folder / "suite.json"


def entry(kind="expect_column_values_to_not_be_null", **kwargs):
    return {"type": kind, "kwargs": {"column": "Amount"} | kwargs}


def check(suite, file, **settings):
    source = LedgerSource(**{"format": "ledger", "path": file, "columns": COLUMNS} | settings)
    return OwnSuite(suite).check(DataFile(file, file.name), source)


@pytest.fixture(scope="module")
def suite(tmp_path_factory):
    return save_suite(tmp_path_factory.mktemp("suite"), [*MET, *UNMET.values()])


@pytest.fixture
def day(tmp_path):
    ROWS.write_csv(tmp_path / "day.csv")
    return tmp_path / "day.csv"


@pytest.mark.parametrize("form", ["csv", "german csv", "parquet", "parquet in batches"])
def test_the_same_rows_get_the_same_verdicts(suite, day, form, monkeypatch, capfd):
    if form == "german csv":
        booked = pl.col("Booked").dt.to_string("%d.%m.%Y %H:%M")
        ROWS.with_columns(booked).write_csv(day, separator=";", decimal_comma=True)
    if form.startswith("parquet"):
        day = day.with_suffix(".parquet")
        ROWS.write_parquet(day)
    if form.endswith("batches"):
        monkeypatch.setattr(raw_table, "_CHUNK_ROWS", 7)
        monkeypatch.setattr(parquet_rows, "_BATCH_CELLS", ROWS.width)
    unmet = check(suite, day, date_order="day_first")
    assert [each.check for each in unmet] == list(suite_checks(suite))[len(MET) :], unmet
    for words, each in zip(UNMET, unmet, strict=True):
        assert words in each.message
    assert capfd.readouterr() == ("", "")


def test_a_message_has_the_file_the_count_and_the_lines(tmp_path, day):
    positive = gxe.ExpectColumnValuesToBeBetween(column="Amount", min_value=0)
    warning = gxe.ExpectColumnValuesToNotBeNull(column="mcc", severity="warning")
    first, second = check(save_suite(tmp_path, [positive, warning]), day)
    assert (first.is_critical, second.is_critical) == (True, False)
    assert first.message.splitlines() == [
        "day.csv misses expect_column_values_to_be_between_amount. Unexpected rows: 2 of 20.",
        "  line 2: -5.5",
        "  line 3: -1.0",
    ]


def test_past_the_limit_only_whole_columns_go_unjudged(tmp_path, day, monkeypatch):
    monkeypatch.setattr(own_suite, "MAX_WHOLE_CELLS", 19)
    count = {"type": "expect_table_row_count_to_equal", "kwargs": {"value": 20}}
    suite = write_suite(tmp_path, entry(), count, entry("expect_column_values_to_be_unique"))
    (unmet,) = check(suite, day)
    assert "20 values, and the limit is 19" in unmet.message


def test_a_file_without_rows_misses_only_its_row_count(tmp_path, day):
    ROWS.clear().write_csv(day)
    count = {"type": "expect_table_row_count_to_be_between", "kwargs": {"min_value": 1}}
    (unmet,) = check(write_suite(tmp_path, entry(), entry(column="Booked"), count), day)
    assert "Observed: 0" in unmet.message


def test_a_title_a_repeated_name_and_times_that_count_steps(tmp_path, day):
    day.write_text("Payments of March\nstep,Account,Account,Amount\n3,a,,€5\n")
    columns = {"time": "step", "sender": "Account", "receiver": "Account.1", "amount": "Amount"}
    between = [
        entry("expect_column_values_to_be_between", column=column, min_value=3, max_value=5)
        for column in ("step", "Amount")
    ]
    suite = write_suite(tmp_path, entry(column="Account.1"), entry(), *between)
    (unmet,) = check(suite, day, columns=columns, time_unit="hour")
    assert "line 3: empty" in unmet.message


def test_names_suit_dagster_and_do_not_depend_on_order(tmp_path):
    entries = [entry(column=name) for name in ("Amount Paid", "金額", "口座", "a.b", "a-b", "a-b")]
    checks = suite_checks(write_suite(tmp_path, *entries))
    assert len(checks) == 5
    assert checks == suite_checks(write_suite(tmp_path, *reversed(entries)))
    assert "expect_column_values_to_not_be_null_amount_paid" in checks
    specs = [dg.AssetCheckSpec(name, asset="ledger") for name in checks]
    dg.Definitions.validate_loadable(
        dg.Definitions([dg.asset(name="ledger", check_specs=specs)(lambda: None)])
    )


CODE = {"type": "pass_through", "pass_through_filter": "Amount > 0"}
QUOTED = {"type": "nullity", "column": {"name": "a`b"}, "is_null": True}


@pytest.mark.parametrize(
    ("written", "message"),
    [
        ({"expectation_type": "expect_column_to_exist", "kwargs": {}}, "expectation 1: it lacks"),
        (entry() | {"severity": "fatal"}, "severity is 'fatal'"),
        (entry(column=3), "columns as text"),
        (entry("unexpected_rows_expectation"), "runs SQL"),
        (entry("expect_column_values_to_match_json_schema"), "network"),
        (entry(mostly={"$PARAMETER": "share"}), "PARAMETER"),
        (entry(row_condition="Amount > 0", condition_parser="pandas"), "run as code"),
        (entry(row_condition={"type": "and", "conditions": [CODE]}), "run as code"),
        (entry(row_condition=QUOTED), "cannot use the column"),
        (entry("expect_miracles"), "refuses expect_miracles"),
        (entry(mostly=2), "mostly"),
    ],
)
def test_an_expectation_that_cannot_be_used_is_named(tmp_path, written, message):
    with pytest.raises(UserError, match=f"suite.json.*{message}"):
        OwnSuite(write_suite(tmp_path, written))


@pytest.mark.parametrize(
    ("text", "message"), [(None, "No such file"), ("{", "not JSON.*line 1"), ("[]", "no list")]
)
def test_a_file_that_is_no_suite_is_named(tmp_path, text, message):
    if text:
        (tmp_path / "suite.json").write_text(text)
    with pytest.raises(UserError, match=f"suite.json.*{message}"):
        suite_checks(tmp_path / "suite.json")


def test_the_setting_is_a_path_beside_the_settings_file(tmp_path):
    home = bank_home(tmp_path, 0, expectations="suite.json")
    assert home.settings("bank").expectations == tmp_path / "suite.json"


def test_declaring_the_checks_imports_nothing_heavy():
    code = "import sys, aml_pipeline.validation.suite_file; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"polars", "pandas", "great_expectations"} & set(loaded)
