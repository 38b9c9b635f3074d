import json
import subprocess
import sys

import dagster as dg
import pytest

from aml_pipeline.detectors.registry import DETECTORS
from aml_pipeline.errors import UserError
from aml_pipeline.orchestration.build import build_definitions
from aml_pipeline.orchestration.launch import open_instance
from aml_pipeline_tests.banks import bank_home, deliver
from aml_pipeline_tests.runs import environment

# Only the nearest needs. test_dependencies.py compares all of them with what the steps read.
GRAPH = """
alerts <- scores
arrivals <- champion
cases <- validated_tables
champion <- evaluation
drift <- scores
ensemble <- gbdt gcpal_finetuned_af gcpal_finetuned_lf transformer
evaluation <- ensemble
features_af <- split
features_lf <- split
gbdt <- features_af
gcpal_encoder_af <- knn_graph_af
gcpal_encoder_lf <- knn_graph_lf
gcpal_finetuned_af <- gcpal_encoder_af
gcpal_finetuned_lf <- gcpal_encoder_lf
knn_graph_af <- features_af
knn_graph_lf <- features_lf
labels <- cases
ledger <-
performance <- champion
report <- performance
scores <- arrivals
sequences <- cases
source_tables <- ledger
split <- labels
transformer <- features_af sequences
validated_tables <- source_tables
"""
RETRAINING = {"label_delay": "1d", "scoring": {"settle": "0s"}}


def test_the_asset_graph(tmp_path):
    home = bank_home(tmp_path, 0, detectors=["gbdt", "gcpal", "transformer", "ensemble"])
    definitions = build_definitions(home)
    dg.Definitions.validate_loadable(definitions)
    graph, lines = definitions.resolve_asset_graph(), []
    for key in graph.get_all_asset_keys():
        parents = graph.get(key).parent_keys
        further = set().union(*map(graph.get_ancestor_asset_keys, parents))
        nearest = sorted(parent.path[1] for parent in parents - further)
        lines.append(" ".join([key.path[1], "<-", *nearest]))
    assert sorted(lines) == GRAPH.strip().splitlines()


def test_everything_has_a_description(tmp_path):
    home = bank_home(
        tmp_path, 0, {"webhook": "http://127.0.0.1:1"}, drift={"retrain": True}, **RETRAINING
    )
    definitions = build_definitions(home, overrides={"detectors": list(DETECTORS)})
    checks = [check for asset in definitions.assets for check in asset.check_specs]
    kinds = (checks, definitions.jobs, definitions.schedules, definitions.sensors)
    for things in (definitions.resolve_all_asset_specs(), *kinds):
        assert things
        assert [thing for thing in things if not thing.description] == []


@pytest.mark.parametrize(("detector", "gpus"), [("stacked_gbdt", None), ("mlp", "1")])
def test_the_pods_that_score_ask_for_a_gpu_only_with_a_neural_detector(tmp_path, detector, gpus):
    definitions = build_definitions(bank_home(tmp_path, 0, detectors=[detector]))
    for name in ("champion", "scores", "alerts"):
        tag = definitions.resolve_assets_def(["bank", name]).op.tags["dagster-k8s/config"]
        limits = json.loads(tag)["container_config"]["resources"].get("limits", {})
        assert limits.get("nvidia.com/gpu") == gpus


def test_a_teams_own_definitions_keep_their_executor(tmp_path):
    @dg.asset
    def ledger_export(): ...

    job = dg.define_asset_job("export", [ledger_export])
    theirs = dg.multiprocess_executor.configured({"max_concurrent": 3}, name="theirs")
    own = dg.Definitions([ledger_export], jobs=[job], executor=theirs)
    merged = dg.Definitions.merge(own, build_definitions(bank_home(tmp_path, 0)))
    dg.Definitions.validate_loadable(merged)
    assert merged.resolve_job_def("export").executor_def.name == "theirs"
    assert merged.resolve_job_def("bank_training").executor_def.name != "theirs"


def test_the_schedule_is_off_until_set_and_never_learns_from_immature_labels(tmp_path):
    def schedule(**settings):
        home = bank_home(tmp_path, 1, **settings)
        return build_definitions(home).resolve_schedule_def("bank_retraining")

    context = dg.build_schedule_context(open_instance(bank_home(tmp_path, 0)))
    assert schedule().default_status == dg.DefaultScheduleStatus.STOPPED
    with pytest.raises(UserError, match="needs label_delay"):
        schedule().evaluate_tick(context)
    assert len(schedule(**RETRAINING).evaluate_tick(context).run_requests) == 1
    nightly = schedule(schedule="0 1 * * *", **RETRAINING)
    assert nightly.default_status == dg.DefaultScheduleStatus.RUNNING


def test_loading_imports_nothing_heavy(tmp_path):
    code = "import sys, aml_pipeline.definitions; print(*sys.modules)"
    variables = environment(bank_home(tmp_path, 0))
    loaded = subprocess.check_output([sys.executable, "-c", code], env=variables, text=True).split()
    assert not {"torch", "mlflow", "polars", "great_expectations", "faiss", "numba"} & set(loaded)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"schedule": "0 3 * * *"}, "needs label_delay"),
        ({"schedule": "nightly", "label_delay": "1d"}, "cron expression"),
        ({"detectors": ["gbtd"]}, "Did you mean gbdt"),
    ],
)
def test_a_mistake_is_named(tmp_path, settings, message):
    with pytest.raises(UserError, match=message):
        build_definitions(bank_home(tmp_path, 0, **settings))


def test_drift_asks_once_for_retraining_of_what_can_become_champion(tmp_path):
    home = bank_home(tmp_path, 1, drift={"retrain": True}, label_ratios=[0.1, 0.5], **RETRAINING)
    sensor = build_definitions(home).resolve_sensor_def("bank_retrain_on_drift")
    with open_instance(home) as instance:
        context = dg.build_sensor_context(instance)

        def report(asset, **metadata):
            instance.report_runless_asset_event(
                dg.AssetMaterialization(["bank", asset], metadata=metadata)
            )

        report("drift", drifted=False)
        assert isinstance(sensor(context), dg.SkipReason)
        report("drift", drifted=True)
        overrides = sensor(context).run_config["resources"]["aml"]["config"]["set"]
        assert (overrides["label_ratios"], overrides["split"]["test_from"]) == ([0.5], None)
        deliver(home, [1])
        assert "answered" in sensor(context).skip_message
