"""An audit sample goes out as a sheet, and comes back as figures of the population."""

import json
from pathlib import Path

import polars as pl
import pytest

from aml_pipeline.model.archive import Archive
from aml_pipeline.model.samples import audit_samples, scan_frame
from aml_pipeline_tests.banks import bank_home, day
from aml_pipeline_tests.graphs import graph_home, graph_tables
from aml_pipeline_tests.retail_banks import retail_home, small_bank
from aml_pipeline_tests.runs import aml, score_new, train

pytestmark = pytest.mark.usefixtures("blank_charts")
EVERYONE = 10**6


def sample(home, out, size, *options, check=True):
    name = next(iter(home.datasets))
    arguments = "--purpose", "audit", "--size", size, "--out", out, "--seed", 0
    return aml(home, "sample", name, *arguments, *options, check=check)


def fill_in(sheet, column, truth, rows=None):
    """`truth` has some of the sheet's columns, and the label in `column`."""
    blank = pl.read_csv(sheet, infer_schema=False)
    assert blank[column].null_count() == len(blank)
    keys = [name for name in truth.columns if name != column]
    filled = blank.drop(column).join(truth.cast(pl.String), keys, "left", maintain_order="left")
    is_reviewed = pl.int_range(pl.len()) < (len(blank) if rows is None else rows)
    filled.with_columns(pl.when(is_reviewed).then(column)).select(blank.columns).write_csv(sheet)


def selected(home, overrides=None):
    results = train(home, overrides, select=["evaluation"])["evaluation"]["results"]
    return next(result for result in results if result["selected"])


def true_figures(scored, illicit_ids):
    cases = scored.with_columns(illicit=pl.col("case_id").is_in(illicit_ids.implode()))
    return {
        "recall": cases.filter("illicit")["flagged"].mean(),
        "precision": cases.filter("flagged")["illicit"].mean(),
    }


def cases_of_test(result):
    return pl.read_parquet(result["predictions"]).filter(part="test")


def assert_exact(population, truth):
    assert population == {name: pytest.approx([value] * 3) for name, value in truth.items()}


def assert_covers(population, truth):
    for name, (_, low, high) in population.items():
        assert low <= truth[name] <= high, name
        assert high - low < 0.8, name


def test_customers_from_the_draw_to_the_report(tmp_path):
    """The run stays unchecked, since it asks for more test labels than there are."""
    home, sheet = retail_home(tmp_path), tmp_path / "bank/outcomes/audit.csv"
    truth = small_bank().truth.select("customer", "period_from", "outcome")
    illicit = truth.filter(outcome="reported").select(pl.format("{}@{}", "customer", "period_from"))
    assert "Run `aml run bank`" in sample(home, sheet, 300, check=False).stderr
    train(home)
    score_new(home)

    assert "read where it is" in sample(home, sheet, 300).stderr
    rows, archive = pl.read_csv(sheet), Archive(home, "bank")
    (record,) = audit_samples(archive)
    assert set(rows.columns) <= set(small_bank().outcomes.columns)
    assert record.summary["models"] == ["version 1"]
    drawn = rows.select(case_id=pl.format("{}@{}", "customer", "period_from"))
    drawn = drawn.join(
        scan_frame(record).filter("drawn").collect(), "case_id", maintain_order="left"
    )
    assert len(drawn) == 300
    assert abs(drawn.select(pl.corr(pl.int_range(pl.len()), "chance")).item()) < 0.2
    assert selected(home)["population"] is None  # though drawn cases have the rules' outcomes

    fill_in(sheet, "outcome", truth, rows=250)
    done = aml(home, "run", "bank", "--json", "--set", "promotion_rule.min_illicit=500", check=True)
    answer = json.loads(done.stdout)
    result = next(result for result in answer["results"] if result["selected"])
    assert not result["checked"]
    assert (result["audit"]["answers"], result["audit"]["blank"]) == (250, 50)
    assert_covers(result["population"], true_figures(cases_of_test(result), illicit.to_series()))
    page = Path(answer["report"]).read_text()
    assert "{:.2f} ({:.2f} to {:.2f})".format(*result["population"]["recall"]) in page
    assert "Issued scores against the audit" in page

    segments = [row for row in result["by_attribute"] if row["attribute"] == "segment"]
    assert {row["group"] for row in segments} == set(small_bank().kyc["segment"])
    assert sum(row["cases"] for row in segments) == len(cases_of_test(result))
    alerts = sum(row["cases"] * row["alert_rate"] for row in segments)
    assert alerts == pytest.approx(cases_of_test(result)["alerted"].sum())
    assert "By customer attribute" in page


@pytest.mark.parametrize("unit", ["payment", "account"])
def test_a_sheet_of_every_payment_gives_the_true_figures(tmp_path, unit):
    """The only other labels are the reports of the first days, and silence means licit."""
    columns = {name: name for name in ("time", "sender", "receiver", "amount", "currency")}
    labels = {"path": "reports.csv", "id": "id", "label": "outcome", "of": "payment"}
    home = bank_home(
        tmp_path,
        20,
        unit=unit,
        review_period="2d",
        columns=columns | {"id": "payment_id"},
        labels=labels | {"missing": "licit"},
    )
    payments = pl.concat(day(number) for number in range(20))
    truth = payments.select(id="payment_id", outcome="is_laundering")
    truth.head(len(truth) * 3 // 4).filter(outcome="1").write_csv(tmp_path / "reports.csv")
    selected(home)
    folder, moved = tmp_path / "labels", {"labels": {"path": str(tmp_path / "labels")}}
    folder.mkdir()

    assert "is the single file" in sample(home, folder / "audit.csv", EVERYONE).stderr
    (tmp_path / "reports.csv").rename(folder / "reports.csv")
    fill_in(folder / "audit.csv", "outcome", truth)
    result = selected(home, moved)
    tested = cases_of_test(result)
    assert result["audit"]["answers"] == len(tested)
    reported = payments.filter(is_laundering="1")
    illicit = reported["payment_id"]
    if unit == "account":
        start = pl.col("time").str.head(10).str.to_date().dt.truncate("2d")
        sides = [reported.select(id=pl.format("{}@{}", s, start)) for s in ("sender", "receiver")]
        illicit = pl.concat(sides)["id"]
    assert_exact(result["population"], true_figures(tested, illicit))


def test_a_draw_changes_no_figure_on_the_labels_that_were_there(tmp_path):
    nodes, edges = graph_tables()
    some = nodes.with_columns(pl.when(pl.int_range(pl.len()) % 4 > 0).then("label"))
    few = {"min_illicit": 1}
    home = graph_home(tmp_path, some, edges, detectors=["gbdt"], promotion_rule=few)
    before = selected(home)
    assert before["test"]["recall"] is not None
    sample(home, tmp_path / "audit.csv", EVERYONE)
    after = selected(home)
    assert (after["test"], after["about"]) == (before["test"], before["about"])


def test_nodes_are_measured_only_on_answers_that_the_model_has_not_learnt(tmp_path):
    nodes, edges = graph_tables()
    truth = nodes.drop_nulls("label").select("node", "label")
    labels = {"path": "verdicts", "id": "node", "label": "label"}
    early = nodes.with_columns(pl.when(pl.col("step") < 6).then("label"))
    windows = {"validation_from": 4, "test_from": 6}
    home = graph_home(tmp_path, early, edges, detectors=["gbdt"], labels=labels, split=windows)
    (tmp_path / "verdicts").mkdir()
    assert selected(home)["population"] is None

    refused = sample(home, tmp_path / "none.csv", 50, "--since", 20, check=False)
    assert (refused.returncode, "run from 6 to 9" in refused.stderr) == (2, True)
    sample(home, tmp_path / "verdicts/audit.csv", EVERYONE, "--until", 8)
    fill_in(tmp_path / "verdicts/audit.csv", "label", truth)
    result = selected(home, {"split": {"test_from": 8}})
    assert result["audit"]["span"] == ["8", "8"]
    assert result["audit"]["answers"] == nodes.filter(step=8)["label"].count()
    assert selected(home, {"split": {"test_from": 9}})["population"] is None

    result = selected(home, {"split": {"protocol": "random"}, "label_ratios": [0.5]})
    audited = nodes.filter(pl.col("step").is_between(6, 8))["node"]
    tested = cases_of_test(result).filter(pl.col("case_id").is_in(audited.implode()))
    assert result["audit"]["answers"] == len(tested)
    assert_covers(result["population"], true_figures(tested, truth.filter(label=1)["node"]))
