import pytest

from aml_pipeline.orchestration.launch import open_instance
from aml_pipeline.orchestration.placement import POOL
from aml_pipeline_tests.graphs import graph_home, graph_tables
from aml_pipeline_tests.runs import aml_process, train
from aml_pipeline_tests.servers import kill, wait_for

pytestmark = pytest.mark.slow


def test_a_second_run_waits_for_the_machine_until_the_first_is_killed(tmp_path):
    home = graph_home(tmp_path, *graph_tables())
    upstream = "source_tables validated_tables cases labels split features_lf knn_graph_lf"
    train(home, select=upstream.split())

    def pretrain(epochs):
        options = ["--select", "gcpal_encoder_lf", "--set", f"pretraining.epochs={epochs}"]
        return aml_process(home, "run", "net", *options)

    with open_instance(home) as instance, pretrain(10**6) as first:
        slots = instance.event_log_storage.get_concurrency_info
        holder = wait_for(lambda: slots(POOL).active_run_ids, "the first run's slot")
        with pretrain(1) as second:
            wait_for(lambda: slots(POOL).pending_step_count, "the second run to queue")
            assert (slots(POOL).active_run_ids, second.poll()) == (holder, None)
            kill(first)
            assert second.wait(240) == 0
        assert instance.get_run_by_id(*holder).is_failure
