"""One comparison, held to what `aml run` and NumPy give."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

from aml_pipeline.errors import UserError
from aml_pipeline.model.archive import Archive
from aml_pipeline.orchestration.build import build_definitions
from aml_pipeline.reports.tables import markdown_table
from aml_pipeline.studies.catalog import STUDIES, find_study
from aml_pipeline.tracking.tracker import open_store
from aml_pipeline_tests.graphs import graph_home, graph_tables
from aml_pipeline_tests.runs import study, train

COMPARED = {"detectors": ["gbdt", "gcpal", "evolve_gcn"], "label_ratios": [0.001, 0.8]}


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    nodes, edges = graph_tables(steps=1)
    settings = {"split": {"protocol": "random"}, "study": {"seed_count": 2}}
    return graph_home(tmp_path_factory.mktemp("study"), nodes, edges, **settings)


@pytest.fixture(scope="module")
def made(home):
    return study(home, "comparison", COMPARED)


def test_what_the_data_does_not_allow_is_skipped_with_its_reason(made):
    cells = {(r["detector"], r["features"], r["label_ratio"], r["seed"]) for r in made["results"]}
    assert cells == {
        (d, f, 0.8, s) for d in ("gbdt", "gcpal") for f in ("lf", "af") for s in (0, 1)
    }
    assert "0.1% of labels with seed 1 is skipped: it holds 0 illicit" in made["tables"]
    assert sum("the same time" in reason for reason in made["skipped"]) == 1


def test_each_cell_is_a_child_run_and_nothing_is_registered(home, made):
    client = open_store(home)
    for result in made["results"]:
        run = client.get_run(result["mlflow_run_id"])
        assert run.data.tags["mlflow.parentRunId"] in made["mlflow"]
        assert run.data.metrics["test_f1"] == result["test"]["f1"]
        assert "model_uri" not in run.data.tags
    assert not client.search_registered_models()
    assert Archive(home, "net").standing().champion is None


def test_the_table_holds_the_mean_and_deviation_over_seeds(made):
    folder = Path(made["folder"])
    f1 = pl.read_csv(folder / "cells.csv").filter(variant="gbdt, AF")["test_f1"].to_numpy()
    line = next(line for line in made["tables"].splitlines() if line.startswith("| gbdt, AF"))
    assert f"{f1.mean():.3f} ± {np.std(f1, ddof=1):.3f}" in line
    assert {path.stem for path in folder.glob("*.png")} == {"lf", "af", "confusion_matrices"}
    assert "Published" not in made["tables"]


def test_a_second_study_trains_nothing(home, made):
    again = study(home, "comparison", COMPARED)
    assert (made["trained"], again["trained"], again["reused"]) == (8, 0, 8)
    assert (again["results"], again["folder"]) == (made["results"], made["folder"])


def test_a_cell_has_the_figures_of_a_run_with_its_seed(home, made):
    settings = COMPARED | {"detectors": ["gcpal"], "seeds": [1], "pretraining.seed": 1}
    needed = ["source_tables", "validated_tables", "cases", "labels", "split", "evaluation"]
    stages = ("features", "knn_graph", "gcpal_encoder", "gcpal_finetuned")
    needed += [f"{a}_{f}" for a in stages for f in ("lf", "af")]
    for result in train(home, settings, needed)["evaluation"]["results"]:
        identity = ("gcpal", result["features"], 1)
        (own,) = (
            r for r in made["results"] if (r["detector"], r["features"], r["seed"]) == identity
        )
        assert own["test"] == pytest.approx({name: result["test"][name] for name in own["test"]})
        assert own["threshold"] == pytest.approx(result["threshold"])


def test_each_study_has_a_described_job(home):
    definitions = build_definitions(home)
    for name, own in STUDIES.items():
        assert own.description in definitions.resolve_job_def(f"net_study_{name}").description


def test_a_mistake_is_named(home):
    with pytest.raises(UserError, match="Did you mean ablation"):
        find_study("ablaton")
    with pytest.raises(UserError, match="needs one of the detectors gcpal, transformer"):
        study(home, "tune", {"detectors": ["gbdt"]})


def test_an_id_stays_text_in_a_table():
    line = markdown_table([["Account"], ["a|b\n![x](y) <i>"]]).splitlines()[-1]
    assert line == r"| a\|b !\[x\](y) \<i\> |"
