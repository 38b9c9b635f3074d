import numpy as np
import polars as pl
import pytest
from sklearn.metrics import f1_score

from aml_pipeline.cases.build import CaseRecipe
from aml_pipeline.errors import UserError
from aml_pipeline.evaluation.budgets import Budget, folds
from aml_pipeline.evaluation.knowledge import UNKNOWN
from aml_pipeline.evaluation.splits import TEST, TRAIN, VALIDATION, Split
from aml_pipeline.settings.clock import DAY, Clock
from aml_pipeline.settings.pipeline import Settings
from aml_pipeline.settings.sources import Source

DAYS = np.repeat(np.arange(100), 20)
LABELS = (np.arange(2000) % 10 == 0).astype(np.int8)
WINDOWS = {"validation_from": 60, "test_from": 80}


def make_split(days=DAYS, part=None, source="graph", review_period=None, **settings):
    cases = pl.DataFrame({"case_id": np.arange(len(days)), "time": days * DAY, "part": part})
    labels = pl.DataFrame({"row": np.arange(len(days)), "label": LABELS[: len(days)]})
    labels = labels.with_columns(dated=False, open_ended=False)
    recipe = CaseRecipe(
        unit="node", labelled="node", clock=Clock(False), links={}, review_period=review_period
    )
    all_settings = Settings(source=Source(format=source), **settings)
    return Split(cases, lambda time: labels, int(days[-1]) * DAY, recipe, all_settings)


def counts(budget):
    return {(part, label): n for part, label, n in budget.group_by("part", "label").len().rows()}


def test_budgets_are_stratified_nested_and_seeded():
    split = make_split(split=WINDOWS)
    small, large = split.budget(0.1, 0), split.budget(0.5, 0)
    assert counts(small) == {
        (TRAIN, 0): 108,
        (TRAIN, 1): 12,
        (VALIDATION, 0): 36,
        (VALIDATION, 1): 4,
    }
    assert set(small["row"]) < set(large["row"]) < set(range(1600))
    assert small.equals(make_split(split=WINDOWS).budget(0.1, 0))
    assert not small.equals(split.budget(0.1, 1))


@pytest.mark.parametrize(("largest", "tested"), [(0.2, 1600), (1.0, 400)])
def test_random_protocol_tests_on_what_the_largest_budget_leaves(largest, tested):
    split = make_split(split={"protocol": "random"}, label_ratios=[0.05, largest])
    small, large, parts = split.budget(0.05, 3), split.budget(largest, 3), split.parts(3)
    assert (len(small), small["label"].sum()) == (100, 10)
    assert set(small["row"]) < set(large["row"]) == set(np.flatnonzero(parts != TEST))
    assert (np.sum(parts == TEST), LABELS[parts == TEST].mean()) == (tested, 0.1)


def test_hindsight_is_left_out_at_the_end_of_each_window():
    split = make_split(split=WINDOWS, hindsight="7d")
    assert set(DAYS[split.budget(1.0, 0)["row"]]) == {*range(53), *range(60, 73)}
    assert split.windows.visible_until == 73 * DAY


def test_labels_wait_for_their_delay():
    split = make_split(split=WINDOWS, label_delay="10d")
    assert DAYS[split.budget(1.0, 0)["row"]].max() == 69
    assert set(DAYS[split.labels == UNKNOWN]) == set(range(90, 100))


def test_every_label_includes_the_test_window_and_validates_on_the_last_quarter():
    budget = Budget.of(make_split(label_delay="20d").every_label())
    assert budget.everything.rows.tolist() == list(range(1600))
    assert set(DAYS[budget.validation.rows]) == set(range(60, 80))
    assert len(make_split(split=WINDOWS).every_label()) == 2000


def test_windows_start_with_a_review_period():
    split = make_split(days=DAYS // 7 * 7 + 6, review_period=7 * DAY, hindsight="3d", split=WINDOWS)
    assert (split.windows.validation_from, split.windows.visible_until) == (56 * DAY, 74 * DAY)
    assert DAYS[split.budget(1.0, 0)["row"]].max() == 69


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({}, (60, 80)),
        ({"label_delay": "20d"}, (33, 64)),
        ({"days": np.repeat(np.arange(1, 50), 20), "source": "elliptic"}, (28, 35)),
    ],
)
def test_default_windows(arguments, expected):
    windows = make_split(**arguments).windows
    assert (windows.validation_from / DAY, windows.test_from / DAY) == expected


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"days": np.zeros(50, int)}, "several times"),
        ({"split": {"test_from": 400}}, "run from 0 to 99"),
        ({"split": {"test_from": "2022-01-01"}}, "need a number"),
        ({"label_delay": "200d"}, "mature"),
        ({"split": {"protocol": "given"}}, "no parts"),
    ],
)
def test_an_impossible_split_says_why(arguments, message):
    with pytest.raises(UserError, match=message):
        make_split(**arguments).parts(0)


def test_given_parts_are_kept():
    names = np.array(["test", "train", "validation"])[np.arange(2000) % 3]
    split = make_split(part=names, split={"protocol": "given"})
    assert set(names[split.budget(1.0, 0)["row"]]) == {"train", "validation"}
    assert ((split.parts(0) == TEST) == (names == "test")).all()


def test_a_small_budget_holds_nothing_out():
    split = make_split(split=WINDOWS)
    small, large = Budget.of(split.budget(0.45, 0)), Budget.of(split.budget(0.5, 0))
    assert (small.validation, len(small.train)) == (None, 720)
    assert (large.validation.illicit, len(large.train)) == (20, 600)
    assert small.threshold(None, np.linspace(0, 1, 9)) == 0.5
    assert "0 illicit" in Budget.of(split.budget(0.002, 0)).reason_to_skip


def recurring_nodes(labels, open_ended, part=None, **settings):
    """200 nodes with a case on each of 10 days."""
    node, day = np.tile(np.arange(200), 10), np.repeat(np.arange(10), 200)
    cases = pl.DataFrame({"time": day * DAY, "account_code": node, "part": part})
    known = pl.DataFrame({"row": range(2000), "label": labels})
    known = known.with_columns(dated=False, open_ended=open_ended).drop_nulls()
    recipe = CaseRecipe(unit="node", labelled="node", clock=Clock(False), links={}, per_time=True)
    all_settings = Settings(source=Source(format="graph"), **settings)
    return Split(cases, lambda time: known, 9 * DAY, recipe, all_settings), node, day


@pytest.mark.parametrize("counted", ["all", "training"])
def test_a_random_split_keeps_a_node_whole_although_its_label_changes(counted):
    labels = (np.random.default_rng(0).random(2000) < 0.05).astype(np.int8)
    settings = {"label_ratios": [0.13, 0.47], "evaluation": {"refit": False}}
    split, node, _ = recurring_nodes(
        labels, False, split={"protocol": "random", "ratio_counts": counted}, **settings
    )
    parts = split.parts(0)
    assert all(len(set(parts[node == number])) == 1 for number in range(200))
    assert all(set(labels[parts == part]) == {0, 1} for part in (TRAIN, VALIDATION, TEST))
    small, large = (split.budget(ratio, 0).filter("counted")["row"] for ratio in (0.13, 0.47))
    assert set(small) < set(large) <= set(np.flatnonzero(parts != TEST))
    assert len(large) == pytest.approx(0.47 * 2000, abs=20)


@pytest.mark.parametrize(
    "split", [{"protocol": "given"}, {"validation_from": 5, "test_from": 8}], ids=str
)
def test_a_verdict_on_a_whole_node_is_not_both_learnt_and_tested(split):
    # Nodes from 100 on have no label before day 8.
    labels = [row % 2 if row % 200 < 100 or row >= 1600 else None for row in range(2000)]
    part = ["train"] * 1600 + ["test"] * 400
    made, node, day = recurring_nodes(labels, True, part, split=split)
    tested = (made.parts(0) == TEST) & (made.labels >= 0)
    np.testing.assert_array_equal(tested, (node >= 100) & (day >= 8))


def test_the_threshold_is_midway_below_the_best_f1():
    budget = Budget.of(make_split(split=WINDOWS).budget(1.0, 0))
    labels = budget.validation.labels
    scores = np.random.default_rng(0).normal(2.0 * labels)
    best = max(scores, key=lambda cut: f1_score(labels, scores >= cut))
    assert budget.threshold(scores, scores) == (best + scores[scores < best].max()) / 2


def test_a_rare_class_is_cut_at_its_prevalence():
    table = pl.DataFrame({"row": range(200), "label": [1] * 4 + [0] * 196, "part": TRAIN})
    scores = np.linspace(0, 0.1, 1000)
    assert np.sum(scores >= Budget.of(table).threshold(None, scores)) == 20


def test_labels_that_were_picked_for_review_do_not_set_everyones_prevalence():
    table = pl.DataFrame({"row": range(1000), "label": [1] * 40 + [0] * 960, "part": TRAIN})
    out_of_fold = np.where(table["label"], 0.75, 0.25)
    everyone = np.concatenate([out_of_fold, np.linspace(0, 0.1, 9000)])
    assert np.sum(everyone >= Budget.of(table).threshold(out_of_fold, everyone)) == 40


def test_early_reports_do_not_raise_the_prevalence():
    table = pl.DataFrame({"row": range(220), "label": [1] * 4 + [0] * 196 + [1] * 20})
    table = table.with_columns(part=TRAIN, mature=pl.col("row") < 200)
    scores = np.linspace(0, 0.1, 1000)
    assert np.sum(scores >= Budget.of(table).threshold(None, scores)) == 20


def test_folds_are_stratified_and_cover_every_label_once():
    labelled = Budget.of(make_split(split=WINDOWS).budget(0.1, 0)).everything
    masks = list(folds(labelled, 4))
    assert (np.sum(masks, axis=0) == 1).all()
    assert [labelled[mask].illicit for mask in masks] == [4] * 4


def papers_split(ratios, **split):
    split |= {"ratio_counts": "training"}
    return make_split(split=split, label_ratios=ratios, evaluation={"refit": False})


@pytest.mark.parametrize(("largest", "tested"), [(0.2, 1400), (1.0, 400)])
def test_the_papers_ratio_counts_training_labels_only(largest, tested):
    split = papers_split([0.01, largest], protocol="random")
    small, large, parts = split.budget(0.01, 3), split.budget(largest, 3), split.parts(3)
    held_out = {(VALIDATION, 0): 180, (VALIDATION, 1): 20}
    assert counts(small) == {(TRAIN, 0): 18, (TRAIN, 1): 2} | held_out
    assert set(small["row"]) < set(large["row"]) == set(np.flatnonzero(parts != TEST))
    assert np.sum(parts == TEST) == tested


def test_labels_that_the_ratio_does_not_count_are_never_trained_on():
    budget = Budget.of(papers_split([0.1], validation_from=75, test_from=80).budget(0.1, 0))
    assert (len(budget.train), len(budget.validation), budget.validation.illicit) == (150, 100, 10)
    assert "0 illicit" in Budget.of(papers_split([1], **WINDOWS).budget(0.002, 0)).reason_to_skip
    with pytest.raises(ValueError, match="refit"):
        make_split(split={"ratio_counts": "training"})
