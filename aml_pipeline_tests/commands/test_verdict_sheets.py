"""A sheet loads back as it was written, and its verdicts cover the cases that were alerted."""

import csv
from datetime import UTC, datetime

import polars as pl
import pytest

from aml_pipeline.commands.scoring import export_alerts
from aml_pipeline.errors import UserError
from aml_pipeline.kinds.registry import kind_of
from aml_pipeline.model.archive import Archive
from aml_pipeline.reports.verdict_sheets import SheetLayout
from aml_pipeline.scoring.alerts import read_alerts
from aml_pipeline.settings.clock import DAY, HOUR
from aml_pipeline.sources.formats import read_source
from aml_pipeline_tests.banks import bank_home, day
from aml_pipeline_tests.graphs import write_home
from aml_pipeline_tests.released import released_home
from aml_pipeline_tests.runs import aml, score_new, train

START = int(datetime(2024, 2, 1, tzinfo=UTC).timestamp()) * 1_000_000
LABELS = {
    "path": "verdicts",
    "id": ["Bank", "Kontonummer"],
    "label": "Ergebnis",
    "known_at": "Geprüft am",
    "active_from": "Von",
    "active_to": "Bis",
    "typology": "Art",
    "of": "account",
}
OWN_VALUES = {"illicit_values": ["Gemeldet"], "licit_values": ["Geklärt"]}


def fill_in(sheet, column, value, delimiter=",", encoding="utf-8", where=lambda row: True):
    """As an investigator would, leaving every other cell as it is."""
    with sheet.open(encoding=encoding, newline="") as file:
        rows = list(csv.DictReader(file, delimiter=delimiter))
    with sheet.open("w", encoding=encoding, newline="") as file:
        writer = csv.DictWriter(file, rows[0], delimiter=delimiter)
        writer.writeheader()
        writer.writerows(row | {column: value} if where(row) else row for row in rows)
    return rows


@pytest.mark.parametrize(
    ("spelling", "time", "length", "dates"),
    [
        ({}, "2024-02-03", 7 * DAY, ["2024-02-01", "2024-02-07"]),
        (
            {"date_order": "day_first", "time_zone": "America/New_York", "encoding": "cp1252"},
            "03/02/2024",
            7 * DAY,
            ["01/02/2024", "07/02/2024"],
        ),
        (
            {
                "date_format": "%d.%m.%Y %H:%M:%S",
                "time_zone": "Europe/Berlin",
                "encoding": "utf-16",
            },
            "03.02.2024 10:00:00",
            7 * DAY,
            ["01.02.2024 01:00:00", "08.02.2024 00:59:59"],
        ),
        (
            {"time_zone": "Asia/Tokyo"},
            "2024-02-01 10:00",
            6 * HOUR,
            ["2024-02-01", "2024-02-01 14:59:59+09:00"],
        ),
        ({"time_unit": "hour"}, "474100", 7 * DAY, ["474096", "474263"]),
    ],
)
def test_a_sheet_is_spelt_as_the_label_files_are(tmp_path, spelling, time, length, dates):
    encoding, sheet = spelling.get("encoding", "utf-8"), tmp_path / "verdicts/week.csv"
    sheet.parent.mkdir()
    header = "Bank;Kontonummer;Ergebnis;Geprüft am;Von;Bis;Art\n"
    sheet.with_name("old.csv").write_text(header, encoding)
    (tmp_path / "p.csv").write_text(f"t,b,s,r,a\n{time},=01,@0/7%,8,5\n", encoding)
    columns = {"time": "t", "sender": ["b", "s"], "receiver": ["b", "r"], "amount": "a"}
    entry = {"format": "ledger", "path": "p.csv", "unit": "account", "columns": columns}
    home = write_home(tmp_path, {"bank": entry | spelling | {"labels": LABELS | OWN_VALUES}})
    settings = home.settings("bank")
    tables = read_source(settings.source)
    account = tables["payments"]["sender"][0]
    layout = SheetLayout.of(settings.source, tables.facts.clock)
    row = {"alert_id": "A1", "id": account, "first": START, "last": START + length - 1}
    layout.write(pl.DataFrame([row]), sheet)
    assert read_source(settings.source)["labels"].is_empty()

    (written,) = fill_in(sheet, "Ergebnis", "Geklärt", ";", encoding)
    assert [written[name] for name in ("Kontonummer", "Von", "Bis")] == ["'@0/7%", *dates]
    tables = read_source(settings.source)
    assert tables["rejected"].is_empty()
    assert tables["labels"].select("id", "label", "active_from").rows() == [(account, 0, START)]
    assert 0 <= row["last"] - tables["labels"]["active_to"].item() < HOUR
    assert "'Gemeldet' for laundering and 'Geklärt' for" in layout.instructions()


def test_a_dataset_gets_the_sheet_that_its_labels_allow(tmp_path):
    home, sheet = released_home(tmp_path), tmp_path / "sheet.csv"
    export_alerts(home.settings_file, "bank", sheet, None, False, True)
    assert pl.read_csv(sheet).columns == ["alert_id", "id", "label", "known_at"]
    with home.settings_file.open("a") as file:
        file.write("\nlabels: {path: reported, id: id}\n")
    (tmp_path / "reported").mkdir()
    with pytest.raises(UserError, match=r"convict everyone.*`labels\.label`"):
        export_alerts(home.settings_file, "bank", tmp_path / "reported/a.csv", None, False, True)
    assert not list((tmp_path / "reported").iterdir())


@pytest.fixture(scope="module")
def accounts(tmp_path_factory):
    """Labels name payments, and those of the last period are unknown."""
    folder = tmp_path_factory.mktemp("accounts")
    labels = {"path": "verdicts", "id": "Payment", "label": "Outcome", "of": "payment"}
    columns = {name: name for name in ("time", "sender", "receiver", "amount", "currency")}
    home = bank_home(
        folder,
        17,
        unit="account",
        review_period="5d",
        columns=columns | {"id": "payment_id"},
        labels=labels,
        alerts={"budget": 50},
        split={"protocol": "random"},
        promotion_rule={"min_roc_auc": 0, "min_average_precision": 0},
    )
    (folder / "verdicts").mkdir()
    known = pl.concat(day(number) for number in range(12))
    known.select(Payment="payment_id", Outcome="is_laundering").write_csv(folder / "verdicts/a.csv")
    train(home)
    score_new(home)
    return home


def test_clearing_an_alert_makes_its_account_licit_however_many_payments_it_has(accounts):
    folder = accounts.settings_file.parent
    alert = read_alerts(Archive(accounts, "bank").alerts.all()[-1:])[0]
    more = (
        day(14).head(31).with_columns(pl.col("payment_id") + "b", sender=pl.lit(alert["account"]))
    )
    more.write_csv(folder / "days/more.csv")
    period = pl.concat([more, *(day(number) for number in range(12, 17))])
    own = period.filter(pl.any_horizontal(pl.col("sender", "receiver") == alert["account"]))

    sheet = folder / "verdicts/week.csv"
    aml(accounts, "alerts", "bank", "--verdicts", "--out", sheet, check=True)
    rows = fill_in(sheet, "Outcome", "licit", where=lambda r: r["alert_id"] == alert["alert_id"])
    listed = [row["Payment"] for row in rows if row["alert_id"] == alert["alert_id"]]
    assert sorted(listed) == sorted(own["payment_id"])

    tables = read_source(accounts.settings("bank").source)
    data = kind_of(Archive(accounts, "bank").card(1).cases).build(tables)
    licit = kind_of(data.recipe).labels(tables, data.cases, data.ledger).filter(label=0)["row"]
    assert alert["case_ids"][0] in data.cases.table["case_id"].gather(licit)
