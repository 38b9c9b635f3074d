"""`aml run` on a real cluster: one CPU worker, and one that advertises a GPU that it lacks."""

import json
import os
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import dagster as dg
import polars as pl
import pytest

import aml_pipeline
from aml_pipeline.commands.scoring import score
from aml_pipeline.orchestration.launch import open_instance
from aml_pipeline.tracking.tracker import open_store
from aml_pipeline_tests.compute.cluster import ADDRESS, TOKEN, ray_cluster
from aml_pipeline_tests.graphs import graph_home, graph_tables
from aml_pipeline_tests.histories import exported_bank
from aml_pipeline_tests.runs import aml, files_holding, train
from aml_pipeline_tests.servers import kill, wait_for

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("blank_charts")]

ON_RAY = {"executor": "ray", "device": "cpu", "ray": {"address": ADDRESS, "wait": "3s"}}
GPU_WORK = ("pretraining", "finetuning", "transformer", "scoring")
# The CPU worker alone has the cores for `cpu` work, so placement can be told from chance.
REQUESTS = {work: {"gpus": 0.5, "memory_gb": 1} for work in GPU_WORK} | {"cpu": {"cpus": 2}}
SETTINGS = {"detectors": ["gbdt", "gcpal", "transformer"], "seeds": [0, 1]}
ENCODER = ("--select", "gcpal_encoder_lf")


@pytest.fixture(scope="module")
def cluster():
    with ray_cluster() as started:
        started.add_worker("cpu", cpus=2, gpus=0)
        started.gpu_node = started.add_worker("gpu", cpus=1, gpus=1)
        yield started


def aml_on(cluster, home, *arguments, program="aml_pipeline", **variables):
    return cluster.fork(program, [*arguments, "--config", home.settings_file], variables)


def finish(cluster, home, *arguments, code=0, **options):
    with aml_on(cluster, home, *arguments, **options) as started:
        done = started.finish(timeout=900)
    assert done.returncode == code, done.stderr
    return done.stdout, done.stderr


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    compute = ON_RAY | {"requests": REQUESTS}
    return graph_home(tmp_path_factory.mktemp("ray"), *graph_tables(), compute=compute, **SETTINGS)


@pytest.fixture(scope="module")
def answer(cluster, home):
    program = "aml_pipeline_tests.compute.lasting_workers"
    return json.loads(finish(cluster, home, "run", "net", "--json", program=program)[0])


@pytest.fixture(scope="module")
def twin(tmp_path_factory):
    folder = tmp_path_factory.mktemp("local")
    return graph_home(folder, *graph_tables(), compute={"device": "cpu"}, **SETTINGS)


@pytest.fixture(scope="module")
def local(twin):
    return json.loads(aml(twin, "run", "net", "--json", check=True).stdout)


def mlflow_runs(home, query=""):
    client = open_store(home)
    return client.search_runs([client.get_experiment_by_name("net").experiment_id], query)


def test_results_equal_those_of_a_local_run(cluster, home, answer, twin, local, tmp_path):
    assert len(local["results"]) == 8
    for here, there in zip(local["results"], answer["results"], strict=True):
        assert pl.read_parquet(here["predictions"]).equals(pl.read_parquet(there["predictions"]))
    aml(twin, "score", "net", "--out", tmp_path / "here.parquet", check=True)
    finish(cluster, home, "score", "net", "--out", tmp_path / "there.parquet")
    here, there = (pl.read_parquet(tmp_path / f"{name}.parquet") for name in ("here", "there"))
    assert len(here)
    assert here.equals(there)


WORKER_IDS = """
import json, os, pathlib, sys
from aml_pipeline.engine.executors import open_executor
from aml_pipeline.settings.compute import ComputeSettings
asked = {"cpu": {"cpus": 2}, "scoring": {"gpus": 0.5}}
settings = ComputeSettings(executor="ray", ray={"address": sys.argv[1]}, requests=asked)
executor = open_executor(settings, lambda: pathlib.Path(sys.argv[2]))
print(json.dumps([executor.call(work, os.getpid, print) for work in sys.argv[3:]]))
"""


@pytest.mark.parametrize("address", [ADDRESS, "ray://127.0.0.1:10001"])
def test_only_a_gpu_task_gets_a_fresh_worker(cluster, address, tmp_path):
    works = ["cpu", "cpu", "scoring", "scoring"]
    command = [sys.executable, "-c", WORKER_IDS, address, tmp_path, *works]
    with cluster.start(command, stdout=subprocess.PIPE, text=True) as started:
        workers = json.loads(started.communicate(timeout=300)[0].splitlines()[-1])
    assert workers[0] == workers[1]
    assert len(set(workers)) == 3


def test_a_ledgers_slices_on_the_cluster_equal_the_whole_here(cluster, tmp_path):
    trees = {"detectors": ["stacked_gbdt"]}
    whole = exported_bank(tmp_path / "whole", 30, **trees)
    sliced = exported_bank(tmp_path / "sliced", 30, compute=ON_RAY, slice_cases=1000, **trees)
    made = train(whole)
    score(whole.settings_file, "bank", [], tmp_path / "here.parquet", [])
    answer = json.loads(finish(cluster, sliced, "run", "bank", "--json")[0])
    finish(cluster, sliced, "score", "bank", "--out", tmp_path / "there.parquet")
    for here, there in (
        (made["evaluation"]["results"][0]["predictions"], answer["results"][0]["predictions"]),
        (tmp_path / "here.parquet", tmp_path / "there.parquet"),
    ):
        assert len(pl.read_parquet(here)) > 1000
        assert pl.read_parquet(here).equals(pl.read_parquet(there))


def test_each_kind_of_work_lands_on_its_node_and_says_so(home, answer):
    tags = [run.data.tags for run in mlflow_runs(home)]
    assert all(own["executor"] in ("local", "ray") and own["host"] for own in tags)
    on_ray = [own for own in tags if own["executor"] == "ray"]
    neural = [own for own in on_ray if own["asset"].startswith(("gcpal", "transformer"))]
    others = [own for own in on_ray if own not in neural]
    assert (len(neural), len(others)) == (8, 4)
    assert {own["ray_gpus"] for own in neural} == {"0"}
    assert {own["ray_gpus"] for own in others} == {""}
    assert len({own["ray_node"] for own in neural}) == 1
    assert not {own["ray_node"] for own in neural} & {own["ray_node"] for own in others}
    assert not files_holding(home.state, TOKEN)


def test_seeds_are_submitted_side_by_side(home, answer):
    first, second = (run.info for run in mlflow_runs(home, "tags.detector = 'transformer'"))
    assert max(first.start_time, second.start_time) < min(first.end_time, second.end_time)


def test_cancelling_stops_the_task_after_live_progress(cluster, home, answer):
    endless = "transformer={epochs: 99999, patience: 99999}"
    with aml_on(cluster, home, "run", "net", "--select", "transformer", "--set", endless) as run:
        live = "attributes.status = 'RUNNING' and metrics.loss > 0"
        wait_for(lambda: mlflow_runs(home, live), "a loss in MLflow", every=2)
        assert cluster.tasks("gpu")
        with open_instance(home) as instance:
            running = instance.get_runs(limit=1)[0].run_id
            assert any("of 99,999" in entry.user_message for entry in instance.all_logs(running))
            run.send_signal(signal.SIGINT)  # what Dagster's Terminate does
            run.wait(60)
            assert instance.get_run_by_id(running).status != dg.DagsterRunStatus.SUCCESS
            assert instance.get_run_by_id(running).is_finished
    wait_for(lambda: not cluster.tasks("gpu"), "the task to end", 30)
    assert not mlflow_runs(home, "attributes.status = 'RUNNING'")
    assert not list((home.state / "tasks").iterdir())


def test_a_killed_worker_and_then_a_lost_node_resume_from_the_checkpoint(
    cluster, home, answer, twin, local
):
    longer = ("--set", "pretraining.epochs=250", "--set", "compute.ray.wait=3m")
    outputs = home.state / "outputs" / "net" / "gcpal_encoder_lf"

    def epochs_done():
        told = ""
        for file in (home.state / "tasks").iterdir():
            with suppress(FileNotFoundError):  # its try has just ended
                told += file.read_text()
        return [json.loads(line)[1][0] for line in told.split("\n")[:-1] if '"loss"' in line]

    with aml_on(cluster, home, "run", "net", *ENCODER, *longer) as run:
        wait_for(lambda: list(outputs.glob("*.checkpoint")), "a checkpoint", every=0.02)
        os.kill(cluster.tasks("gpu")[0], signal.SIGKILL)
        wait_for(lambda: not epochs_done(), "the second try", every=0.05)
        assert wait_for(epochs_done, "its first epoch", every=0.05)[0] > 1
        kill(cluster.gpu_node)
        cluster.gpu_node = cluster.add_worker("gpu", cpus=1, gpus=1)
        errors = run.finish().stderr
    assert run.poll() == 0, errors
    assert "on try 2" in errors
    made = train(twin, {"pretraining.epochs": 250}, ["gcpal_encoder_lf"])
    uninterrupted = made["gcpal_encoder_lf"]["folder"]
    weights = "encoder/weights.safetensors"
    resumed = outputs / Path(uninterrupted).name / weights
    assert resumed.read_bytes() == (Path(uninterrupted) / weights).read_bytes()


@pytest.mark.parametrize(
    ("setting", "code", "message"),
    [
        ("compute.requests.pretraining.gpus=4", 2, "No Ray node has the 1 CPUs, 4 GPUs"),
        ("compute.ray.address=127.0.0.1:1", 1, "Cannot join the Ray cluster at 127.0.0.1:1"),
        ("compute.device=auto", 2, "has 0 CUDA devices"),
    ],
)
def test_what_cannot_run_says_why(cluster, home, answer, setting, code, message):
    unbuilt = ("run", "net", *ENCODER, "--set", "pretraining.seed=7", "--set", setting)
    errors = finish(cluster, home, *unbuilt, code=code, CUDA_VISIBLE_DEVICES="")[1]
    assert message in errors
    assert "Traceback" not in errors


def test_a_machine_outside_the_cluster_joins_as_a_client(cluster, home, answer):
    client = ("--set", "compute.ray.address=ray://127.0.0.1:10001")
    finish(cluster, home, "run", "net", *ENCODER, "--set", "pretraining.seed=5", *client)
    (run,) = mlflow_runs(home, "params.`pretraining.seed` = '5'")
    assert (run.data.tags["executor"], run.data.tags["ray_gpus"]) == ("ray", "0")


def test_a_worker_with_other_code_is_refused(cluster, home, answer, tmp_path):
    copy = shutil.copytree(Path(aml_pipeline.__file__).parent, tmp_path / "aml_pipeline")
    (copy / "cli.py").write_text((copy / "cli.py").read_text() + "\n# another release\n")
    unbuilt = ("run", "net", *ENCODER, "--set", "pretraining.seed=7")
    # A fork would have the code that its server imported.
    command = [sys.executable, "-m", "aml_pipeline", *unbuilt, "--config", home.settings_file]
    with cluster.start(command, {"PYTHONPATH": str(tmp_path)}, stderr=subprocess.PIPE) as run:
        errors = run.communicate(timeout=900)[1].decode()
    assert run.returncode == 2, errors
    assert "has other code" in errors
