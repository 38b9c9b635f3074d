"""The jobs that dagster-k8s itself makes from the manual's settings."""

import pytest
import yaml

from aml_pipeline.tracking.tracker import open_store
from aml_pipeline_tests.compute.api_server import api_server
from aml_pipeline_tests.graphs import graph_home, graph_tables
from aml_pipeline_tests.manual import example
from aml_pipeline_tests.runs import aml, train

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    compute = yaml.safe_load(example("deploying.md", "executor: kubernetes"))["compute"]
    home = graph_home(tmp_path_factory.mktemp("pods"), *graph_tables(), compute=compute)
    upstream = "source_tables validated_tables cases labels split features_lf knn_graph_lf"
    train(home, {"compute.executor": "local"}, upstream.split())
    return home


def use_launcher(home, **launcher):
    file = home.state / "dagster" / "dagster.yaml"
    file.write_text(yaml.safe_dump(yaml.safe_load(file.read_text()) | {"run_launcher": launcher}))


def pretrain_in_a_pod(home, *options):
    kubeconfig = home.settings_file.with_name("kubeconfig")
    config = {"service_account_name": "aml", "instance_config_map": "instance"}
    config |= {"load_incluster_config": False, "kubeconfig_file": str(kubeconfig)}
    use_launcher(home, module="dagster_k8s", config=config, **{"class": "K8sRunLauncher"})
    with api_server(kubeconfig) as jobs:
        done = aml(home, "run", "net", "--select", "gcpal_encoder_lf", *options, timeout=600)
    assert jobs, done.stderr
    ((path, job),) = jobs
    assert path == "/apis/batch/v1/namespaces/aml/jobs"
    return done, job["spec"]["template"]["spec"]


def test_a_gpu_step_asks_for_its_gpu_and_fails_without_it(home):
    done, pod = pretrain_in_a_pod(home)
    (container,) = pod["containers"]
    assert container["resources"] == {
        "requests": {"cpu": "4", "memory": "16000M"},
        "limits": {"nvidia.com/gpu": "1"},
    }
    assert container["image"] == "your-registry/aml:1"
    assert [source["secretRef"]["name"] for source in container["envFrom"]] == ["aml-passwords"]
    assert {"name": "aml", "mountPath": "/aml"} in container["volumeMounts"]
    assert {"name": "aml", "persistentVolumeClaim": {"claimName": "aml-home"}} in pod["volumes"]
    assert (done.returncode, "has 0 CUDA devices" in done.stderr) == (2, True), done.stderr


def test_an_instance_that_cannot_start_pods_is_named(home):
    use_launcher(home, module="dagster", **{"class": "DefaultRunLauncher"})
    done = aml(home, "run", "net", "--select", "gcpal_encoder_lf", timeout=300)
    assert (done.returncode, "needs the K8sRunLauncher" in done.stderr) == (2, True), done.stderr


def test_the_pods_command_builds_the_asset_and_says_where(home):
    done, pod = pretrain_in_a_pod(home, "--set", "compute.device=cpu")
    assert done.returncode == 0, done.stderr
    assert "limits" not in pod["containers"][0]["resources"]
    client = open_store(home)
    query = "tags.asset = 'gcpal_encoder_lf' and attributes.status = 'FINISHED'"
    (run,) = client.search_runs([client.get_experiment_by_name("net").experiment_id], query)
    assert (run.data.tags["executor"], run.data.tags["device"]) == ("kubernetes", "cpu")
