"""Files arrive night after night. Each test starts from a copy of one trained and scored home."""

import shutil

import dagster as dg
import polars as pl
import pytest

from aml_pipeline import load
from aml_pipeline.admission.start import start_run
from aml_pipeline.commands.scoring import export_alerts, score
from aml_pipeline.errors import OutageError, UserError
from aml_pipeline.governance.decisions import promote
from aml_pipeline.governance.prune import prune
from aml_pipeline.model.archive import Archive
from aml_pipeline.orchestration.build import build_definitions
from aml_pipeline.orchestration.launch import open_instance, run_job
from aml_pipeline.scoring.alerts import read_alerts, standing_alerts
from aml_pipeline.scoring.issued import read_scores
from aml_pipeline.settings.home import Home
from aml_pipeline_tests.banks import bank_home, date_of, day, deliver
from aml_pipeline_tests.runs import aml, rebuilt, score_new, train
from aml_pipeline_tests.servers import free_port, webhook

pytestmark = pytest.mark.usefixtures("blank_charts")

TRAINED_DAYS = 30


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("nightly")
    home = bank_home(folder / "home", TRAINED_DAYS, split={"test_from": date_of(24)})
    train(home)
    score_new(home)
    shutil.copytree(folder / "home", folder / "pristine")
    return home


@pytest.fixture
def home(original):
    folder = original.settings_file.parent
    yield original
    # File by file, since MLflow keeps its database open.
    for path in ("days", ".aml/records", ".aml/ledgers", ".aml/outputs", ".aml/runs"):
        shutil.rmtree(folder / path)
        shutil.copytree(folder.parent / "pristine" / path, folder / path)


def late_payment(rows):
    strangers = {"payment_id": "late", "sender": "a", "receiver": "b", "amount": "1.00"}
    return rows.head(1).with_columns(**{name: pl.lit(text) for name, text in strangers.items()})


def alerts_of(home):
    return read_alerts(Archive(home, "bank").alerts.all())


def record_files(home):
    files = (home.state / "records").glob("bank/*/*/**/*")
    return {path: path.read_bytes() for path in files if path.is_file()}


def check(home, asset, name):
    with open_instance(home) as instance:
        key = dg.AssetCheckKey(dg.AssetKey(["bank", asset]), name)
        evaluation = instance.get_latest_asset_check_evaluation_record(key).evaluation
    return evaluation.passed, evaluation.metadata["message"].text


def test_only_new_days_are_read_and_scored_and_labels_are_not_needed(home):
    periods = [record.summary["period_name"] for record in Archive(home, "bank").scores.all()]
    assert periods == [date_of(number) for number in range(24, TRAINED_DAYS)]
    deliver(
        home,
        [30],
        lambda rows: rows.drop("is_laundering", "typology").with_columns(
            channel=pl.lit("never seen"), sender="new " + pl.col("sender")
        ),
    )
    made = score_new(home)
    assert (made["ledger"]["newly_read"], made["arrivals"]["pending"]) == (1, [date_of(30)])
    issued = read_scores(Archive(home, "bank").scores.all()[-1]).sort("rank")
    assert set(issued["case_id"]) == set(day(30)["payment_id"])
    assert issued["score"].is_sorted(descending=True)
    assert "scores" not in score_new(home)


def test_alerts_keep_to_the_budget_and_to_internal_accounts(home):
    archive, alerts = Archive(home, "bank"), pl.DataFrame(alerts_of(home))
    assert len(alerts) == alerts["alert_id"].n_unique() > 5
    assert "CASH" not in alerts["account"]
    for record in archive.scores.all():
        scores, own = read_scores(record), alerts.filter(period=record.summary["period_name"])
        top = scores.sort("score", descending=True, maintain_order=True).head(8).filter("flagged")
        assert sorted(own["case_ids"].explode().drop_nulls()) == sorted(top["case_id"])
        assert own["score"].is_sorted(descending=True)
    for alert in alerts.iter_rows(named=True):
        shown = pl.DataFrame(alert["payments"])
        assert set(shown.filter("flagged")["id"]) == set(alert["case_ids"])
        assert (
            (shown["sender"] == alert["account"]) | (shown["receiver"] == alert["account"])
        ).all()
        assert shown["time"].str.head(10).max() == alert["period"]
        assert alert["reasons"]


def test_a_backfill_under_a_new_champion_raises_nothing_twice(home):
    before, issued = record_files(home), alerts_of(home)
    train(home, {"gbdt.leaves": 3})
    promote(start_run(home, "bank"), "to try it", force=True)
    assert "scores" not in score_new(home)
    ends = {"start": date_of(23), "end": date_of(26)}
    tags = {f"dagster/asset_partition_range_{end}": key for end, key in ends.items()}
    assert run_job(home, "bank", "scoring", {}, tags=tags)["scores"]["periods_scored"] == 4
    assert alerts_of(home) == issued
    assert before.items() <= record_files(home).items()

    (Archive(home, "bank").models[1].folder / "detector" / "trees.txt").write_text("damaged")
    deliver(home, [29, 30], lambda rows: rows.with_columns(amount=1))
    with pytest.raises(UserError, match="wait for their corrections"):
        score_new(home)
    assert Archive(home, "bank").alerts.all()[-1].summary["period_name"] == date_of(30)


def test_a_correction_supersedes_and_rewrites_nothing(home):
    before = record_files(home)
    alert = next(a for a in alerts_of(home) if a["period"] == date_of(27))
    moved = pl.col("payment_id").is_in(alert["case_ids"])
    earlier = pl.lit(f"{date_of(2)} 10:00:00")
    deliver(home, [27], lambda rows: rows.filter(moved).with_columns(time=earlier), "later_fix")
    assert score_new(home)["arrivals"]["pending"] == [date_of(n) for n in range(27, TRAINED_DAYS)]
    now = standing_alerts(Archive(home, "bank").alerts.all())[alert["alert_id"]]
    assert now["revision"] == 2
    assert now["status"] == "withdrawn" or not set(now["case_ids"]) & set(alert["case_ids"])
    assert alert in alerts_of(home)
    exported = load("bank", "alerts", home.settings_file).filter(period=date_of(27)).collect()
    live = exported.filter(pl.col("status") != "withdrawn").sort(
        "score", descending=True, maintain_order=True
    )
    assert live["rank"].to_list() == list(range(1, len(live) + 1))
    assert before.items() <= record_files(home).items()


def test_a_corrected_period_keeps_its_budget_and_threshold(home):
    deliver(home, [27], late_payment, "later")
    made = score_new(home, {"alerts.budget": 1, "alerts.threshold": 1})
    assert date_of(27) in made["arrivals"]["pending"]
    assert (made["alerts"]["raised"], made["alerts"]["withdrawn"]) == (0, 0)


def test_another_time_zone_issues_nothing_again(home):
    zone, issued = {"time_zone": "Asia/Tokyo"}, alerts_of(home)
    with pytest.raises(UserError, match="trained with UTC"):
        score_new(home, zone)
    train(home, zone)
    promote(start_run(home, "bank"), "the zone was wrong", force=True)
    assert score_new(home, zone)["arrivals"]["pending"] == []
    assert alerts_of(home) == issued


def test_an_overlapping_export_or_cleared_history_changes_nothing(home):
    deliver(home, [28], name="export")
    for number in range(20):
        (home.settings_file.parent / "days" / f"day{number}.csv").unlink()
    deliver(home, [2], lambda rows: rows.head(1), "late")
    assert score_new(home)["arrivals"]["pending"] == []
    deliver(home, [29], lambda rows: rows.head(5).with_columns(pl.col("payment_id") + "b"), "late")
    assert score_new(home)["arrivals"]["pending"] == [date_of(29)]


def test_a_ledger_that_has_lost_the_look_back_fails_its_check(home):
    deliver(home, [30])
    score_new(home)
    assert check(home, "scores", "full_look_back")[0]
    shutil.rmtree(home.state / "ledgers")
    shutil.rmtree(home.settings_file.parent / "days")
    deliver(home, [31])
    assert score_new(home)["arrivals"]["pending"] == [date_of(31)]
    assert f"the ledger begins on {date_of(31)}" in check(home, "scores", "full_look_back")[1]


def test_a_day_that_a_correction_empties_loses_its_alerts(home):
    tomorrow = date_of(30) + pl.col("time").str.slice(10)
    deliver(home, [29], lambda rows: rows.with_columns(time=tomorrow))
    score_new(home)
    standing = standing_alerts(Archive(home, "bank").alerts.all()).values()
    assert {a["status"] for a in standing if a["period"] == date_of(29)} == {"withdrawn"}
    assert {a["status"] for a in standing if a["period"] == date_of(30)} == {"raised"}


def test_a_mistyped_year_and_an_ignored_correction_are_named(home, tmp_path):
    first_row = pl.int_range(pl.len()) == 0
    for number, time in [(30, "2035-01-01 10:00:00"), (31, "2024-03-25 10:00:00")]:
        stray = pl.when(first_row).then(pl.lit(time)).otherwise("time").alias("time")
        deliver(home, [number], lambda rows, stray=stray: rows.with_columns(stray))
    deliver(home, [27], lambda rows: rows.with_columns(amount=1), "corrected")
    done = aml(home, "score", "bank", "--out", tmp_path / "night.csv")
    assert (done.returncode, "The sound rows" in done.stderr) == (2, True), done.stderr
    assert "day30.csv, line 2: the time 2035-01-01" in done.stderr
    assert set(day(30)["payment_id"][1:]) <= set(pl.read_csv(tmp_path / "night.csv")["case_id"])
    assert not check(home, "ledger", "plausible_dates")[0]
    assert "1 rows are dated 2024-03-25" in check(home, "arrivals", "no_stray_dates")[1]
    assert "corrected27.csv is newer" in check(home, "arrivals", "corrections_apply")[1]


def test_bad_rows_are_tolerated_over_all_files_as_in_training(home, tmp_path):
    broken = pl.when(pl.int_range(pl.len()) > 2).then("amount")
    deliver(home, [30], lambda rows: rows.with_columns(amount=broken))
    with pytest.raises(UserError, match=r"day30\.csv, line 2"):
        score(home.settings_file, "bank", [], tmp_path / "night.csv", [])
    assert len(pl.read_csv(tmp_path / "night.csv")) == len(day(30)) - 3
    with pytest.raises(UserError, match=r"(?s)failed validation.*day30\.csv, line 2"):
        train(home)
    score(home.settings_file, "bank", [], tmp_path / "night.csv", ["max_bad_rows=0.001"])
    with pytest.raises(UserError, match="Set it back"):
        score_new(home, {"max_bad_rows": 0.001, "period": "7d"})


def test_missing_days_thin_files_and_drift_fail_their_checks(home):
    deliver(home, [30])
    score_new(home)
    quiet = [("scores", "no_missing_periods"), ("scores", "usual_volume"), ("drift", "score_drift")]
    assert all(check(home, *name)[0] for name in quiet)
    deliver(home, [32], lambda rows: rows.gather_every(2))
    deliver(home, [33], lambda rows: rows.with_columns(amount=pl.col("amount").cast(float) * 60))
    assert score_new(home)["drift"]["drifted"]
    assert f"{date_of(31)} has no rows" in check(home, "scores", "no_missing_periods")[1]
    assert f"{date_of(32)} has" in check(home, "scores", "usual_volume")[1]
    assert f"{date_of(33)}: amount has PSI" in check(home, "drift", "feature_drift")[1]
    assert not check(home, "drift", "score_drift")[0]


def test_a_missing_column_is_refused(home, tmp_path):
    day(30).drop("channel").write_csv(tmp_path / "new.csv")
    with pytest.raises(UserError, match="channel"):
        score(home.settings_file, "bank", [tmp_path / "new.csv"], tmp_path / "out.csv", [])
    assert not (tmp_path / "out.csv").exists()


def test_explain_says_why_and_why_not(home):
    alert = alerts_of(home)[0]
    said = aml(home, "explain", "bank", alert["account"], "--as-of", alert["period"]).stdout
    assert f"{alert['account']} was alerted in {alert['period']}" in said
    assert alert["reasons"][0]["text"] in said
    lowest = read_scores(Archive(home, "bank").scores.all()[1]).sort("score")["case_id"][0]
    said = aml(home, "explain", "bank", lowest, "--as-of", date_of(25)).stdout
    assert all(words in said for words in ("was not alerted", "below the threshold", "version 1"))
    assert aml(home, "explain", "bank", lowest, "--as-of", date_of(24)).returncode == 2


def test_users_text_stays_text(home, tmp_path):
    hostile = '=HYPERLINK("x")<script>alert(1)</script>'
    renamed = {side: hostile + pl.col(side) for side in ("sender", "receiver")}
    deliver(home, [30], lambda rows: rows.with_columns(**renamed))
    score_new(home)
    for name in ("alerts.csv", "alerts.html", "alerts.parquet"):
        export_alerts(home.settings_file, "bank", tmp_path / name, date_of(30), False, False)
    exact = pl.read_parquet(tmp_path / "alerts.parquet")["account"]
    assert exact.str.starts_with(hostile).all()
    assert pl.read_csv(tmp_path / "alerts.csv")["account"].equals("'" + exact)
    page = (tmp_path / "alerts.html").read_text()
    assert "&lt;script&gt;" in page
    assert "<script" not in page


def test_verdicts_come_back_and_mature_scores_are_measured(home, tmp_path):
    sheet = tmp_path / "verdicts.csv"
    export_alerts(home.settings_file, "bank", sheet, None, False, True)
    verdicts = pl.read_csv(sheet).with_columns(label=pl.lit("yes"), known_at=pl.lit(date_of(29)))
    verdicts.write_csv(sheet)
    deliver(home, range(30, 40))
    labels = {"labels": {"path": str(sheet), "id": "id", "label": "label", "known_at": "known_at"}}
    made = train(home, labels | {"split.test_from": date_of(35)})
    learnt = pl.read_parquet(made["evaluation"]["results"][0]["predictions"])
    learnt = learnt.join(verdicts, left_on="case_id", right_on="id")
    truth = pl.concat(day(n) for n in range(24, 30)).join(
        verdicts, left_on="payment_id", right_on="id"
    )
    assert "0" in truth["is_laundering"]  # so some verdicts overrule the column
    assert (len(learnt), set(learnt["label"])) == (len(verdicts), {1})
    assert "test" not in learnt["part"]
    assert made["performance"]["mature_periods"] == 6
    assert made["performance"]["recent_average_precision"] > 0.5


def test_prune_frees_only_what_nothing_refers_to(home):
    train(home)
    for leaves in (3, 4):
        train(home, {"gbdt.leaves": leaves})
    before, models = record_files(home), home.state / "outputs" / "bank" / "gbdt"
    assert prune(home, dry_run=True) == prune(home, dry_run=False) != (0, 0)
    assert len([path for path in models.iterdir() if path.is_dir()]) == 2
    assert record_files(home) == before
    assert not rebuilt(train(home, {"gbdt.leaves": 4})) | rebuilt(train(home)) - {"report"}
    assert score_new(home)["ledger"]["newly_read"] == 0


def test_issued_scores_that_miss_the_laundering_fail_their_check(home):
    labels = pl.col("is_laundering").shuffle(seed=0)
    deliver(home, range(24, TRAINED_DAYS), lambda rows: rows.with_columns(labels))
    train(home)
    passed, message = check(home, "performance", "performance_holds")
    assert not passed
    assert "in the test" in message


def test_stale_scores_reach_the_webhook_once_and_its_address_stays_secret(home, monkeypatch):
    file = home.settings_file.with_name("watched.yaml")
    watching = "webhook: ${HOOK}\nscoring: {on_arrival: true, fresh_within: 1s}\n"
    file.write_text(watching + home.settings_file.read_text())
    sensor = build_definitions(Home(file, home.state)).resolve_sensor_def("failures_to_webhook")
    with open_instance(home) as instance, webhook() as (url, posted):
        context = dg.build_sensor_context(instance)
        monkeypatch.setenv("HOOK", f"http://127.0.0.1:{free_port()}/secret")
        with pytest.raises(OutageError, match="tried again") as failure:
            sensor(context)
        assert "secret" not in str(failure.value)
        monkeypatch.setenv("HOOK", url)
        sensor(context), sensor(context)
    assert [(message["event"], message["dataset"]) for message in posted] == [("stale", "bank")]
