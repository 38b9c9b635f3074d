"""A challenger scores beside the champion, in a bank where every payment has a label."""

import re
import shutil

import dagster as dg
import polars as pl
import pytest

import aml_pipeline
from aml_pipeline.model.archive import Archive
from aml_pipeline.orchestration.build import build_definitions
from aml_pipeline.orchestration.launch import open_instance, run_job
from aml_pipeline.scoring.shadow_records import SHADOW, disputed_cases, standing_shadows
from aml_pipeline.settings.home import Home
from aml_pipeline_tests.banks import date_of, day, deliver
from aml_pipeline_tests.histories import exported_bank
from aml_pipeline_tests.runs import aml, train

pytestmark = pytest.mark.usefixtures("blank_charts")

STUMP = {"gbdt": {"trees": 1, "fixed_trees": 1, "leaves": 3}}
PAST = 20


def run(home, overrides=None):
    return train(home, overrides, select=["champion"])["champion"]["decision"]


def score(home, *options):
    return aml(home, "score", "bank", "--out", home.settings_file.parent / "night.csv", *options)


@pytest.fixture(scope="module")
def trained(tmp_path_factory, blank_charts):
    settings = {
        "shadow": {"enabled": True},
        "scoring": {"settle": "0s", "start": date_of(PAST)},
        "alerts": {"budget": 12, "threshold": "none"},
    }
    home = exported_bank(tmp_path_factory.mktemp("shadow"), PAST, **settings)
    run(home, STUMP)
    run(home)
    return home


@pytest.fixture
def home(trained, tmp_path):
    """A copy of its own for each test."""
    folder = shutil.copytree(trained.settings_file.parent, tmp_path / "home")
    return Home(folder / trained.settings_file.name, folder / trained.state.name)


def test_the_challenger_scores_each_night_and_issues_nothing(home):
    archive = Archive(home, "bank")
    deliver(home, [20, 21])
    said = score(home).stderr
    shadows = standing_shadows(archive)
    assert [r.summary["period_name"] for r in shadows.values()] == [date_of(20), date_of(21)]

    shadow = pl.concat(pl.read_parquet(record.path(SHADOW)) for record in shadows.values())
    issued = aml_pipeline.load("bank", "scores", home.settings_file).collect()
    old, new = (
        set(issued.filter("alerted")["case_id"]),
        set(shadow.filter("would_alert")["case_id"]),
    )
    assert f"keep {len(old & new)} of the champion's alerted cases, drop {len(old - new)} " in said
    assert set(disputed_cases(archive)["case_id"]) == old ^ new != set()
    assert {record.summary["version"] for record in archive.scores.all()} == {1}
    assert {record.summary["version"] for record in archive.alerts.all()} == {1}

    # Only a period that is corrected is scored again.
    assert "no new period" in score(home).stderr
    deliver(home, [21], lambda rows: rows.with_columns(amount=pl.lit("5")))
    score(home)
    assert [record.summary["number"] for record in standing_shadows(archive).values()] == [1, 3]


def test_a_broken_challenger_holds_up_no_night_and_catches_up(home):
    archive = Archive(home, "bank")
    card = archive.models[2].path("card.json")
    sound = card.read_bytes()
    card.write_bytes(sound[:-9])
    deliver(home, [20])
    done = score(home)
    assert done.returncode == 0
    assert "the challenger failed" in done.stderr
    assert len(pl.read_csv(home.settings_file.parent / "night.csv")) > 100
    assert not archive.shadows.all()

    card.write_bytes(sound)
    deliver(home, [21])
    score(home)
    assert len(standing_shadows(archive)) == 2


def test_the_sensor_starts_the_shadow_after_the_night(home):
    definitions = build_definitions(home)
    dg.Definitions.validate_loadable(definitions)
    sensor, jobs = definitions.resolve_sensor_def("bank_score_on_arrival"), []
    deliver(home, [20])
    with open_instance(home) as instance:
        context = dg.build_sensor_context(instance)
        assert "settle" in sensor(context).skip_message
        while isinstance(request := sensor(context), dg.RunRequest):
            jobs.append(request.job_name.removeprefix("bank_"))
            run_job(home, "bank", jobs[-1], {}, tags=request.tags)
    assert jobs == ["arrivals", "scoring", "shadow"]
    assert len(standing_shadows(Archive(home, "bank"))) == 1


def test_a_refitted_challenger_learns_every_label_and_is_judged_on_later_ones(home):
    archive = Archive(home, "bank")
    assert archive.models[2].summary["labels"] == sum(len(day(n)) for n in range(PAST))
    assert archive.standing().challenge["figures"] == {"illicit": 0}

    needs = []
    for days in (range(20, 26), range(26, 28)):
        deliver(home, days)
        assert "keeps its place" in run(home)
        challenge = archive.standing().challenge
        later = pl.concat(map(day, range(PAST, days.stop)))
        assert challenge["figures"]["illicit"] == len(later.filter(is_laundering="1"))
        needs.append(re.search(r"and ([\d.]+)%;", challenge["reason"])[1])
    assert needs == ["97.5", "99.17"]
    assert (challenge["version"], challenge["passed"], len(archive.models.all())) == (2, True, 2)

    assert aml(home, "promote", "bank").returncode == 0
    assert archive.standing().champion == 2


def test_a_challenger_that_waits_too_long_gives_up_its_place(home):
    deliver(home, [20])
    assert "gives up its place" in run(home, {"shadow": {"max_wait": "12h", "refit": False}})
    archive = Archive(home, "bank")
    assert (archive.standing().challenger, archive.models[3].summary["refitted"]) == (3, False)
