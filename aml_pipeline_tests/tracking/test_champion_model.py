"""The registered model gives the right score or none. The stored one looks back 12 days."""

import json
import shutil
from dataclasses import replace

import mlflow
import numpy as np
import pandas as pd
import polars as pl
import pytest
from mlflow.exceptions import MlflowException
from mlflow.pyfunc import scoring_server

from aml_pipeline.admission.start import start_run
from aml_pipeline.engine.records import Records
from aml_pipeline.errors import UserError
from aml_pipeline.model.archive import Archive
from aml_pipeline.model.coverage import why_unscorable
from aml_pipeline.model.raw_rows import score_frame
from aml_pipeline.settings.clock import DAY
from aml_pipeline.tracking import registry
from aml_pipeline.tracking.tracker import Tracker
from aml_pipeline_tests.released import released_home


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return released_home(tmp_path_factory.mktemp("home"))


@pytest.fixture(scope="module")
def ledger(home):
    return pl.read_csv(home.settings_file.parent / "days/history.csv", infer_schema=False)


@pytest.fixture(scope="module")
def package(home):
    return Archive(home, "bank").package(1)


def with_card(package, **changes):
    return replace(package, card=package.card.model_copy(update=changes))


def days(ledger, first, last=31):
    return ledger.filter(pl.col("time").str.slice(8, 2).cast(int).is_between(first, last))


def answer(package, rows):
    return pl.from_pandas(score_frame(package, rows.to_pandas()))


def test_a_row_is_scored_only_with_its_look_back(home, package, ledger):
    whole = answer(package, ledger)
    assert whole["reason"].is_null().all()
    issued = pl.read_parquet(home.settings_file.with_name("scores.parquet"))
    both = issued.join(whole, "case_id")
    assert both["score"].to_list() == pytest.approx(both["score_right"].to_list(), abs=1e-5)

    rows = days(ledger, 10)
    found, times = answer(package, rows), rows["time"].str.to_datetime()
    has_look_back = (times - times.min()).dt.total_days() >= 12
    for column in ("score", "flagged"):
        assert found[column].is_not_null().equals(has_look_back)
    assert found.filter(has_look_back).equals(whole.tail(has_look_back.sum()))


@pytest.mark.parametrize("back_dated", [0, 1])
def test_one_day_gets_no_score_and_is_told_what_is_missing(package, ledger, back_dated):
    rows = days(ledger, 25, 25)
    found = answer(package, pl.concat([rows, days(ledger, 3).head(back_dated)]))
    assert found["score"].is_null().all()
    assert f"from 2024-01-13 {rows['time'][0][11:]} or earlier" in found["reason"][0]


def test_a_gap_starts_the_look_back_anew_unless_training_had_it(package, ledger):
    early, late = days(ledger, 1, 2), days(ledger, 25, 25)
    rows = pl.concat([early, late])
    assert answer(package, rows)["score"].is_null().to_list() == [False] * len(early) + [
        True
    ] * len(late)
    assert "gap before 2024-01-25" in answer(package, rows)["reason"][-1]
    before, after = (part["time"].str.to_datetime().dt.epoch("us") for part in (early, late))
    with_that_gap = with_card(package, ledger_gaps={after.min(): after.min() - before.max()})
    assert answer(with_that_gap, rows)["score"].is_not_null().all()


def test_a_row_waits_for_its_hindsight(package, ledger):
    plan = package.card.plan.model_copy(update={"hindsight": DAY})
    found, times = answer(with_card(package, plan=plan), ledger), ledger["time"].str.to_datetime()
    assert found["score"].is_null().equals((times.max() - times).dt.total_days() < 1)
    assert "ends too early" in found["reason"][-1]


@pytest.mark.parametrize(
    ("first", "last", "periods"),
    [(1, 17, ["2023-12-28", "2024-01-04", "2024-01-11"]), (5, 27, ["2024-01-18"]), (7, 24, [])],
)
def test_an_account_needs_its_whole_period_and_the_look_back(package, ledger, first, last, periods):
    weekly = package.card.cases.model_copy(update={"unit": "account", "review_period": 7 * DAY})
    times = days(ledger, first, last)["time"].str.to_datetime().dt.epoch("us").to_numpy()
    starts = np.unique(times // (7 * DAY)) * 7 * DAY
    reasons = why_unscorable(with_card(package, cases=weekly).card, times, starts + 7 * DAY - 1)
    scored = starts[reasons.is_null().to_numpy()].tolist()
    assert [weekly.clock.write(start) for start in scored] == periods


def register(home):
    run = start_run(home, "bank")
    registry.mirror(Tracker.of(run), "bank", [Archive.of(run).models[1]], {"champion": 1}, {})
    mlflow.set_tracking_uri(Tracker.of(run).client.tracking_uri)
    return mlflow.pyfunc.load_model("models:/bank@champion")


@pytest.fixture(scope="module")
def model(home):
    return register(home)


@pytest.fixture(scope="module")
def numbered(ledger):
    """Ids of digits alone, among which leading zeros tell accounts apart."""
    rows = days(ledger, 10).filter(pl.all_horizontal(pl.col("sender", "receiver") != "CASH"))
    number = pl.col("sender", "receiver").str.slice(1).cast(int)
    padding = pl.when(number % 2 == 0).then(pl.lit("00")).otherwise(pl.lit("")).name.keep()
    rows = rows.with_columns(pl.col("payment_id").str.slice(1), (padding + (number // 2).cast(str)))
    assert {"007", "7"} <= set(rows["sender"])
    return rows


def post(model, body, content_type):
    """Through the code of `mlflow models serve`, and read as strictly as any client reads JSON."""
    schema = model.metadata.get_input_schema()
    response = scoring_server.invocations(body, content_type, model, schema).response
    predictions = json.loads(response, parse_constant=pytest.fail)["predictions"]
    return pl.DataFrame(predictions, infer_schema_length=None)


def test_requests_keep_ids_as_text_and_give_null_for_no_score(home, model, package, numbered):
    shutil.rmtree(home.state / "ledgers")  # so that the first rows lack their look-back
    expected = answer(package, numbered)
    assert 0 < expected["score"].null_count() < len(expected)
    records = json.dumps({"dataframe_records": numbered.cast({"amount": float}).to_dicts()})
    for body, kind in ((numbered.write_csv(), "text/csv"), (records, "application/json")):
        assert post(model, body, kind).drop("reason").equals(expected.drop("reason"))


def test_frames_may_have_any_types_but_for_their_ids(model, package, ledger):
    rows = days(ledger, 15).with_columns(pl.col("amount").cast(float).ceil())
    expected = answer(package, rows)["score"]
    typed = rows.cast({"amount": int, "is_laundering": int, "channel": pl.Categorical})
    typed = typed.with_columns(pl.col("time").str.to_datetime(time_zone="UTC"), extra=1)
    joined = pd.concat([typed.head(9).to_pandas(), typed.slice(9).to_pandas()])
    for frame in (joined, rows.drop("is_laundering", "typology").to_pandas()):
        assert pl.Series(model.predict(frame)["score"]).equals(expected)
    with pytest.raises(UserError, match="'payment_id' holds numbers"):
        answer(package, rows.with_columns(payment_id=pl.int_range(pl.len())))


def test_a_version_without_a_signature_refuses_numbers_until_it_is_given_one(
    tmp_path, numbered, monkeypatch
):
    home, rows = released_home(tmp_path), numbered.head(20)
    with monkeypatch.context() as patch:
        patch.setattr(registry, "signature_of", lambda model: None)
        patch.setattr(registry, "_SIGNED", "another tag")
        unsigned = register(home)
    with pytest.raises(MlflowException, match="Give it as text"):
        post(unsigned, rows.write_csv(), "text/csv")
    # The settings may spell a column's name otherwise than the files do.
    rows = rows.rename({"payment_id": "Payment ID"})
    rows.write_csv(tmp_path / "history.csv")
    record = Archive(home, "bank").models[1]
    record.summary["sources"] = {str(tmp_path / "history.csv"): ""}
    read = Records.__getitem__
    monkeypatch.setattr(
        Records,
        "__getitem__",
        lambda own, n: record if own.folder.name == "models" else read(own, n),
    )
    assert post(register(home), rows.write_csv(), "text/csv")["case_id"].equals(rows["Payment ID"])
