"""What the ledger keeps and holds back, as training, scoring and the registered model see it."""

import json
import shutil

import dagster as dg
import mlflow
import polars as pl
import pytest
import yaml
from polars.testing import assert_frame_equal

from aml_pipeline import load
from aml_pipeline.model.archive import Archive
from aml_pipeline.orchestration.build import build_definitions
from aml_pipeline.orchestration.launch import open_instance
from aml_pipeline.settings.home import Home
from aml_pipeline.tracking.tracker import open_store
from aml_pipeline_tests.banks import bank_home, date_of, day, deliver
from aml_pipeline_tests.runs import aml, score_new, train
from aml_pipeline_tests.servers import webhook
from aml_pipeline_tests.sources.remotes import store_rows

pytestmark = pytest.mark.usefixtures("blank_charts")

NIGHT = 30  # the first day that training has not seen
FIRST_ROW = pl.int_range(pl.len()) == 0
SETTINGS = {"split": {"test_from": date_of(24)}, "label_delay": "2d", "scoring.start": date_of(29)}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """A home with a champion, and the result of its training."""
    home = bank_home(tmp_path_factory.mktemp("trained"), NIGHT, **SETTINGS)
    [result] = train(home)["evaluation"]["results"]
    return home, result


def copy_of(home, folder):
    shutil.copytree(home.settings_file.parent, folder, dirs_exist_ok=True)
    return Home.locate(folder / "aml.yaml")


@pytest.fixture
def home(trained, tmp_path):
    return copy_of(trained[0], tmp_path)


@pytest.fixture(scope="module")
def usual(trained, tmp_path_factory):
    """The home after an ordinary night, with every file still there."""
    home = copy_of(trained[0], tmp_path_factory.mktemp("usual"))
    deliver(home, [NIGHT])
    score_new(home)
    assert sorted(scores_of(home)["case_id"]) == sorted(day(NIGHT)["payment_id"])
    assert scores_of(home)["score"].n_unique() > 10
    return home


def scores_of(home):
    scores = load("bank", "scores", home.settings_file).filter(period=date_of(NIGHT))
    return scores.select("case_id", "score", "flagged", "model_version").sort("case_id").collect()


def score_night(home):
    return aml(home, "score", "bank", "--out", home.settings_file.with_name("night.csv"))


def configure(home, settings, **top_level):
    document = yaml.safe_load(home.settings_file.read_text()) | top_level
    document["datasets"]["bank"] |= settings
    home.settings_file.write_text(yaml.safe_dump(document))
    return Home.locate(home.settings_file)


def archive_files(home):
    for file in home.settings_file.parent.glob("days/*.csv"):
        file.unlink()


def cases_of(result):
    return pl.read_parquet(result["predictions"]).sort("case_id")


def passes(home, name):
    with open_instance(home) as instance:
        key = dg.AssetCheckKey(dg.AssetKey(["bank", "ledger"]), name)
        return instance.get_latest_asset_check_evaluation_record(key).evaluation.passed


def test_archived_files_give_the_same_cases_and_the_same_scores(home, trained, usual):
    archive_files(home)
    [result] = train(home, {"gbdt.leaves": 3})["evaluation"]["results"]
    columns = ["case_id", "part", "label"]
    assert_frame_equal(cases_of(result).select(columns), cases_of(trained[1]).select(columns))
    deliver(home, [NIGHT])
    done = score_night(home)
    assert done.returncode == 0
    assert f"keeps {sum(len(day(n)) for n in range(NIGHT)):,} payments" in done.stderr
    assert_frame_equal(scores_of(home), scores_of(usual))


def test_a_mistyped_year_is_named_and_changes_no_figure(trained, tmp_path):
    home = bank_home(tmp_path, NIGHT, **SETTINGS)
    stray = (
        day(12)
        .head(1)
        .with_columns(payment_id=pl.lit("x"), time="2042" + pl.col("time").str.slice(4))
    )
    deliver(home, [12], lambda rows: pl.concat([rows.head(3), stray, rows.slice(3)]))
    done = aml(home, "run", "bank", "--json")
    assert done.returncode == 2
    assert "day12.csv, line 5: the time 2042-01-13" in done.stderr
    [result] = json.loads(done.stdout)["results"]
    assert result["test"] == trained[1]["test"]
    assert_frame_equal(cases_of(result), cases_of(trained[1]))


def test_ids_that_start_again_in_each_file_stop_training(tmp_path):
    home = bank_home(tmp_path, 0, **SETTINGS)
    deliver(home, range(NIGHT), lambda rows: rows.with_columns(payment_id=pl.int_range(pl.len())))
    done = aml(home, "run", "bank")
    assert done.returncode == 2
    assert "remove columns.id" in done.stderr
    assert not Archive(home, "bank").models.all()


def test_a_currency_is_held_until_it_has_a_rate(home, usual):
    """Some payments in euros come as twice as many units of a currency that is worth half."""
    chosen = day(NIGHT).filter(currency="EUR").gather_every(3)["payment_id"]
    is_chosen, amount = pl.col("payment_id").is_in(chosen.implode()), pl.col("amount").cast(float)
    in_levs = {
        "currency": pl.when(is_chosen).then(pl.lit("BGN")).otherwise("currency"),
        "amount": pl.when(is_chosen).then(2 * amount).otherwise(amount),
    }
    deliver(home, [NIGHT], lambda rows: rows.with_columns(**in_levs))
    with webhook() as (url, posted), open_instance(home) as instance:
        home = configure(home, {}, webhook=url)
        sensor = build_definitions(home).resolve_sensor_def("failures_to_webhook")
        context = dg.build_sensor_context(instance)
        sensor(context)
        done = score_night(home)
        sensor(context), sensor(context)
        assert done.returncode == 2
        assert f"day{NIGHT}.csv" in done.stderr
        assert "BGN" in done.stderr
        assert not passes(home, "known_currencies")
        assert set(scores_of(home)["case_id"]) == set(day(NIGHT)["payment_id"]) - set(chosen)

        rates = home.settings("bank").features.exchange_rates | {"BGN": 0.5}
        home = configure(home, {"features.exchange_rates": rates})
        assert score_night(home).returncode == 0
        sensor(context)
    text = f"bank holds rows back (known_currencies {len(chosen)}). See `aml held`."
    assert posted == [{"text": text, "event": "held", "dataset": "bank"}]
    assert passes(home, "known_currencies")
    assert_frame_equal(scores_of(home), scores_of(usual))


def test_a_night_without_the_label_column_does_not_become_licit(home):
    """A blank in a column that is there does."""
    deliver(home, [25], lambda rows: rows.with_columns(is_laundering=None, typology=None))
    deliver(home, [26], lambda rows: rows.drop("is_laundering", "typology"))
    [result] = train(home, {"missing_label": "licit"})["evaluation"]["results"]
    labelled = cases_of(result).filter(pl.col("label").is_in([0, 1]))
    assert set(day(25)["payment_id"]) <= set(labelled.filter(label=0)["case_id"])
    assert not set(day(26)["payment_id"]) & set(labelled["case_id"])


def test_a_model_and_a_period_name_the_version_that_they_read(usual):
    archive = Archive(usual, "bank")
    for record, days in (
        (archive.models[1], NIGHT),
        (archive.scores.all()[-1], NIGHT + 1),
        (archive.alerts.all()[-1], NIGHT + 1),
    ):
        name, version = record.summary["ledger"].split("@")
        table = usual.state / "ledgers" / "bank" / name / "payments"
        read = pl.read_delta(str(table), version=int(version))
        assert sorted(read["id"]) == sorted(pl.concat(map(day, range(days)))["payment_id"])


def test_a_champion_keeps_its_own_ledger_when_the_attributes_change(home, usual):
    archive_files(home)
    deliver(home, [NIGHT])
    home = configure(home, {"attributes": []})
    done = score_night(home)
    assert done.returncode == 0, done.stderr
    assert_frame_equal(scores_of(home), scores_of(usual))
    refused = aml(home, "run", "bank")
    assert refused.returncode == 2
    assert "aml admit bank --anew" in refused.stderr


def test_a_user_s_suite_gives_checks_and_a_critical_miss_holds_the_file(home, usual, tmp_path):
    def expectation(kind, severity, **kwargs):
        return {"type": f"expect_{kind}", "severity": severity, "kwargs": kwargs}

    suite = [
        expectation("column_values_to_not_be_null", "critical", column="sender"),
        expectation("column_values_to_not_be_null", "critical", column="branch"),
        expectation("table_row_count_to_be_between", "warning", min_value=1000),
    ]
    (tmp_path / "suite.json").write_text(json.dumps({"expectations": suite}))
    archive_files(home)
    home = configure(home, {"expectations": "suite.json"})
    deliver(home, [NIGHT], lambda rows: rows.with_columns(branch=pl.when(~FIRST_ROW).then(1)))
    done = score_night(home)
    assert done.returncode == 2
    assert f"day{NIGHT}.csv" in done.stderr
    assert scores_of(home).is_empty()
    expected = {
        "expect_column_values_to_not_be_null_sender": True,
        "expect_column_values_to_not_be_null_branch": False,
        "expect_table_row_count_to_be_between": False,
        "meets_expectations": False,
    }
    assert {name: passes(home, name) for name in expected} == expected

    aml(home, "admit", "bank", "--rule", "meets_expectations", check=True)
    assert score_night(home).returncode == 0
    assert passes(home, "meets_expectations")
    assert_frame_equal(scores_of(home), scores_of(usual))


def test_payments_and_labels_from_sqlite_train_as_the_files_do(trained, tmp_path):
    rows, url = pl.concat(map(day, range(NIGHT))), f"sqlite:///{tmp_path}/bank.db"
    store_rows(url, "payments", rows.drop("is_laundering", "typology").cast({"amount": float}))
    store_rows(url, "verdicts", rows.select("payment_id", pl.col("is_laundering").cast(int)))
    payments, verdicts = (
        {"url": url, "query": f"select * from {t}"} for t in ("payments", "verdicts")
    )
    columns = trained[0].settings("bank").source.columns
    home = bank_home(
        tmp_path,
        0,
        **SETTINGS,
        path=None,
        sql=payments,
        columns=columns.model_dump(exclude={"label", "typology"}, exclude_none=True),
        labels={"sql": verdicts, "id": "payment_id", "label": "is_laundering"},
    )
    [result] = train(home)["evaluation"]["results"]
    columns = ["case_id", "part", "label", "score"]
    assert_frame_equal(cases_of(result).select(columns), cases_of(trained[1]).select(columns))


def registered(home):
    mlflow.set_tracking_uri(open_store(home).tracking_uri)
    return mlflow.pyfunc.load_model("models:/bank@champion")


def predict(model, rows):
    return pl.from_pandas(model.predict(rows.to_pandas())).sort("case_id")


def assert_scores_as_the_night(model, rows, usual):
    expected = scores_of(usual).filter(pl.col("case_id").is_in(rows["payment_id"].implode()))
    found = predict(model, rows)
    assert found["reason"].is_null().all()
    assert_frame_equal(found.drop("reason"), expected.drop("model_version"))


@pytest.mark.parametrize("is_admitted", [True, False])
def test_the_registered_model_gives_the_nightly_scores(trained, usual, is_admitted):
    model, rows = registered(usual if is_admitted else trained[0]), day(NIGHT)
    assert_scores_as_the_night(model, rows, usual)
    if is_admitted:
        top = scores_of(usual).sort("score")["case_id"][-1]
        assert_scores_as_the_night(model, rows.filter(payment_id=top), usual)


def test_a_payment_without_the_earlier_ones_of_its_day_gets_no_wrong_score(trained, usual):
    model, nightly = registered(trained[0]), scores_of(usual).sort("score").tail(5)
    for case, score in nightly.select("case_id", "score").rows():
        found = predict(model, day(NIGHT).filter(payment_id=case)).row(0, named=True)
        assert found["score"] == pytest.approx(score) or (found["reason"] and not found["score"])


def test_the_registered_model_gives_no_score_after_missing_days(trained):
    found = predict(registered(trained[0]), day(NIGHT + 2))
    assert len(found) == len(day(NIGHT + 2))
    assert found["score"].is_null().all()
    assert found["reason"].is_not_null().all()


def test_a_model_that_is_taken_elsewhere_scores_only_if_told_of_the_home(
    trained, usual, tmp_path, monkeypatch
):
    mlflow.set_tracking_uri(open_store(trained[0]).tracking_uri)
    folder = mlflow.artifacts.download_artifacts("models:/bank@champion", dst_path=str(tmp_path))
    monkeypatch.chdir(tmp_path)
    model = mlflow.pyfunc.load_model(folder)
    found = predict(model, day(NIGHT))
    assert found["score"].is_null().all()
    assert found["reason"].is_not_null().all()
    monkeypatch.setenv("AML_CONFIG", str(trained[0].settings_file))
    assert_scores_as_the_night(model, day(NIGHT), usual)
