"""What is claimed about alerts is what was issued."""

import json
import re
import shutil
from pathlib import Path

import polars as pl
import pytest

from aml_pipeline_tests.banks import DAYS, bank_home, date_of, day
from aml_pipeline_tests.runs import aml


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return bank_home(tmp_path_factory.mktemp("figures"), DAYS, split={"test_from": date_of(28)})


@pytest.mark.parametrize(
    ("budget", "threshold"), [(0.05, "model"), (0.02, "none"), (2, 0.05)], ids=str
)
def test_reported_figures_equal_those_counted_from_the_exported_alerts(
    home, tmp_path, budget, threshold
):
    for issued in ("scores", "alerts"):
        folder = home.state / "records" / "bank" / issued
        shutil.rmtree(folder, ignore_errors=True)
        folder.with_suffix(".count").unlink(missing_ok=True)
    rule = ["--set", f"alerts.budget={budget}", "--set", f"alerts.threshold={threshold}"]
    answer = json.loads(aml(home, "run", "bank", "--json", *rule, check=True).stdout)
    aml(home, "score", "bank", "--out", tmp_path / "scores.parquet", *rule, check=True)
    for name in ("alerts.parquet", "alerts.html"):
        aml(home, "alerts", "bank", "--out", tmp_path / name, check=True)

    days = [day(number) for number in range(28, DAYS)]
    illicit = set(pl.concat(days).filter(is_laundering="1")["payment_id"])
    alerts = pl.read_parquet(tmp_path / "alerts.parquet")
    alerted = set(alerts["case_ids"].explode())
    recall, precision = (len(alerted & illicit) / len(among) for among in (illicit, alerted))
    test = answer["results"][0]["test"]
    assert (test["recall_at_budget"], test["precision_at_budget"]) == (recall, precision)
    tiles = re.findall(
        r"<b>([\d.]+)</b>(\w+) within the budget<", Path(answer["report"]).read_text()
    )
    assert tiles == [(f"{recall:.3f}", "Recall"), (f"{precision:.3f}", "Precision")]

    places = sum(budget if budget >= 1 else -(-len(rows) // round(1 / budget)) for rows in days)
    scores = pl.read_parquet(tmp_path / "scores.parquet")
    if threshold == "none":
        assert len(alerted) == scores["flagged"].sum() == places
        said = aml(home, "explain", "bank", scores.sort("score")["case_id"][0], check=True).stdout
        assert "with no threshold" in said
    elif threshold == "model":
        assert len(alerted) < places
    else:
        assert scores["flagged"].equals(scores["score"] >= threshold)
        assert len(alerted) < scores["flagged"].sum()
