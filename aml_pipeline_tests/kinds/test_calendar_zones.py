"""Months in a time zone, from files to labelled cases and back through a verdict sheet."""

from datetime import date

import polars as pl
import pytest

from aml_pipeline.admission.start import start_run
from aml_pipeline.cases.build import CaseRecipe
from aml_pipeline.kinds.registry import kind_of
from aml_pipeline.reports.verdict_sheets import SheetLayout
from aml_pipeline.scoring.pending import pending_periods
from aml_pipeline.settings.cases import CaseSettings
from aml_pipeline.settings.clock import Clock
from aml_pipeline.settings.sources import LedgerSource
from aml_pipeline.sources.formats import read_source
from aml_pipeline.training.cases import CaseTable
from aml_pipeline.training.tables import SourceTables, ValidatedTables
from aml_pipeline_tests.ledger.books import Book
from aml_pipeline_tests.retail_banks import retail_home
from aml_pipeline_tests.runs import train
from aml_pipeline_tests.sources.ledgers import write

PAYMENTS = """time,sender,receiver,amount
2025-09-30 23:30,a,out,1
2025-10-01 00:30,b,out,1
2025-10-01,c,out,1
2025-10-31,d,out,1
2025-09-15,e,out,1
2025-10-15,e,out,1
2025-11-15,e,out,1
"""


@pytest.mark.parametrize("zone", ["UTC", "Europe/Berlin", "America/New_York", "Pacific/Auckland"])
def test_dates_and_times_fall_in_the_month_of_their_zone(tmp_path, zone):
    (tmp_path / "payments.csv").write_text(PAYMENTS)
    (tmp_path / "labels.csv").write_text("account,from,to,label\ne,2025-10-01,2025-10-31,1\n")
    labels = {"id": "account", "label": "label", "active_from": "from", "active_to": "to"}
    source = LedgerSource(
        format="ledger",
        path=tmp_path / "payments.csv",
        columns={name: name for name in ("time", "sender", "receiver", "amount")},
        external_accounts=["out"],
        unit="account",
        review_period="month",
        time_zone=zone,
        labels=labels | {"path": tmp_path / "labels.csv"},
    )
    tables = read_source(source)
    kind = kind_of(CaseRecipe.settle(tables, source, CaseSettings()))
    data = kind.build(tables)
    ids = data.cases.table["case_id"]
    months = [("a", 9), ("b", 10), ("c", 10), ("d", 10), ("e", 9), ("e", 10), ("e", 11)]
    assert sorted(ids) == [f"{name}@2025-{month:02}-01" for name, month in months]
    assert ids.gather(kind.labels(tables, data.cases, data.ledger)["row"]).to_list() == [
        "e@2025-10-01"
    ]

    rows = pl.DataFrame(
        [("A1", *kind.subject("e@2025-10-01"))], ["alert_id", "id", "first", "last"], orient="row"
    )
    SheetLayout.of(source, tables.facts.clock).write(rows, tmp_path / "sheet.csv")
    assert pl.read_csv(tmp_path / "sheet.csv").select("from", "to").row(0) == (
        "2025-10-01",
        "2025-10-31",
    )


def test_another_zone_makes_the_cases_anew_although_no_time_moves(tmp_path):
    book = Book(tmp_path)
    book.write("a.csv", ["p1,2025-09-30T23:30:00Z,a,out,1", "p2,2025-09-15T12:00:00Z,b,out,1"])
    write(tmp_path / "labels.csv", "account,label", "a,1")
    labels = {"path": "labels.csv", "id": "account", "label": "label"}
    for zone, case_id in [("UTC", "a@2025-09-01"), ("Europe/Berlin", "a@2025-10-01")]:
        book.configure(unit="account", review_period="month", time_zone=zone, labels=labels)
        run = start_run(book.home, "bank")
        for step in (SourceTables, ValidatedTables, CaseTable):
            step(run).materialise()
        assert case_id in CaseTable(run).table()["case_id"]


@pytest.mark.usefixtures("blank_charts")
def test_the_month_before_the_test_window_raises_no_alerts(tmp_path):
    split = {"protocol": "temporal", "test_from": date(2024, 7, 1)}
    home = retail_home(tmp_path, time_zone="Asia/Tokyo", split=split)
    train(home)
    nights = pending_periods(start_run(home, "bank", labels=False)).versions
    assert Clock(dated=True).write(min(nights)) == "2024-07-31"
