"""A baseline serves as a champion as any other detector does."""

import polars as pl
import pytest

from aml_pipeline_tests.graphs import graph_home, graph_tables
from aml_pipeline_tests.runs import aml, train

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("blank_charts")]


@pytest.mark.parametrize("name", ["evolve_gcn", "inspection_l"])
def test_a_baseline_scores_files_as_it_did_in_evaluation(name, tmp_path):
    home = graph_home(tmp_path, *graph_tables(), detectors=[name])
    (result,) = train(home, preset="quick")["evaluation"]["results"]
    files, out = [tmp_path / "nodes.csv", tmp_path / "edges.csv"], tmp_path / "scores.parquet"
    done = aml(home, "score", "net", *files, "--out", out)
    assert done.returncode == 0, done.stderr
    both = pl.read_parquet(out).join(pl.read_parquet(result["predictions"]), on="case_id")
    assert len(both) == 900
    assert both["score"].to_list() == pytest.approx(both["score_right"].to_list(), abs=1e-5)
