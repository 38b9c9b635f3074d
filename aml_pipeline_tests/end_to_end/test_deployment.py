"""The manual's team deployment, on real PostgreSQL and a real MLflow server."""

import json
from dataclasses import dataclass

import polars as pl
import pytest
import yaml
from mlflow import MlflowClient
from mlflow.artifacts import download_artifacts

from aml_pipeline.settings.home import Home
from aml_pipeline_tests.histories import exported_bank
from aml_pipeline_tests.manual import example
from aml_pipeline_tests.runs import aml, files_holding
from aml_pipeline_tests.servers import free_port
from aml_pipeline_tests.services import Postgres, mlflow_server, postgres

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("blank_charts")]

DATABASE_PASSWORD, MLFLOW_PASSWORD = "tangerine-Ledger-41", "walnut-Tracking-97"
DETECTORS = ["gbdt", "gcpal", "transformer", "ensemble"]


@dataclass
class Team:
    home: Home
    database: Postgres
    answer: dict
    printed: str


@pytest.fixture(scope="module")
def team(tmp_path_factory):
    folder = tmp_path_factory.mktemp("team")
    with (
        postgres(DATABASE_PASSWORD, ["dagster", "mlflow"]) as database,
        mlflow_server(folder / "server", database.url("mlflow"), MLFLOW_PASSWORD) as url,
        pytest.MonkeyPatch.context() as monkeypatch,
    ):
        monkeypatch.setenv("DAGSTER_POSTGRES_URL", database.url("dagster"))
        monkeypatch.setenv("MLFLOW_TRACKING_USERNAME", "admin")
        monkeypatch.setenv("MLFLOW_TRACKING_PASSWORD", MLFLOW_PASSWORD)
        services = yaml.safe_load(example("deploying.md", "dagster_home:")) | {"mlflow_server": url}
        home = exported_bank(folder / "home", 30, services, detectors=DETECTORS)
        home = Home(home.settings_file, folder / "mount" / "state")
        home.services.dagster_home.mkdir()
        (home.services.dagster_home / "dagster.yaml").write_text(
            example("deploying.md", "storage:")
        )
        trained = aml(home, "run", "bank", "--json", timeout=600)
        assert trained.returncode == 0, trained.stderr
        scored = aml(home, "score", "bank", "--out", folder / "scores.csv", timeout=600)
        assert scored.returncode == 0, scored.stderr
        printed = trained.stdout + trained.stderr + scored.stderr
        yield Team(home, database, json.loads(trained.stdout), printed)


def test_runs_and_the_champion_are_kept_by_the_servers(team, tmp_path):
    runs = team.database.query("dagster", "select pipeline_name, status from runs order by id")
    assert runs.split() == [f"bank_{job}|SUCCESS" for job in ("training", "arrivals", "scoring")]
    assert not (team.home.state / "dagster").exists()
    assert not list(team.home.state.rglob("*.db"))
    url = team.home.services.mlflow_server
    client = MlflowClient(url, url)
    assert {result["detector"] for result in team.answer["results"]} == set(DETECTORS)
    for result in team.answer["results"]:
        logged = client.get_run(result["mlflow_run_id"]).data
        assert logged.metrics["test_f1"] == pytest.approx(result["test"]["f1"])
        assert "https://dagster.example.com/runs/" in logged.tags["mlflow.note.content"]
    champion = client.get_model_version_by_alias("bank", "champion")
    stored = client.get_logged_model(champion.source.removeprefix("models:/")).artifact_location
    download_artifacts(stored, dst_path=str(tmp_path), tracking_uri=url)
    recorded = team.home.state / "records" / "bank" / "models" / "000001" / "card.json"
    assert next(tmp_path.rglob("card.json")).read_bytes() == recorded.read_bytes()
    assert pl.read_csv(team.home.state.parents[1] / "scores.csv")["flagged"].any()


@pytest.mark.parametrize("fault", ["database password", "database port", "MLflow password"])
def test_a_failed_login_is_named_without_its_secret(team, monkeypatch, fault):
    url = team.database.url("dagster")
    variable, value, named = {
        "database password": ("DAGSTER_POSTGRES_URL", url.replace("-41", "-41x"), "storage"),
        "database port": (
            "DAGSTER_POSTGRES_URL",
            url.replace(f":{team.database.port}/", f":{free_port()}/"),
            "storage",
        ),
        "MLflow password": ("MLFLOW_TRACKING_PASSWORD", f"{MLFLOW_PASSWORD}x", "MLflow failed"),
    }[fault]
    monkeypatch.setenv(variable, value)
    done = aml(team.home, "run", "bank", "--select", "gbdt", timeout=300)
    team.printed += done.stdout + done.stderr
    assert (done.returncode, named in done.stderr) == (1, True), done.stderr
    assert "Traceback" not in done.stderr


@pytest.mark.parametrize("secret", [DATABASE_PASSWORD, MLFLOW_PASSWORD])
def test_no_secret_is_kept_or_printed(team, secret):
    assert secret not in team.printed
    assert not files_holding(team.home.state.parents[1], secret)
    for database in ("dagster", "mlflow"):
        dump = team.database.dump(database)
        assert "gbdt" in dump
        assert secret not in dump


def test_the_ui_command_only_names_a_teams_servers(team):
    done = aml(team.home, "ui", timeout=120)
    servers = [
        "Dagster: https://dagster.example.com",
        f"MLflow: {team.home.services.mlflow_server}",
    ]
    assert (done.returncode, done.stdout.splitlines()) == (0, servers)
