"""Evaluation, `aml score`, the loaded model and the served model give the same scores."""

import json
from dataclasses import dataclass
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import mlflow
import numpy as np
import polars as pl
import pytest

from aml_pipeline.admission.start import start_run
from aml_pipeline.commands.scoring import score
from aml_pipeline.governance.candidate import Candidate
from aml_pipeline.governance.champion import Champion
from aml_pipeline.model.archive import Archive
from aml_pipeline.settings.home import Home
from aml_pipeline.tracking.tracker import open_store
from aml_pipeline.training.evaluation import Evaluation
from aml_pipeline_tests.banks import DAYS, day
from aml_pipeline_tests.forks import forked
from aml_pipeline_tests.graphs import graph_home, graph_tables
from aml_pipeline_tests.histories import exported_bank
from aml_pipeline_tests.runs import environment, train
from aml_pipeline_tests.servers import answers, free_port, wait_for

pytestmark = pytest.mark.usefixtures("blank_charts")

NO_FLOOR = {"promotion_rule": {"min_roc_auc": 0, "min_average_precision": 0}}
EVERY_DETECTOR = {"detectors": ["gbdt", "random_forest", "gcpal", "transformer", "ensemble"]}
# With so few labels the ensemble weighs its members equally, and so keeps every one of them.
ENSEMBLE = EVERY_DETECTOR | {"label_ratios": [0.1]}
KINDS = {
    "gbdt": {},
    "random_forest": {"detectors": ["random_forest"], "hindsight": "1d"},
    "gcpal": {"detectors": ["gcpal"], "pretraining.encoder": "gcn"},
    "transformer": {"detectors": ["transformer"]},
    "stacked_gbdt": {"detectors": ["stacked_gbdt"]},
    "ensemble": ENSEMBLE,
    "ensemble of accounts": ENSEMBLE | {"unit": "account", "review_period": "5d"},
    "ensemble of nodes": ENSEMBLE,
}


@dataclass
class Trained:
    home: Home
    name: str
    evaluated: pl.DataFrame
    raw: pl.DataFrame  # recent rows with their look-back
    late_files: list
    late_cases: pl.Series

    def assert_agrees(self, scores, cases=None):
        both = scores.join(self.evaluated, "case_id")
        both = both if cases is None else both.filter(pl.col("case_id").is_in(cases.implode()))
        assert len(both) == len(scores if cases is None else cases) > 20
        assert both["score"].n_unique() > 3
        np.testing.assert_allclose(both["score"], both["score_right"], rtol=0, atol=2e-6)
        assert both["flagged"].equals(both["flagged_right"], check_names=False)


def crown(home, detector, monkeypatch):
    """Trains, and makes `detector` champion whether or not it did best on validation."""
    name = next(iter(home.datasets))
    results = train(home, {"promotion_rule.min_roc_auc": 1})["evaluation"]["results"]
    index = max(i for i, result in enumerate(results) if result["detector"] == detector)
    monkeypatch.setattr(Evaluation, "selected", lambda step: (step.cells[index], results[index]))
    run = start_run(home, name)
    Champion(run).materialise()
    assert Archive(home, name).card(Archive(home, name).champion()).name.startswith(detector)
    assert Candidate(run).output().summary["threshold"] == results[index]["threshold"]
    return pl.read_parquet(results[index]["predictions"])


@pytest.fixture(scope="module", params=KINDS)
def trained(request, tmp_path_factory):
    folder, settings = tmp_path_factory.mktemp("home"), KINDS[request.param] | NO_FLOOR
    detector = request.param.split()[0]
    with pytest.MonkeyPatch.context() as monkeypatch:
        if request.param.endswith("nodes"):
            nodes, edges = graph_tables()
            home = graph_home(folder, nodes, edges, **settings)
            payers = edges.group_by(node="dst").agg(payers="src")
            raw = nodes.drop("label").join(payers, "node", "left")
            files = [folder / "nodes.csv", folder / "edges.csv"]
            return Trained(
                home, "net", crown(home, detector, monkeypatch), raw, files, nodes["node"]
            )
        home = exported_bank(folder, DAYS, **settings)
        evaluated = crown(home, detector, monkeypatch)
    raw = pl.concat(day(number) for number in range(DAYS - 27, DAYS)).drop(
        "is_laundering", "typology"
    )
    day(DAYS - 5).drop("is_laundering", "typology").reverse().write_parquet(folder / "late.parquet")
    late = day(DAYS - 5)["payment_id"]
    if "accounts" in request.param:
        period = evaluated["case_id"].str.tail(10)
        late = evaluated["case_id"].filter(period == period.unique().sort()[-2])
    return Trained(home, "bank", evaluated, raw, [folder / "late.parquet"], late)


def test_new_periods_and_given_files(trained, tmp_path):
    score(trained.home.settings_file, trained.name, [], tmp_path / "new.parquet", [])
    score(trained.home.settings_file, trained.name, trained.late_files, tmp_path / "f.csv", [])
    trained.assert_agrees(pl.read_parquet(tmp_path / "new.parquet"))
    trained.assert_agrees(pl.read_csv(tmp_path / "f.csv"))


def test_the_loaded_model(trained):
    uri = open_store(trained.home).tracking_uri
    mlflow.set_tracking_uri(uri)
    model = mlflow.pyfunc.load_model(f"models:/{trained.name}@champion")
    trained.assert_agrees(
        pl.from_pandas(model.predict(trained.raw.to_pandas())), trained.late_cases
    )


def post(port, rows):
    body = json.dumps({"dataframe_records": rows.to_dicts()}).encode()
    request = Request(
        f"http://127.0.0.1:{port}/invocations", body, {"Content-Type": "application/json"}
    )
    with urlopen(request, timeout=120) as response:
        return pl.DataFrame(json.load(response)["predictions"], infer_schema_length=None)


@pytest.mark.slow
def test_the_served_model(trained):
    port, uri = free_port(), open_store(trained.home).tracking_uri
    command = ["models", "serve", "-m", f"models:/{trained.name}@champion"]
    command += ["--env-manager", "local", "--host", "127.0.0.1", "--port", port]
    with forked("mlflow", command, environment(trained.home) | {"MLFLOW_TRACKING_URI": uri}):
        wait_for(lambda: answers(f"http://127.0.0.1:{port}/ping"), "the served model")
        trained.assert_agrees(post(port, trained.raw), trained.late_cases)
        with pytest.raises(HTTPError, match="400") as refusal:
            post(port, trained.raw.drop("amount", "c", strict=False))
        assert "column" in refusal.value.read().decode()
