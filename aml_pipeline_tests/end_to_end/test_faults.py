"""Whatever goes wrong, nothing finished is lost and running again gives the same scores."""

import os
import random
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager

import dagster as dg
import polars as pl
import pytest

from aml_pipeline.errors import UserError
from aml_pipeline.governance.prune import prune
from aml_pipeline.model.archive import Archive
from aml_pipeline.orchestration.launch import open_instance
from aml_pipeline.scoring.alerts import read_alerts
from aml_pipeline.scoring.issued import read_scores
from aml_pipeline.tracking.tracker import open_store
from aml_pipeline_tests.forks import forked
from aml_pipeline_tests.histories import exported_bank
from aml_pipeline_tests.runs import aml, environment, rebuilt, score_new, train
from aml_pipeline_tests.servers import answers, free_port, kill, wait_for

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("blank_charts")]

KILLS = int(os.environ.get("AML_TEST_KILLS", 3))
SETTINGS = {
    "detectors": ["gbdt", "gcpal", "transformer", "ensemble"],
    # Pretraining must last long enough to be interrupted.
    "pretraining.epochs": 20,
}


def make_home(folder, **top_level):
    return exported_bank(folder, 25, top_level, **SETTINGS)


def finish(home):
    """Runs to the end, and gives every score and alert."""
    made, archive = train(home), Archive(home, "bank")
    score_new(home)
    evaluated = [pl.read_parquet(result["predictions"]) for result in made["evaluation"]["results"]]
    issued = [read_scores(record).rows() for record in archive.scores.all()]
    alerts = [alert | {"issued_at": None} for alert in read_alerts(archive.alerts.all())]
    assert [decision["action"] for decision in archive.standing().decisions] == ["promoted"]
    assert int(open_store(home).get_registered_model("bank").aliases["champion"]) == 1
    return [table.rows() for table in evaluated], issued, alerts


def running(home):
    return forked("aml_pipeline_tests.end_to_end.night", [], environment(home))


@pytest.fixture(scope="module")
def whole_home(tmp_path_factory):
    return make_home(tmp_path_factory.mktemp("whole"))


@pytest.fixture(scope="module")
def uninterrupted(whole_home):
    with running(whole_home) as started:
        begun = time.monotonic()
        assert started.wait() == 0
        seconds = time.monotonic() - begun
    return finish(whole_home), seconds


def committed(home):
    return {
        path: path.stat().st_mtime_ns
        for path in home.state.rglob("manifest.json")
        if path.parent.suffix != ".draft"
    }


def statuses(home):
    client = open_store(home)
    experiment = client.get_experiment_by_name("bank").experiment_id
    with open_instance(home) as instance:
        started = instance.get_runs(dg.RunsFilter(statuses=[dg.DagsterRunStatus.STARTED]))
    return {run.info.status for run in client.search_runs([experiment])}, len(started)


def in_pretraining(home):
    wait_for(
        lambda: list(home.state.glob("outputs/bank/gcpal_*/*.checkpoint")),
        "pretraining",
        every=0.01,
    )


@pytest.mark.parametrize("attempt", range(KILLS))
def test_a_kill_at_a_random_moment(tmp_path, uninterrupted, attempt):
    (expected, seconds), home = uninterrupted, make_home(tmp_path)
    with running(home) as started:
        time.sleep((attempt + random.Random(attempt).random()) / KILLS * seconds * 0.97)
        kill(started)
    before, archive = committed(home), Archive(home, "bank")
    if archive.standing().champion:
        archive.package(archive.champion())
    assert finish(home) == expected
    assert before.items() <= committed(home).items()
    assert "RUNNING" not in statuses(home)[0]


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
def test_a_killed_or_cancelled_pretraining_resumes(tmp_path, uninterrupted, ending):
    home = make_home(tmp_path)
    with running(home) as started:
        in_pretraining(home)
        with pytest.raises(UserError, match="in progress"):
            prune(home, dry_run=False)
        started.send_signal(ending)  # Dagster cancels a run with SIGINT
        assert started.wait() != 0
    stopped = next(home.state.glob("outputs/bank/gcpal_*/*.checkpoint"))
    assert finish(home) == uninterrupted[0]
    assert statuses(home) == ({"FAILED", "FINISHED"}, 0)
    assert "[[1, " not in (stopped.with_suffix("") / "curve.json").read_text()


def test_two_runs_at_once(tmp_path, uninterrupted):
    home = make_home(tmp_path)
    with running(home) as first, running(home) as second:
        assert (first.wait(), second.wait()) == (0, 0)
    assert finish(home) == uninterrupted[0]


def test_corrupt_outputs_are_built_again_and_a_corrupt_record_is_named(whole_home, uninterrupted):
    home = whole_home  # no other test reads it
    for pattern in (
        "features_af/*/features.safetensors",
        "gbdt/*/model/trees.txt",
        "champion/*/card.json",
    ):
        path = next(home.state.glob(f"outputs/bank/{pattern}"))
        path.write_bytes(path.read_bytes()[:-9] + b"corrupted")
    with pytest.raises(UserError, match="Materialise features_af"):
        train(home, {"gbdt.leaves": 3}, ["gbdt"])
    assert rebuilt(train(home)) >= {"features_af", "gbdt"}
    assert finish(home) == uninterrupted[0]
    (Archive(home, "bank").models[1].folder / "card.json").write_text("{}")
    with pytest.raises(UserError, match="Restore it from a backup"):
        score_new(home)


IN_A_SMALL_DISK = """
mount -t tmpfs -o size=6m none "$AML_STATE/outputs" || exit 77
"$0" -m aml_pipeline run bank; status=$?
cp -a "$AML_STATE/outputs" "$AML_STATE/saved"; exit $status
"""


def test_a_full_disk(tmp_path, uninterrupted):
    home = make_home(tmp_path)
    outputs = home.state_folder("outputs")
    private_mounts = ["unshare", "--map-root-user", "--mount"]
    if not shutil.which("unshare") or subprocess.run([*private_mounts, "true"]).returncode:
        pytest.skip("needs a private mount namespace")
    command = [*private_mounts, "sh", "-c", IN_A_SMALL_DISK, sys.executable]
    done = subprocess.run(command, env=environment(home), capture_output=True, text=True)
    assert done.returncode == 1, done.stderr
    assert "The disk is full" in done.stderr
    assert "Traceback" not in done.stderr
    (home.state / "saved").replace(outputs)
    before = committed(home)
    assert len(before) > 3
    assert finish(home) == uninterrupted[0]
    assert before.items() <= committed(home).items()


def test_mlflow_going_away(tmp_path, uninterrupted):
    port = free_port()
    home = make_home(tmp_path / "home", mlflow_server=f"http://127.0.0.1:{port}")
    quiet = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}

    @contextmanager
    def mlflow_server():
        command = ["server", "--workers", 1, "--host", "127.0.0.1", "--port", port]
        command += ["--backend-store-uri", f"sqlite:///{tmp_path}/server.db"]
        with forked("mlflow", command, environment(home) | quiet, cwd=tmp_path) as server:
            wait_for(lambda: answers(f"http://127.0.0.1:{port}/health"), "MLflow")
            yield server

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
        with mlflow_server() as server, running(home) as started:
            in_pretraining(home)
            kill(server)
            assert started.wait() != 0
        assert list(home.state.glob("outputs/bank/gcpal_encoder_*/*/manifest.json"))
        with mlflow_server():
            train(home)
            assert statuses(home) == ({"FAILED", "FINISHED"}, 0)
        done = aml(home, "score", "bank", "--out", tmp_path / "scores.csv")
        assert (done.returncode, "MLflow failed" in done.stderr) == (1, True)
        assert Archive(home, "bank").alerts.all()  # only the drift figures had to wait
        with mlflow_server():
            assert finish(home) == uninterrupted[0]
