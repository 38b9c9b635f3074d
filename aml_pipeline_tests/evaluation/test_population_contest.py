"""The promotion rule alone, on simulated populations whose labels the champion chose."""

import numpy as np
import polars as pl
import pytest
from scipy import stats

from aml_pipeline.evaluation.audit.design import draw
from aml_pipeline.evaluation.disagreement import compare_queues
from aml_pipeline.evaluation.illicit_totals import illicit_total
from aml_pipeline.evaluation.population_contest import judge_on_population
from aml_pipeline.evaluation.promotion import Entrant, at_look, judge_challenger
from aml_pipeline.settings.operations import PromotionRule

CASES, ILLICIT, ALERTS = 4000, 160, 120
RULE = at_look(PromotionRule(), 1)


def population(seed, champion, challenger, alerts=(ALERTS, ALERTS), decoys=0):
    """A model's skill is how far illicit cases stand out. The challenger falls for the decoys."""
    rng, truth = np.random.default_rng(seed), np.arange(CASES) < ILLICIT
    shared = rng.normal(size=CASES)
    old, new = (
        skill * truth + 0.6 * shared + 0.8 * rng.normal(size=CASES)
        for skill in (champion, challenger)
    )
    new[ILLICIT + np.argsort(old[ILLICIT:])[:decoys]] = 9
    cases = pl.DataFrame({"owner": np.arange(CASES), "truth": truth.astype(np.int8), "period": 0})
    for model, scores, count in zip(("champion", "challenger"), (old, new), alerts, strict=True):
        is_top = stats.rankdata(-scores, "ordinal") <= count
        columns = {f"{model}_score": stats.norm.cdf(scores / 3), f"{model}_alerted": is_top}
        cases = cases.with_columns(**columns)
    return cases.with_columns(judged=True, raised="champion_alerted")


def reviewed(cases, seed=0, size=300, shadow=True):
    """Investigators answer the champion's alerts, and an audit sample unless its size is 0."""
    cases = cases.with_columns(drawn=False, chance=0.0)
    if size:
        frame = compare_queues(cases).with_columns(
            case_id="owner",
            score="champion_score",
            flagged="champion_alerted",
            alerted="champion_alerted",
            disputed=pl.col("disputed") & shadow,
        )
        cases = draw(frame, size, np.random.default_rng(seed))
    label = pl.when(pl.col("raised") | pl.col("drawn")).then("truth")
    return cases.with_columns(label=label, answered="drawn")


def true_gain(cases):
    """At equal volumes, by plain counting."""
    illicit = cases.filter(truth=1)
    return illicit["challenger_alerted"].sum() - illicit["champion_alerted"].sum()


def passes_on_the_labels_alone(cases):
    known = cases.drop_nulls("label")
    entrants = (
        Entrant(known[f"{model}_score"].to_numpy(), known[f"{model}_alerted"].to_numpy())
        for model in ("champion", "challenger")
    )
    labels, owners = known["label"].to_numpy(), known["owner"].to_numpy()
    return judge_challenger(labels, owners, *entrants, PromotionRule()).passed


@pytest.mark.parametrize("shadow", [True, False])
def test_a_challenger_that_is_only_as_good_is_seldom_promoted(shadow):
    passed, covered = [], []
    for seed in range(50):
        cases = population(seed, 2, 2)
        judgement = judge_on_population(reviewed(cases, seed, shadow=shadow), RULE)
        _, low, high = judgement.figures["gain"]
        passed.append(judgement.passed)
        covered.append(low <= true_gain(cases) <= high)
    assert np.mean(passed) <= 0.025
    assert np.mean(covered) >= 0.95


def test_a_better_challenger_is_promoted_which_the_labels_alone_deny():
    judged = [reviewed(population(seed, 1.5, 2.7), seed) for seed in range(20)]
    assert np.mean([judge_on_population(cases, RULE).passed for cases in judged]) >= 0.9
    unaudited = [reviewed(population(seed, 1.5, 2.7), size=0) for seed in range(5)]
    assert not any(map(passes_on_the_labels_alone, unaudited))


def test_false_alarms_where_the_audit_hardly_looks_are_not_overlooked():
    """This challenger sorts the champion's alerts well, and fills its own with decoys."""
    for seed in range(20):
        cases = population(seed, 2, 3, decoys=70)
        assert true_gain(cases) < 0
        assert not judge_on_population(reviewed(cases, seed, 100, shadow=False), RULE).passed


def test_a_worse_challenger_is_turned_away_for_good():
    judgement = judge_on_population(reviewed(population(0, 2.7, 1.2)), RULE)
    assert (judgement.passed, judgement.undecided) == (False, False)


def test_without_an_audit_the_champions_labels_cannot_tell():
    cases = population(0, 1.5, 2.7)
    judgement = judge_on_population(reviewed(cases, size=0), RULE)
    unreviewed = cases.filter("challenger_alerted", ~pl.col("champion_alerted"))
    assert (judgement.passed, judgement.undecided) == (False, True)
    assert f"no audit speaks for {len(unreviewed)}" in judgement.reason


def test_neither_more_alerts_nor_a_higher_threshold_wins():
    same = population(0, 2, 2, alerts=(60, 200)).with_columns(challenger_score="champion_score")
    same = same.with_columns(
        challenger_alerted=pl.col("champion_score").rank(descending=True) <= 200
    )
    assert not judge_on_population(reviewed(same), RULE).passed
    timid = judge_on_population(reviewed(population(0, 2, 4, alerts=(ALERTS, 10))), RULE)
    assert timid.figures["gain"][1] > 0
    assert not timid.passed
    assert "measurably fewer" in timid.reason


def test_finds_on_one_account_are_no_evidence():
    cases = reviewed(population(0, 1.5, 2.7))
    gained = (pl.col("truth") == 1) & ~pl.col("champion_alerted")
    assert judge_on_population(cases, RULE).passed
    on_one = cases.with_columns(owner=pl.when(gained).then(-1).otherwise("owner"))
    assert not judge_on_population(on_one, RULE).passed


@pytest.mark.parametrize("finds", [0, 3, 20])
def test_a_cells_bounds_are_clopper_and_pearsons(finds):
    """The cell is so large that its answers' own labels do not count."""
    size, labels = 200_000, [1] * finds + [0] * (20 - finds)
    cases = pl.DataFrame({"label": labels + [None] * (size - 20), "owner": np.arange(size)})
    cases = cases.with_columns(answered=pl.col("label").is_not_null(), chance=1e-4, raised=False)
    total = illicit_total(cases, pl.lit(1), 0.025)
    exact = stats.binomtest(finds, 20).proportion_ci(0.95)
    assert total.estimate == pytest.approx(size * finds / 20)
    assert [total.low / size, total.high / size] == pytest.approx(list(exact), abs=0.015)


def test_all_looks_together_keep_to_the_rules_risk():
    risks = [1 - at_look(PromotionRule(), look).confidence for look in range(1, 1000)]
    assert 0.049 < sum(risks) < 0.05
