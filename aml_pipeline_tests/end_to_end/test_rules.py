"""A bank with rules, from its files to `aml compare` and to figures on selected labels.

The tests of `home` follow one another, as a bank's days do.
"""

import json
from pathlib import Path

import polars as pl
import pytest
from mlflow import MlflowClient

from aml_pipeline.admission.start import start_run
from aml_pipeline.alerts.build import alert_id
from aml_pipeline.tracking.locations import MlflowLocation
from aml_pipeline.training.cases import CaseTable
from aml_pipeline.training.origins import case_origins
from aml_pipeline_tests.ruled_bank import (
    DATES,
    FIRST_TEST_WEEK,
    outcomes,
    rule_alerts,
    ruled_home,
    truth,
)
from aml_pipeline_tests.runs import aml, rebuilt, score_new, train

pytestmark = pytest.mark.usefixtures("blank_charts")
IS_CONFIRMED = pl.col("ruled") & pl.col("closed") & pl.col("illicit")


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return ruled_home(tmp_path_factory.mktemp("bank"))


@pytest.fixture(scope="module")
def made(home, blank_charts):
    return train(home)


@pytest.fixture(scope="module")
def tested(made):
    """The truth of the test window, with the model's predictions, the highest score first."""
    predictions = pl.read_parquet(made["evaluation"]["results"][0]["predictions"])
    cases = predictions.join(
        truth().filter(pl.col("week") >= FIRST_TEST_WEEK), "case_id", maintain_order="left"
    )
    return cases.sort("score", descending=True, maintain_order=True)


def compare(home, *options):
    return json.loads(aml(home, "compare", "bank", "--json", *options, check=True).stdout)


def origins(home):
    run = start_run(home, "bank")
    cases = CaseTable(run).table("case_id").with_columns(case_origins(run))
    return dict(cases.drop_nulls().iter_rows())


def test_the_comparison_equals_a_count_from_the_files(home, tested):
    answer, ruled = compare(home), tested.filter("ruled")
    assert answer["cases"] == len(tested)
    assert answer["rules"]["cases"] == len(ruled)
    assert answer["rules"]["open"] == len(ruled.filter(closed=False))
    for row in answer["at_volume"]:
        top = tested.head(int(row["volume"] * len(ruled)))
        assert row["found"]["count"] == len(top.filter(IS_CONFIRMED))
        assert row["found"]["of"] == len(tested.filter(IS_CONFIRMED))
    assert answer["new"]["unverified"] == len(tested.filter("alerted", ruled=False)) > 0


def test_the_cases_are_listed_at_another_miss_rate(home, tested, tmp_path):
    answer = compare(home, "--miss-rate", 0.4, "--out", tmp_path / "cases.csv")["droppable"]
    assert answer["cut"] > compare(home)["droppable"]["cut"]
    dropped = tested.filter("ruled", pl.col("score") < answer["cut"])
    listed = pl.read_csv(tmp_path / "cases.csv")
    assert set(listed.filter(finding="drop")["case_id"]) == set(dropped["case_id"])
    for row in answer["scenarios"]:
        own = dropped.filter(row["scenario"])
        assert row["dropped"]["count"] == len(own) > 0
        assert row["missed"]["count"] == len(own.filter(IS_CONFIRMED))


def test_figures_say_whom_they_are_about(home, made, tested):
    result = made["evaluation"]["results"][0]
    labelled = len(tested.filter("ruled", "closed"))
    said = f"the {labelled} of {len(tested)} cases that have a label"
    assert result["about"]["origins"] == {"rules": labelled, "alerts": 0, "audit": 0, "other": 0}
    assert result["test"]["recall"] == pytest.approx(tested.filter(IS_CONFIRMED)["flagged"].mean())
    client = MlflowClient(MlflowLocation(home).store_uri)
    report = Path(made["report"]["file"]).read_text("utf-8")
    assert said in client.get_run(result["mlflow_run_id"]).data.tags["about"]
    assert said in made["evaluation"]["comparison"]
    assert said in report
    assert "Against the rules" in report


def test_scoring_needs_no_rules_and_changes_no_evaluation(home, made):
    file = home.settings_file.parent / "rules.csv"
    file.unlink()
    assert score_new(home)["alerts"]["raised"]
    rule_alerts().write_csv(file)
    assert rebuilt(train(home)) <= {"performance", "report"}


def test_changed_rules_are_compared_anew_without_training(home, made, tested):
    file = home.settings_file.parent / "rules.csv"
    cash = rule_alerts().filter(rule="cash")
    pl.concat([cash, cash.head(3).with_columns(rule=pl.lit("CASH"))]).write_csv(file)
    refused = aml(home, "compare", "bank")
    assert refused.returncode == 2
    assert "have changed since it was last run" in refused.stderr
    again = train(home)
    assert not rebuilt(again) & {"cases", "labels", "split", "features_af", "gbdt_af"}
    assert again["champion"]["challenger_version"] == ""
    assert again["rule_alerts"]["scenarios"] == 1
    assert compare(home)["rules"]["cases"] == tested["cash"].sum()
    # The outcomes that lost their rule were there before our alerts were.
    assert set(origins(home).values()) == {"rules", "other"}
    rule_alerts().write_csv(file)


def test_reports_from_our_own_alerts_give_no_recall(home, tested):
    reviewed = tested.filter("alerted", ruled=False)
    hurried = tested.filter("alerted", "ruled", "illicit", closed=False)
    sheet = outcomes(pl.concat([reviewed, hurried]))
    sheet.write_csv(home.settings_file.parent / "labels" / "reviewed.csv")
    made = train(home)
    ours = {case for case, origin in origins(home).items() if origin == "alerts"}
    assert ours == set(reviewed["case_id"])
    result = made["evaluation"]["results"][0]
    issued = json.loads(Path(made["performance"]["folder"], "periods.json").read_text())
    for figures in (result["test"], issued[0]):
        assert [figures[name] for name in ("recall", "f1", "recall_at_budget")] == [None] * 3
    of_rules = pl.concat([tested.filter(IS_CONFIRMED), hurried])["alerted"].mean()
    assert result["test"]["recall_of_rules_at_budget"] == pytest.approx(of_rules)
    assert "Alert recall" not in made["evaluation"]["comparison"]
    assert "selected_test_recall" not in made["evaluation"]
    assert "withheld" in made["performance"]["about"]
    assert compare(home)["rules"]["hurried"] == len(hurried) > 0
    new = compare(home)["new"]
    assert (new["unverified"], new["confirmed"]["count"]) == (0, reviewed["illicit"].sum())
    assert "recall and F1 would flatter" in aml(home, "study", "bank", "comparison").stderr


def test_silence_gives_no_recall_where_only_raised_cases_are_reported(home):
    made = train(home, {"labels.missing": "licit"})
    result = made["evaluation"]["results"][0]
    issued = json.loads(Path(made["performance"]["folder"], "periods.json").read_text())
    assert result["checked"]
    assert (result["test"]["recall"], issued[0]["recall"]) == (None, None)
    assert "count silence about the others as licit" in Path(made["report"]["file"]).read_text()


def test_our_sheet_keeps_its_origin_unless_the_rules_outcomes_have_the_case(tmp_path):
    home, still_open = ruled_home(tmp_path), truth().filter("ruled", closed=False)
    ours, theirs = still_open[:2], still_open[2:4]
    sheet = pl.concat([ours, truth().filter("ruled", "closed").head(1)])
    ids = pl.Series("Alert ID", [alert_id("bank", "0001", week) for week in range(3)])
    outcomes(sheet).with_columns(ids).write_csv(tmp_path / "labels" / "ours.csv")
    later = outcomes(theirs).with_columns(alert_id=pl.lit("A" + "1" * 15))
    later.write_parquet(tmp_path / "labels" / "theirs.parquet")
    train(home, select=["labels", "rule_alerts"])
    found = {case: origin for case, origin in origins(home).items() if origin != "rules"}
    assert found == dict.fromkeys(ours["case_id"], "alerts")


def test_a_column_names_the_origin_and_blanks_are_inferred(tmp_path):
    labels = {"path": "labels", "label": "outcome", "origin": "source"} | DATES
    home, cases = ruled_home(tmp_path, labels=labels), truth().filter("ruled", "closed")
    words = ["Model alert", "AUDIT", "referral", "rule_based"] + [None] * (len(cases) - 4)
    file = tmp_path / "labels" / "outcomes.csv"
    outcomes(cases).with_columns(source=pl.Series(words)).write_csv(file)
    train(home, select=["labels", "rule_alerts"])
    found = origins(home)
    expected = ["alerts", "audit", "other", "rules", "rules"]
    assert [found[case] for case in cases["case_id"][:5]] == expected
    file.write_text(file.read_text().replace("AUDIT", "hunch"))
    refused = aml(home, "run", "bank", "--select", "labels")
    assert refused.returncode == 2
    assert "outcomes.csv, line 3: source is 'hunch': not a known origin" in refused.stderr


@pytest.fixture(scope="module")
def untrained(tmp_path_factory):
    return ruled_home(tmp_path_factory.mktemp("untrained"))


@pytest.mark.parametrize(
    ("rows", "status", "said"),
    [
        ("0001,2025-01-09,2025-01-02,cash", 2, "line 2: to is '2025-01-02': the activity ends"),
        ("0001,,,cash", 2, "line 2: from is '': the alert has no date"),
        ("1,2025-01-02,2025-01-08,cash", 2, "line 2: '1' is spelt '0001'"),
        ("0001,2019-01-02,2019-01-08,cash", 2, "Not one alert meets a case"),
        ("0001,2025-01-08,,cash\nX,2025-01-02,2025-01-08,", 0, "line 3: the ledger has no case"),
    ],
)
def test_faulty_rule_alerts_are_named(untrained, rows, status, said):
    (untrained.settings_file.parent / "rules.csv").write_text(f"account,from,to,rule\n{rows}\n")
    done = aml(untrained, "run", "bank", "--select", "rule_alerts")
    assert done.returncode == status
    assert said in done.stderr
    assert status or "cases alerted by rules 1," in done.stderr


def test_compare_needs_rules_and_a_run(untrained, tmp_path):
    for home, said in (
        (untrained, "Run `aml run bank`"),
        (ruled_home(tmp_path, rules=None), "no `rules`"),
    ):
        refused = aml(home, "compare", "bank")
        assert refused.returncode == 2
        assert said in refused.stderr
