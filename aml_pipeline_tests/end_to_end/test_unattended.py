import os

import polars as pl
import pytest
import yaml

from aml_pipeline_tests.banks import bank_home, date_of, deliver
from aml_pipeline_tests.graphs import write_home
from aml_pipeline_tests.replay import UNATTENDED, Replay
from aml_pipeline_tests.servers import webhook

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("blank_charts")]

WEAK = {"trees": 1, "fixed_trees": 1, "leaves": 2, "feature_share": 1}
LOW_FLOOR = {"promotion_rule": {"min_roc_auc": 0.5, "min_average_precision": 0}}


def test_a_simulated_bank_runs_by_itself(tmp_path):
    stages = [range(24), range(24, 31), range(31, 39), range(39, 40)]
    with webhook() as (url, posted):
        services = {"webhook": url, "sensor_interval": "2s"}
        home = bank_home(tmp_path, 0, services, **UNATTENDED | LOW_FLOOR)

        def arrive(stage):
            deliver(home, stages[stage])
            return date_of(stages[stage][-1])

        fair = WEAK | {"leaves": 4}
        Replay(home, arrive, posted).play(fair, WEAK, strong={"trees": 100, "fixed_trees": 100})


@pytest.mark.skipif("AML_TEST_REPLAY" not in os.environ, reason="long: set AML_TEST_REPLAY=1")
def test_gentex_runs_by_itself(tmp_path, public_data):
    entry = yaml.safe_load((public_data / "aml.yaml").read_text())["datasets"]["gentex"]
    payments = pl.read_parquet(public_data / entry["path"])
    stages = [range(60), range(60, 78), range(78, 98), range(98, 100)]
    (tmp_path / "days").mkdir()

    def arrive(stage):
        for step in stages[stage]:
            payments.filter(step=step).write_parquet(tmp_path / "days" / f"day{step}.parquet")
        return str(step)

    with webhook() as (url, posted):
        entry |= UNATTENDED | LOW_FLOOR | {"path": "days", "detectors": ["gbdt"]}
        home = write_home(tmp_path, {"gentex": entry}, webhook=url, sensor_interval="5s")
        Replay(home, arrive, posted).play({"trees": 3, "leaves": 8}, WEAK, strong={})
