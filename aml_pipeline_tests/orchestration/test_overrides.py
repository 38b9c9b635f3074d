"""Settings for one run mean the same on the command line and in the Launchpad."""

import dagster as dg
import pytest

from aml_pipeline.engine.run import Run
from aml_pipeline.errors import UserError
from aml_pipeline.orchestration.build import build_definitions
from aml_pipeline.orchestration.launch import open_instance, run_job, run_training
from aml_pipeline_tests.graphs import graph_home, graph_tables


@pytest.fixture
def home(tmp_path):
    detectors = ["gbdt", "random_forest", "gcpal", "ensemble"]
    return graph_home(tmp_path, *graph_tables(), detectors=detectors, label_delay="1d")


def launch(home, job, overrides, select=None):
    """As the Launchpad does: the definitions are those of aml.yaml, whatever the run sets."""
    config = {"resources": {"aml": {"config": {"set": overrides}}}}
    with open_instance(home) as instance:
        return (
            build_definitions(home)
            .resolve_job_def(f"net_{job}")
            .execute_in_process(config, instance, raise_on_error=False, asset_selection=select)
        )


def failure_of(result):
    (event,) = result.get_step_failure_events()
    return event.step_failure_data.user_failure_data.description


def test_fewer_detectors_give_the_same_assets_as_on_the_command_line(home):
    fewer = {"detectors": ["gbdt"]}
    result = launch(home, "training", fewer)
    assert result.success
    with open_instance(home) as instance:
        latest = instance.get_latest_materialization_events(instance.all_asset_keys())
    launched = {key.path[1]: event.asset_materialization for key, event in latest.items() if event}
    assert {"evaluation", "champion", "report"} <= set(launched)
    typed = run_training(home, "net", "default", fewer)
    assert set(launched) == set(typed)
    assert launched["evaluation"].metadata["results"].value == typed["evaluation"]["results"]
    assert typed["gbdt"]["trained"] == 0


def test_a_detector_without_an_asset_is_refused_before_any_work(home):
    result = launch(home, "training", {"detectors": ["gbdt", "mlp"]})
    assert "aml run net --set 'detectors=[gbdt,mlp]'" in failure_of(result)
    assert not result.get_asset_materialization_events()


@pytest.mark.parametrize("job", ["training", "study_comparison"])
def test_no_run_moves_itself_to_kubernetes(home, job):
    moved = {"compute.executor": "kubernetes", "detectors": ["gbdt"]}
    assert "cannot move itself to Kubernetes" in failure_of(launch(home, job, moved))
    with pytest.raises(UserError, match="needs the K8sRunLauncher"):
        run_job(home, "net", job, moved)


def test_null_reaches_the_settings_of_a_run(home):
    cleared = {"label_delay": None, "split": {"test_from": None}}
    assert launch(home, "training", cleared, [dg.AssetKey(["net", "source_tables"])]).success
    run_training(home, "net", "default", cleared, ["source_tables"])
    pinned = [Run.pinned(home, pin).settings for pin in (home.state / "runs").glob("*.json")]
    assert [(own.label_delay, own.split.test_from) for own in pinned] == [(None, None)] * 2


def test_a_selection_also_builds_what_it_lacks_and_nothing_else(home):
    def made(asset, overrides):
        return list(run_training(home, "net", "default", overrides, [asset]))

    assert made("validated_tables", {}) == ["source_tables", "validated_tables"]
    assert made("split", {}) == ["cases", "labels", "split"]
    assert made("features_lf", {"split.test_from": 7}) == ["split", "features_lf"]
