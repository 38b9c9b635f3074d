"""The nightly run, `aml score FILE` and the registered model agree on what bookings come to."""

from datetime import date, timedelta

import mlflow
import polars as pl
import pytest

from aml_pipeline import load
from aml_pipeline.model.archive import Archive
from aml_pipeline.tracking.tracker import open_store
from aml_pipeline_tests.bookings.banks import RATES, Bank, draw_bank, plain
from aml_pipeline_tests.runs import aml, score_new, train
from aml_pipeline_tests.sources.remotes import store_rows

pytestmark = pytest.mark.usefixtures("blank_charts")

NIGHT = date(2024, 3, 29)


def test_a_night_is_scored_alike_by_every_reader_and_corrects_no_earlier_one(bank):
    _, bookings = draw_bank(3, count=1500)
    is_illicit = (pl.col("account") == "005") & (pl.col("amount") > 500)
    bookings = bookings.with_columns(label=is_illicit.cast(int))
    settings = {"split": {"test_from": "2024-03-22"}, "label_delay": "0", "detectors": ["gbdt"]}
    settings["scoring"] = {"start": str(NIGHT - timedelta(days=3))}
    features = {"exchange_rates": {name: 1 / rate for name, rate in RATES.items()}}
    bank.configure({"label": "label"}, features=features, **settings)
    bank.export("history.csv", bookings.filter(pl.col("time").dt.date() < NIGHT))
    home, config = bank.home, bank.folder / "aml.yaml"
    train(home)
    score_new(home)
    issued = len(Archive(home, "bank").alerts.all())

    night = bookings.filter(pl.col("time").dt.date() == NIGHT).drop("label")
    night.write_csv(bank.folder / "given.csv")
    aml(home, "score", "bank", "given.csv", "--out", "out.csv", check=True, cwd=bank.folder)
    mlflow.set_tracking_uri(open_store(home).tracking_uri)
    served = mlflow.pyfunc.load_model("models:/bank@champion").predict(night.to_pandas())
    bank.export("night.csv", night)
    score_new(home)

    assert len(Archive(home, "bank").alerts.all()) == issued + 1
    scores = load("bank", "scores", config).collect()
    nightly = dict(scores.drop_nulls("period").select("case_id", "score").rows())
    firsts = bookings.sort("time", pl.col("dc") == "C").unique("ref", keep="first")
    expected = night.join(firsts, on="ref", maintain_order="left")
    assert (expected["time_right"] <= expected["time"] - timedelta(days=1)).any()
    assert list(served["case_id"]) == expected["id_right"].to_list()
    assert list(served["score"]) == pytest.approx([nightly[case] for case in served["case_id"]])
    given = dict(pl.read_csv(bank.folder / "out.csv").select("case_id", "score").rows())
    assert given == pytest.approx({case: nightly[case] for case in served["case_id"]}, abs=1e-5)


def test_a_query_gives_the_same_payments_night_after_night(tmp_path):
    payments, bookings = draw_bank(4)
    url, rows = f"sqlite:///{tmp_path / 'bank.db'}", bookings.cast({"time": pl.String})
    sql = {"url": url, "query": "select * from bookings", "watermark": "time"}
    bank = Bank(tmp_path).configure(path=None, sql=sql)
    is_early = pl.col("time") < "2024-03-15"
    for some in (rows.filter(is_early), rows.filter(~is_early)):
        store_rows(url, "bookings", some)
        bank.admit()
    assert plain(bank.payments()) == payments
