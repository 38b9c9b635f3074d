"""Months in a time zone, from files to labelled cases and back through a verdict sheet."""

import polars as pl
import pytest

from aml_pipeline.cases.build import CaseRecipe
from aml_pipeline.kinds.registry import kind_of
from aml_pipeline.reports.verdict_sheets import SheetLayout
from aml_pipeline.settings.cases import CaseSettings
from aml_pipeline.settings.sources import LedgerSource
from aml_pipeline.sources.formats import read_source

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
