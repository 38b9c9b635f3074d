"""Every registered detector learns from a bank's customers."""

from datetime import date

import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

from aml_pipeline.admission.start import start_run
from aml_pipeline.settings.registry import DETECTORS
from aml_pipeline.training.cases import CaseTable
from aml_pipeline.training.names import detector_asset
from aml_pipeline_tests.retail_banks import retail_home, small_bank
from benchmarks.detection.runs import cells

BRIEF = {"epochs": 8, "width": 16, "learning_rate": 0.02}
PRETRAINING = {"epochs": 2, "width": 8}
CLASSIFIER = {"epochs": 8, "hidden": 16, "learning_rate": 0.02}
OPTIONS = {
    **dict.fromkeys(["mlp", "gcn", "gat", "graphsage", "gin", "skip_gcn", "evolve_gcn"], BRIEF),
    "ocgtl": BRIEF | {"transformations": 2},
    "inspection_l": {"pretraining": PRETRAINING, "forest": {"trees": 8}},
    "gae": {"pretraining": PRETRAINING, "classifier": CLASSIFIER},
    "graphmae": {"pretraining": PRETRAINING, "classifier": CLASSIFIER},
}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("customers")
    return start_run(retail_home(folder, detectors=list(DETECTORS), **OPTIONS), "bank")


@pytest.mark.parametrize("name", DETECTORS)
def test_it_ranks_the_later_months_by_their_truth(run, name):
    (cell,) = cells(run, detector_asset(name, "af"), [1.0])
    cell.ensure()
    scores = CaseTable(run).table("case_id").with_columns(score=cell.scores()["scores"])
    later = small_bank().truth.filter(pl.col("period_from") >= date(2024, 7, 1))
    later = later.with_columns(case_id=pl.format("{}@{}", "customer", "period_from"))
    later = later.join(scores, on="case_id", how="left")
    assert roc_auc_score(later["outcome"] == "reported", later["score"]) > 0.6
