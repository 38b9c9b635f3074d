"""An audit's draw and its estimates, on populations whose truth is known."""

import numpy as np
import polars as pl
import pytest
from scipy.stats import beta

from aml_pipeline.errors import UserError
from aml_pipeline.evaluation.audit.design import draw
from aml_pipeline.evaluation.audit.estimates import estimate
from aml_pipeline.evaluation.audit.pooling import pool
from aml_pipeline_tests.evaluation.populations import Kind, true_figures

SMALL = {"cases": 3000, "illicit": 100, "flagged": 80}


def audit(cases, size, seed, answered=True):
    """A sample's frame, and the answers on those of its rows that are `answered`."""
    frame = draw(cases, size, np.random.default_rng(seed))
    answers = frame.filter("drawn", answered).select("case_id", label="truth").drop_nulls()
    return frame.lazy(), answers


def estimated(cases, *audits):
    return estimate(cases.join(pool(list(audits)), "case_id").with_columns(stands_for=1))


def assert_covers(cases, audits_of_seed, repeats=40):
    found = [estimated(cases, *audits_of_seed(seed)) for seed in range(repeats)]
    for name, truth in true_figures(cases).items():
        value, low, high = np.array([one[name] for one in found]).T
        assert np.mean((low <= truth) & (truth <= high)) >= 0.9, name
        assert value.mean() == pytest.approx(truth, abs=0.06), name
        assert np.mean(high - low) < 0.65, name


def test_every_case_is_drawn_as_often_as_its_recorded_chance_says():
    cases = Kind(cases=400, illicit=20, flagged=16).population()
    frames = [draw(cases, 100, np.random.default_rng(seed)) for seed in range(200)]
    assert {frame["drawn"].sum() for frame in frames} == {100}
    shares = pl.concat(frames).group_by("case_id").agg(pl.mean("drawn", "chance"))
    assert len(shares) == 400
    assert shares["chance"].min() > 0.15
    assert np.abs(shares["drawn"] - shares["chance"]).max() < 0.14  # four standard errors
    shuffled = cases.sample(fraction=1, shuffle=True, seed=1)
    assert draw(shuffled, 100, np.random.default_rng(0)).equals(frames[0])


@pytest.mark.parametrize(("flagged", "size"), [(0, 50), (1, 2), (300, 50), (20, 5000)])
def test_a_sample_has_its_size_wherever_the_line_is(flagged, size):
    cases = Kind(cases=300, illicit=20, flagged=flagged).population()
    frame = draw(cases, size, np.random.default_rng(0))
    assert frame["drawn"].sum() == min(size, 300)
    assert frame["chance"].min() > 0
    assert frame.filter("drawn")["flagged"].n_unique() == cases["flagged"].n_unique()


def test_a_sample_too_small_for_its_strata_is_refused():
    with pytest.raises(UserError, match="--size must be at least 2"):
        draw(Kind(**SMALL).population(), 1, np.random.default_rng(0))


def test_disputed_cases_have_a_higher_chance_wherever_they_score():
    cases = Kind().population().with_columns(disputed=pl.int_range(pl.len()) % 20 == 0)
    frame = draw(cases, 600, np.random.default_rng(0))
    before = frame.with_columns(pl.when(~pl.col("disputed")).then("chance").forward_fill())
    disputed, neighbours = (f.filter("disputed", ~pl.col("flagged")) for f in (frame, before))
    assert (disputed["chance"] > neighbours["chance"]).mean() > 0.99  # but for a band's first
    assert disputed["chance"].min() > 5 * frame["chance"].min()


@pytest.mark.parametrize(
    "kind",
    [
        Kind(**SMALL),
        Kind(**SMALL, separation=1.5),
        Kind(**SMALL | {"flagged": 50}, hidden=0.45),
        Kind(**SMALL | {"flagged": 400}, hidden=0.1),
        Kind(**SMALL, undecidable=80),
    ],
    ids=["good", "poor", "hidden at the bottom", "low threshold", "undecidable cases"],
)
def test_the_intervals_cover_the_truth(kind):
    cases = kind.population()
    assert_covers(cases, lambda seed: [audit(cases, 300, seed)])


def test_they_cover_it_for_a_model_that_did_not_make_the_strata():
    cases = Kind(**SMALL, separation=3).population()
    other = Kind(**SMALL, separation=2.5).population(seed=1).with_columns(cases["case_id"])
    assert_covers(cases, lambda seed: [audit(other, 400, seed)])


def test_they_cover_it_for_overlapping_samples_of_which_one_is_partly_filled_in():
    cases = Kind(**SMALL, hidden=0.1).population().sort("case_id")
    assert_covers(
        cases,
        lambda seed: [
            audit(cases.head(2000), 300, [seed, 1]),
            audit(
                cases.tail(2000), 450, [seed, 2], answered=pl.int_range(2000).shuffle(seed) < 700
            ),
        ],
    )


def test_a_census_gives_the_truth_without_doubt():
    cases = Kind(cases=300, illicit=40, flagged=30, separation=2).population()
    found = estimated(cases, audit(cases, 300, 0))
    for name, truth in true_figures(cases).items():
        assert found[name] == pytest.approx([truth] * 3)


def test_without_a_find_below_the_line_recall_still_allows_three_in_n():
    cases = Kind(cases=20_100, illicit=100, flagged=100, separation=20).population()
    is_answered = pl.col("flagged") | (pl.int_range(pl.len()) % 100 == 0)
    cases = cases.with_columns(
        chance=pl.when("flagged").then(1).otherwise(0.01),
        label=pl.when(is_answered).then("truth"),
        asked=is_answered,
        stands_for=1,
    )
    hidden = 20_000 * beta.ppf(0.95, 1, 200)  # Clopper and Pearson's bound for 0 of 200
    assert estimate(cases)["recall"] == pytest.approx([1, 100 / (100 + hidden), 1], abs=0.02)


def test_blank_rows_below_the_line_are_not_taken_for_licit():
    cases = Kind(**SMALL).population()
    found = estimated(cases, audit(cases, 300, 0, answered=pl.col("flagged")))
    assert found["recall"] is None
    assert found["precision"][1] <= true_figures(cases)["precision"] <= found["precision"][2]


def test_no_figure_lies_outside_what_the_known_verdicts_allow():
    row = pl.int_range(1000)
    is_answered = row.is_between(10, 29) | (row >= 960)
    cases = pl.select(flagged=row < 79, truth=row.is_between(10, 80).cast(pl.Int8)).with_columns(
        known=pl.when(row <= 80).then("truth"),
        label=pl.when(is_answered).then("truth"),
        chance=pl.when("flagged").then(20 / 79).otherwise(40 / 921),
        asked=is_answered,
        stands_for=1,
    )
    found = estimate(cases)
    assert found["precision"] == pytest.approx([69 / 79] * 3)
    value, low, high = found["recall"]
    assert low < 0.7
    assert value == high == pytest.approx(69 / 71)
    # The audit's answer stands for its own case.
    cleared = cases.with_columns(known=pl.when(row == 10).then(0).otherwise("known"))
    assert estimate(cleared) == found


def test_selected_verdicts_cost_no_coverage_and_bring_the_estimates_nearer():
    cases = Kind(**SMALL, hidden=0.1).population()
    is_ruled = pl.int_range(pl.len()) % pl.when(truth=1).then(2).otherwise(20) == 0
    judged = cases.with_columns(known=pl.when(is_ruled | pl.col("flagged")).then("truth"))
    audits = [audit(cases, 300, seed) for seed in range(40)]
    assert_covers(judged, lambda seed: [audits[seed]])
    truth = true_figures(cases)["recall"]
    plain, limited = (
        np.array([estimated(one, drawn)["recall"][0] for drawn in audits]) - truth
        for one in (cases, judged)
    )
    assert np.abs(limited).mean() < np.abs(plain).mean()
    assert abs(limited.mean()) < 0.03
