"""What training learns and the test measures when verdicts take time, from the files on."""

import polars as pl
import pytest
import yaml

from aml_pipeline.admission.start import start_run
from aml_pipeline.settings.home import Home
from aml_pipeline.training.cases import CaseLabels, CaseTable
from aml_pipeline.training.split import SplitCases
from aml_pipeline.training.tables import SourceTables, ValidatedTables
from aml_pipeline_tests.sources.ledgers import COLUMNS

# Ten accounts pay on each of 200 days. The first one's payments are reported after 5 days.
PAYMENTS = pl.select(n=pl.int_range(2000)).select(
    id="p" + pl.col("n").cast(str),
    time=pl.col("n") // 10,
    to=pl.lit("x"),
    amount=1,
    account="a" + (pl.col("n") % 10).cast(str),
)
VERDICTS = PAYMENTS.select(
    "id", label=(pl.col("account") == "a0").cast(int), known=pl.col("time") + 5
)


def split_of(folder, verdicts, listed, **settings):
    """The split, and its cases with their day, part and label."""
    PAYMENTS.rename({"account": "from"}).write_csv(folder / "pay.csv")
    verdicts.write_csv(folder / "verdicts.csv")
    labels = {"path": "verdicts.csv", "id": "id", "label": "label", "known_at": "known"} | listed
    entry = {"format": "ledger", "path": "pay.csv", "columns": COLUMNS | {"id": "id"}}
    entry |= {"labels": labels, "external_accounts": ["x"], "label_ratios": [1.0], "seeds": [0]}
    entry |= {"time_unit": "day"}
    (folder / "aml.yaml").write_text(yaml.safe_dump({"datasets": {"bank": entry | settings}}))
    run = start_run(Home(folder / "aml.yaml", folder / "state"), "bank")
    for step in (SourceTables, ValidatedTables, CaseTable, CaseLabels, SplitCases):
        step(run).ensure()
    cases = CaseTable(run).table().with_columns(day=pl.col("time") // 86_400_000_000)
    return SplitCases(run), cases.hstack(SplitCases(run).parts(0))


def days(cases, labelled, label):
    return set(cases["day"].gather(labelled.rows[labelled.labels == label]))


def test_a_dated_report_counts_from_its_date_and_silence_after_the_delay(tmp_path):
    reports = VERDICTS.filter(label=1)
    split, cases = split_of(tmp_path, reports, {"missing": "licit"}, label_delay="30d")
    budget = split.budget(1.0, 0)
    assert split.output().summary["test_from"] == "136"
    assert days(cases, budget.everything, 1) == set(range(136 - 5))
    assert days(cases, budget.everything, 0) == set(range(136 - 30))

    # Where only reports are in, nothing is chosen or measured.
    validation, test = budget.validation, cases.filter(part="test").drop_nulls("label")
    assert days(cases, validation, 1) == days(cases, validation, 0) == set(range(79, 106))
    assert (set(test["day"]), test["label"].mean()) == (set(range(136, 170)), 0.1)
    assert test["mature"].all()

    known = split.every_label()
    assert days(cases, known.train, 1) | days(cases, known.validation, 1) == set(range(200))
    assert days(cases, known.everything, 0) == set(range(170))
    assert known.validation.illicit / len(known.validation) == 0.1


def test_the_delay_holds_nothing_back_where_every_label_is_dated(tmp_path):
    split, cases = split_of(tmp_path, VERDICTS, {}, label_delay="120d")
    everything = split.budget(1.0, 0).everything
    assert days(cases, everything, 1) == days(cases, everything, 0) == set(range(160 - 5))
    assert set(cases.filter("mature", part="test").drop_nulls("label")["day"]) == {*range(160, 200)}


def test_a_random_split_learns_early_reports_and_never_tests_on_them(tmp_path):
    undated_clearances = VERDICTS.with_columns(known=pl.when(label=1).then("known"))
    settings = {"label_delay": "100d", "split": {"protocol": "random"}}
    split, cases = split_of(tmp_path, undated_clearances, {}, **settings)
    budget = split.budget(1.0, 0)
    assert budget.everything.illicit == 0.8 * 200
    assert max(days(cases, budget.everything, 0)) == 99
    assert cases.filter(pl.col("part") != "train")["day"].max() == 99


@pytest.mark.parametrize("protocol", ["temporal", "random"])
@pytest.mark.parametrize("known", [None, 20])
def test_an_accounts_open_verdict_is_never_both_learnt_and_tested(tmp_path, protocol, known):
    reports = pl.DataFrame({"id": [f"a{n}" for n in range(5)], "label": 1})
    reports = reports.with_columns(known=known, start=None, end=None)
    listed = {"missing": "licit", "active_from": "start", "active_to": "end"}
    settings = {"unit": "account", "review_period": "10d", "split": {"protocol": protocol}}
    split, cases = split_of(tmp_path, reports, listed, **settings)
    budget = split.budget(1.0, 0).everything
    learnt = set(cases["account"].gather(budget.rows[budget.labels == 1]))
    tested = set(cases.filter(part="test", label=1)["account"])
    assert len(cases) == 10 * 20
    assert (len(learnt), len(tested)) == ((5, 0) if protocol == "temporal" else (4, 1))
    assert learnt | tested == set(reports["id"])


def test_one_undated_verdict_waits_alone(tmp_path):
    verdicts = VERDICTS.with_columns(known=pl.when(pl.col("id") != "p1500").then("known"))
    split, cases = split_of(tmp_path, verdicts, {}, label_delay="120d")
    assert split.output().summary["test_from"] == "160"
    assert cases.filter(pl.col("label").is_null())["case_id"].to_list() == ["p1500"]
