"""A bank whose investigators review only what they are sent, and a challenger in the shadow."""

import polars as pl
import pytest

import aml_pipeline
from aml_pipeline.admission.start import start_run
from aml_pipeline.evaluation.promotion import Entrant, judge_challenger
from aml_pipeline.governance.evidence import Evidence
from aml_pipeline.governance.prune import prune
from aml_pipeline.model.archive import Archive
from aml_pipeline.model.samples import audit_samples, scan_frame
from aml_pipeline.scoring.shadow_records import SHADOW, disputed_cases, standing_shadows
from aml_pipeline.settings.operations import PromotionRule
from aml_pipeline_tests.banks import DAYS, bank_home, date_of, day
from aml_pipeline_tests.retail_banks import retail_home
from aml_pipeline_tests.runs import aml, train

pytestmark = pytest.mark.usefixtures("blank_charts")

WORST = {"gbdt": {"trees": 1, "fixed_trees": 1, "leaves": 2}}
MIDDLING = {"gbdt": {"trees": 2, "fixed_trees": 2, "leaves": 3}}
BEST = {"gbdt": {"trees": 60}}
SETTINGS = {
    "columns.label": None,
    "columns.typology": None,
    "labels": {"path": "verdicts", "id": "id", "label": "label", "of": "payment"},
    "alerts": {"budget": 12, "threshold": "none"},
    "promotion": "auto",
    "shadow": {"enabled": True},
}


def truth():
    rows = pl.concat(map(day, range(DAYS)))
    return rows.select(id="payment_id", truth=pl.col("is_laundering").cast(pl.Int8))


def arrive(home, days):
    rows = pl.concat(map(day, days)).drop("is_laundering", "typology")
    rows.write_csv(home.settings_file.parent / "days" / f"{days.start:02}.csv")


def fill_in(sheet):
    verdict = pl.when(truth=1).then(pl.lit("illicit")).otherwise(pl.lit("licit"))
    rows = pl.read_csv(sheet, infer_schema=False).join(truth(), "id", maintain_order="left")
    rows.with_columns(label=verdict).drop("truth").write_csv(sheet)


def new_bank(folder, days, **settings):
    """Its past was reviewed in full, and its first champion is a middling model."""
    home = bank_home(folder, 0, **SETTINGS | settings)
    arrive(home, range(days))
    (folder / "verdicts").mkdir()
    past = pl.concat(map(day, range(days))).select(id="payment_id")
    past.write_csv(folder / "verdicts" / "past.csv")
    fill_in(folder / "verdicts" / "past.csv")
    run(home, MIDDLING)
    return home


def run(home, overrides):
    return train(home, overrides, select=["champion"])["champion"]["decision"]


def nights(home, days):
    """The days arrive and are scored, and every alert is reviewed. Returns what was said."""
    folder = home.settings_file.parent
    arrive(home, days)
    said = aml(home, "score", "bank", "--out", folder / "night.csv", check=True).stderr
    sheet = folder / "verdicts" / f"alerts-{days.start}.csv"
    since = "--since", date_of(days.start)
    aml(home, "alerts", "bank", "--verdicts", "--out", sheet, *since, check=True)
    fill_in(sheet)
    return said


def audit(home, days):
    sheet = home.settings_file.parent / "verdicts" / f"audit-{days.start}.csv"
    options = "--purpose", "audit", "--size", 250, "--seed", 0, "--since", date_of(days.start)
    aml(home, "sample", "bank", *options, "--out", sheet, check=True)
    fill_in(sheet)


def both_models(home):
    """Each shadowed case with its truth, the champion's `alerted` and the challenger's `new_*`."""
    records = standing_shadows(Archive(home, "bank")).values()
    shadow = pl.concat(pl.read_parquet(record.path(SHADOW)) for record in records)
    issued = aml_pipeline.load("bank", "scores", home.settings_file).collect()
    new = shadow.select("case_id", new_score="score", new_alerted="would_alert")
    return issued.join(new, "case_id").join(truth().rename({"id": "case_id"}), "case_id")


def true_gain(cases):
    illicit = cases.filter(truth=1)
    return illicit["new_alerted"].sum() - illicit["alerted"].sum()


def judged_on_reviewed_alerts(cases):
    """What the rule for complete labels makes of the labels that the champion chose."""
    known = cases.filter("alerted")
    old, new = (
        Entrant(known[f"{prefix}score"].to_numpy(), known[f"{prefix}alerted"].to_numpy())
        for prefix in ("", "new_")
    )
    labels = known["truth"].to_numpy()
    return judge_challenger(labels, known["case_id"].to_numpy(), old, new, PromotionRule())


def test_a_worse_challenger_is_turned_away_and_a_better_one_is_promoted(tmp_path):
    home, first, second = new_bank(tmp_path, 14), range(14, 26), range(26, DAYS)
    archive = Archive(home, "bank")

    run(home, WORST | {"promotion_rule": {"min_roc_auc": 0}})
    nights(home, first)
    worse = both_models(home)
    assert true_gain(worse) < 0
    audit(home, first)

    # One run turns the worse challenger away, and puts its own model in the shadow.
    said = run(home, BEST)
    ruling = archive.standing().latest[2]
    assert (ruling["passed"], ruling["undecided"]) == (False, False), said
    assert (archive.standing().champion, archive.standing().challenger) == (1, 3)
    refitted = archive.models[3].summary
    assert (
        refitted["labels"]
        == aml_pipeline.load("bank", "labels", home.settings_file)
        .select(pl.col("id").n_unique())
        .collect()
        .item()
    )
    assert disputed_cases(archive).is_empty()

    said = nights(home, second)
    better = both_models(home)
    assert better["period"].min() == date_of(second.start)
    added = better.filter("new_alerted", ~pl.col("alerted"))
    assert f"and add {len(added)}." in said
    assert true_gain(better) > 0
    assert "measurably fewer" in judged_on_reviewed_alerts(better).reason

    # Retraining neither decides on the champion's own labels, nor replaces the challenger.
    said = run(home, WORST)
    assert "cannot tell" in said
    assert "aml sample bank --purpose audit" in said
    assert (archive.standing().challenger, len(archive.models.all())) == (3, 3)
    # Nor is silence trusted, where every report comes from an alert.
    silence = {"labels.missing": "licit"}
    train(home, silence, select=["split"])
    silent = start_run(home, "bank", overrides=silence)
    assert Evidence(silent, refitted["fitted_until"]).basis == "alerts"
    assert Evidence(silent, archive.models[1].summary["fitted_until"]).basis == "audit"
    prune(home, dry_run=False)

    audit(home, second)
    frame = scan_frame(audit_samples(archive)[-1]).filter(~pl.col("flagged")).collect()
    is_added = frame["case_id"].is_in(added["case_id"].implode())
    assert frame.filter(is_added)["chance"].min() > frame.filter(~is_added)["chance"].max()

    run(home, WORST | {"shadow.refit": False})
    assert archive.standing().champion == 3
    figures = archive.standing().latest[3]["figures"]
    assert figures["cases"] == len(better)
    assert 0 < figures["gain"][1] <= true_gain(better) <= figures["gain"][2]
    for table in ("scores", "alerts"):
        issued = aml_pipeline.load("bank", table, home.settings_file).collect()
        assert issued["model_version"].unique().to_list() == [1]


def test_the_rules_labels_decide_among_the_rules_cases_and_say_so(tmp_path):
    home = retail_home(tmp_path, promotion_rule={"min_roc_auc": 0})
    assert "cases that the rules raised" in run(home, WORST)
    said = run(home, BEST)
    assert "challenged: average precision" in said
    assert "cases that the rules raised" in said
    challenge = Archive(home, "bank").standing().challenge
    assert challenge["figures"]["challenger"] > challenge["figures"]["champion"]
    assert challenge["undecided"] != challenge["passed"]
