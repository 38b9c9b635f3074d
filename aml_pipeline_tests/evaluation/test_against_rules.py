"""The comparison with the rules, against hand counts, SciPy and simulated draws."""

import numpy as np
import polars as pl
import pytest
from scipy.stats import binomtest, norm

from aml_pipeline.evaluation.against_rules import AgainstRules, choose_cut
from aml_pipeline.evaluation.shares import measure_share
from aml_pipeline.reports.rules_comparison import comparison_text

# The rules alerted eight of these, and the model's own alerts are its highest three.
CASES = [
    (0.9, "confirmed", ["cash", "speed"]),
    (0.8, "open", None),
    (0.7, "confirmed", None),
    (0.6, "confirmed", ["cash"]),
    (0.5, "cleared", ["speed"]),
    (0.4, "open", None),
    (0.3, "open", ["cash"]),
    (0.25, "cleared", ["cash"]),
    (0.2, "confirmed", ["speed"]),
    (0.1, "open", ["cash", "speed"]),
    (0.05, "cleared", ["speed"]),
]
SCOPE = {"model": "gbdt", "from": "2025-10-01", "cases": 11}


def compared(held_out=(0.3, 0.9), fewest=1, for_us=False):
    cases = pl.DataFrame(CASES, ["score", "outcome", "scenarios"], orient="row")
    cases = cases.with_row_index("rank", 1).with_columns(
        case_id=pl.format("c{}", "rank"), party="rank", alerted=pl.col("rank") <= 3, for_us=for_us
    )
    return AgainstRules(cases, np.array(held_out), 0.05, fewest)


def counts(share):
    return share["count"], share["of"]


def test_the_catch_at_each_volume():
    figures = compared().figures()
    assert figures["rules"] == {"cases": 8, "confirmed": 3, "cleared": 3, "open": 2, "hurried": 0}
    found = [(row["alerts"], *counts(row["found"])) for row in figures["at_volume"]]
    assert found == [(8, 2, 3), (4, 2, 3), (2, 1, 3), (1, 1, 3), (1, 1, 3)]
    assert figures["at_volume"][0]["new"] == {"cases": 3, "confirmed": 1, "cleared": 0, "open": 2}


def test_dropping_by_scenario_keeps_open_alerts_apart():
    dropping = compared().figures()["droppable"]
    found = [
        (*counts(row["dropped"]), *counts(row["missed"]), row["dropped_open"])
        for row in (dropping, *dropping["scenarios"])
    ]
    assert found == [(4, 8, 1, 3, 1), (2, 5, 0, 2, 1), (3, 5, 1, 2, 1)]
    assert [row["scenario"] for row in dropping["scenarios"]] == ["cash", "speed"]
    assert not dropping["miss_rate_shown"]
    assert list(compared().listed.filter(finding="drop")["case_id"]) == ["c8", "c9", "c10", "c11"]


def test_nothing_is_dropped_without_labels_to_choose_a_cut_on():
    figures = compared(held_out=()).figures()
    assert counts(figures["droppable"]["dropped"]) == (0, 8)
    assert "no confirmed alert to choose a cut on" in comparison_text(SCOPE | figures)


def test_new_alerts_are_unverified_until_reviewed():
    new = compared().figures()["new"]
    assert (new["cases"], new["unverified"], counts(new["confirmed"])) == (2, 1, (1, 1))


def test_verdicts_that_our_alerts_hurried_are_owned_up_to():
    figures = compared(for_us=pl.col("rank") <= 3).figures()
    assert "may have led to 1 of the confirmed cases" in comparison_text(SCOPE | figures)


def test_few_reports_give_counts_and_intervals_but_no_figure():
    figures = compared(fewest=20).figures()
    assert not figures["checked"]
    assert figures["at_volume"][0]["found"]["share"] is None
    text = comparison_text(SCOPE | figures)
    assert "too few to claim a figure" in text
    assert "2 of 3 (9% to 100%)" in text


@pytest.mark.parametrize(("count", "cases"), [(0, 14), (14, 14), (9, 14), (120, 400)])
def test_separate_parties_give_the_exact_binomial_interval(count, cases):
    share = measure_share(np.arange(cases) < count, np.arange(cases), 1)
    assert share["interval"] == pytest.approx(list(binomtest(count, cases).proportion_ci()))


@pytest.mark.parametrize("rate", [0.5, 0.9])
@pytest.mark.parametrize(("parties", "alike"), [(6, 1.0), (6, 0.0), (30, 0.7)])
def test_intervals_cover_when_parties_recur(rate, parties, alike):
    rng, covered = np.random.default_rng(0), []
    for _ in range(400):
        party = np.repeat(np.arange(parties), rng.integers(1, 5, parties))
        shared, own = rng.normal(size=parties)[party], rng.normal(size=len(party))
        hits = np.sqrt(alike) * shared + np.sqrt(1 - alike) * own < norm.ppf(rate)
        low, high = measure_share(hits, party, 1)["interval"]
        covered.append(low <= rate <= high)
    assert np.mean(covered) >= 0.95


@pytest.mark.parametrize(("reports", "expected"), [(39, 0.05), (70, 3 / 71), (9, 0.1)])
def test_a_cut_misses_later_cases_at_the_stated_rate(reports, expected):
    """With uniform scores, the cut itself is the chance that a later case falls below it."""
    rng = np.random.default_rng(0)
    cuts = [choose_cut(rng.random(reports), 0.05) for _ in range(4000)]
    assert np.mean(cuts) == pytest.approx(expected, abs=0.004)
