"""A team's own assets and notebooks get the tables that the commands export."""

import shutil

import dagster as dg
import polars as pl
import pytest
import yaml
from polars.testing import assert_frame_equal

from aml_pipeline import load
from aml_pipeline.errors import UserError
from aml_pipeline.orchestration.build import build_definitions
from aml_pipeline.orchestration.launch import open_instance
from aml_pipeline_tests.banks import bank_home, date_of, day, deliver
from aml_pipeline_tests.histories import exported_bank
from aml_pipeline_tests.released import released_home
from aml_pipeline_tests.runs import aml, train

pytestmark = pytest.mark.usefixtures("blank_charts")

DAYS = 30


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = exported_bank(tmp_path_factory.mktemp("home"), DAYS)
    train(home)
    return home


@pytest.fixture(scope="module")
def exported(home, tmp_path_factory):
    folder = tmp_path_factory.mktemp("exports")
    aml(home, "score", "bank", "--out", folder / "scores.parquet", check=True)
    aml(home, "alerts", "bank", "--out", folder / "alerts.parquet", check=True)
    return {path.stem: pl.read_parquet(path) for path in folder.glob("*.parquet")}


def table(home, name):
    return load("bank", name, home.settings_file).collect()


def test_scores_and_alerts_are_those_that_were_exported(home, exported):
    assert len(exported["alerts"]) > 5
    for name, rows in exported.items():
        assert_frame_equal(table(home, name).select(rows.columns), rows, check_row_order=False)
    alerted = table(home, "scores").filter("alerted")["case_id"]
    assert sorted(alerted) == sorted(exported["alerts"]["case_ids"].explode())


def test_payments_and_labels_are_those_of_the_files(home):
    written = pl.concat(map(day, range(DAYS)))
    expected = written.select(
        id="payment_id",
        time=pl.col("time").str.to_datetime(time_unit="us", time_zone="UTC"),
        sender="sender",
        amount=pl.col("amount").cast(float),
    )
    loaded = table(home, "payments").select(expected.columns)
    assert_frame_equal(loaded, expected, check_row_order=False)
    illicit = written.filter(is_laundering="1")["payment_id"]
    assert sorted(table(home, "labels").filter(label=1)["id"]) == sorted(illicit)


def test_an_untrained_dataset_has_no_scores_and_names_the_payments_that_are_held(tmp_path, caplog):
    home = bank_home(tmp_path, 1)
    assert table(home, "scores").is_empty()
    assert len(table(home, "payments")) == len(day(0))
    deliver(home, [1], lambda rows: rows.with_columns(amount=pl.lit("much")))
    assert len(table(home, "payments")) == len(day(0))
    assert "day1.csv, line 2" in caplog.text


@pytest.mark.parametrize(
    ("dataset", "name", "message"),
    [("bnak", "scores", "Did you mean bank"), ("bank", "score", "payments, labels, scores")],
)
def test_a_wrong_name_is_named(home, dataset, name, message):
    with pytest.raises(UserError, match=message):
        load(dataset, name, home.settings_file)


def test_a_downstream_asset_gets_its_own_period_or_all(home, exported):
    got, last = {}, date_of(DAYS - 1)

    @dg.asset(
        ins={"scores": dg.AssetIn(["bank", "scores"])},
        partitions_def=dg.DynamicPartitionsDefinition(name="bank_periods"),
    )
    def daily(scores: pl.DataFrame) -> None:
        got["daily"] = scores

    @dg.asset(ins={"alerts": dg.AssetIn(["bank", "alerts"])})
    def overall(alerts) -> None:
        got["overall"] = alerts.collect()

    jobs = [dg.define_asset_job(f"{own.key.path[0]}_job", [own]) for own in (daily, overall)]
    own = dg.Definitions([daily, overall], jobs=jobs)
    merged = dg.Definitions.merge(own, build_definitions(home))
    with open_instance(home) as instance:
        merged.resolve_job_def("daily_job").execute_in_process(None, instance, partition_key=last)
        merged.resolve_job_def("overall_job").execute_in_process(None, instance)
    assert sorted(got["daily"]["case_id"]) == sorted(day(DAYS - 1)["payment_id"])
    assert_frame_equal(got["overall"], exported["alerts"], check_row_order=False)


def test_an_upstream_asset_is_in_the_lineage_and_starts_scoring(tmp_path):
    home = released_home(tmp_path)
    document = yaml.safe_load(home.settings_file.read_text())
    document["datasets"]["bank"] |= {"upstream": ["warehouse/bookings"], "scoring.settle": "0s"}
    home.settings_file.write_text(yaml.safe_dump(document))

    @dg.asset(key=["warehouse", "bookings"])
    def bookings() -> None:
        shutil.copy(tmp_path / "next_day.csv", tmp_path / "days")

    merged = dg.Definitions.merge(dg.Definitions([bookings]), build_definitions(home))
    children = merged.resolve_asset_graph().get(bookings.key).child_keys
    assert {key.to_user_string() for key in children} == {"bank/ledger"}
    sensor = merged.resolve_sensor_def("bank_score_on_arrival")
    assert sensor.default_status == dg.DefaultSensorStatus.RUNNING
    with open_instance(home) as instance:
        context = dg.build_sensor_context(instance)

        def four_ticks():
            requests = (sensor(context) for _ in range(4))
            return [run(request) for request in requests if isinstance(request, dg.RunRequest)]

        def run(request):
            job = merged.resolve_job_def(request.job_name)
            job.execute_in_process(instance=instance, tags=request.tags)
            return request.job_name

        assert four_ticks() == []
        dg.materialize([bookings], instance=instance)
        assert four_ticks() == ["bank_arrivals", "bank_scoring"]
        (tmp_path / "days" / "next_day.csv").touch()
        assert four_ticks() == []
    arrived = pl.read_csv(tmp_path / "next_day.csv")["payment_id"]
    assert set(arrived) <= set(table(home, "scores")["case_id"])


def test_a_team_s_assets_write_the_files_and_take_the_ledger(tmp_path):
    home, got = released_home(tmp_path), {}
    document = yaml.safe_load(home.settings_file.read_text())
    document["datasets"]["bank"] |= {"upstream": ["warehouse/bookings"]}
    home.settings_file.write_text(yaml.safe_dump(document))
    history, night = (pl.read_csv(tmp_path / name) for name in ("days/history.csv", "next_day.csv"))
    # These two lie on either side of a partition's edge.
    first, second = history["time"].str.head(10).unique().sort().tail(2)
    edge = history.tail(2).with_columns(
        payment_id=pl.Series(["before", "after"]),
        time=pl.Series([f"{first}T23:59:59", f"{second}T00:00:00"]),
    )
    written = pl.concat([history, night, edge])

    @dg.asset(key=["warehouse", "bookings"])
    def bookings() -> None:
        pl.concat([night, edge]).write_csv(tmp_path / "days" / "night.csv")

    def reader(name, partitions=None):
        ins = {"ledger": dg.AssetIn(["bank", "ledger"])}

        @dg.asset(name=name, ins=ins, partitions_def=partitions)
        def read(ledger: pl.DataFrame) -> None:
            got[name] = sorted(ledger.select("id", "amount").rows())

        return read

    readers = [
        reader("whole"),
        reader("by_period", dg.DynamicPartitionsDefinition(name="bank_periods")),
        reader("by_day", dg.DailyPartitionsDefinition("2024-01-01", end_date="2024-03-01")),
    ]
    jobs = [
        dg.define_asset_job("chain", dg.AssetSelection.assets("whole").upstream()),
        *(dg.define_asset_job(f"{name}_job", [name]) for name in ("by_period", "by_day")),
    ]
    own = dg.Definitions([bookings, *readers], jobs=jobs)
    merged = dg.Definitions.merge(own, build_definitions(home))

    def payments_of(date=""):
        rows = written.filter(pl.col("time").str.starts_with(date))
        return sorted(rows.select("payment_id", "amount").rows())

    with open_instance(home) as instance:
        result = merged.resolve_job_def("chain").execute_in_process(None, instance)
        made = [event.asset_key.path[-1] for event in result.get_asset_materialization_events()]
        assert made == ["bookings", "ledger", "whole"]
        assert got["whole"] == payments_of()
        instance.add_dynamic_partitions("bank_periods", [first, second])
        for name in ("by_period", "by_day"):
            for date in (first, second):
                job = merged.resolve_job_def(f"{name}_job")
                job.execute_in_process(None, instance, partition_key=date)
                assert got[name] == payments_of(date)
