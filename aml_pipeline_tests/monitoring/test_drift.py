"""Drift on banks with weekends and paydays, from a model that the product trained."""

import numpy as np
import polars as pl
import pytest

from aml_pipeline.cases.build import CaseRecipe
from aml_pipeline.features.table import Feature
from aml_pipeline.model.card import Card
from aml_pipeline.model.reference import Reference
from aml_pipeline.monitoring.drift import DriftJudge
from aml_pipeline.settings.clock import DAY
from aml_pipeline.settings.operations import DriftSettings
from benchmarks.monitoring import banks
from benchmarks.quality.drift import Watch


def distance(then, now):
    """The PSI and the change in missing share of a graph's only feature."""
    reference = Reference.fit(then[:, None], then, np.arange(len(then)))
    card = Card.model_construct(
        reference=reference,
        features=[Feature("x", "family", "")],
        cases=CaseRecipe.model_construct(unit="node"),
    )
    profile = reference.profile(0, now[:, None], np.arange(len(now)), now, {})
    found = DriftJudge(card).measure([profile])["families"]["family"]
    return found["psi"], found["missing_change"]


def test_psi_by_hand():
    then, now = np.repeat([0.0, 1.0], [800, 200]), np.repeat([0.0, 1.0], [5000, 5000])
    expected = (0.5 - 0.8) * np.log(0.5 / 0.8) + (0.5 - 0.2) * np.log(0.5 / 0.2)
    assert distance(then, now) == pytest.approx((expected, 0), abs=1e-3)


def test_small_periods_of_the_same_data_do_not_drift():
    rng = np.random.default_rng(0)
    then = rng.normal(size=20_000)
    assert np.mean([distance(then, rng.normal(size=100))[0] for _ in range(50)]) < 0.03


def test_missing_values_count():
    index, change = distance(np.arange(100.0), np.r_[np.arange(100.0), [np.nan] * 100])
    assert change == pytest.approx(0.5)
    assert index > 1


def test_the_loss_of_a_nearly_constant_value_counts():
    assert distance(np.repeat([0.0, 1.0], [5, 95]), np.zeros(100))[0] > 1


@pytest.fixture(scope="module")
def watch(tmp_path_factory):
    folder = tmp_path_factory.mktemp("drift")
    bank = banks.paydays(folder, seed=0)
    steady = bank.with_newcomers(doubled_from=999).filter(pl.col("day") < 100)
    return Watch.train(folder, bank, steady)


@pytest.fixture(scope="module")
def steady(watch):
    return watch.profiles(watch.bank.with_newcomers(doubled_from=999), range(48, 100))


def test_weekends_paydays_and_a_filling_look_back_are_quiet(watch, steady):
    assert max(period.cases for period in steady) > 4 * min(period.cases for period in steady)
    assert sum(map(bool, watch.alarms(steady, len(steady)))) <= 1


@pytest.mark.parametrize("word", banks.CHANGES)
def test_a_real_change_is_named_within_three_periods(watch, steady, word):
    changed = watch.profiles(banks.CHANGES[word](watch.bank, 58), range(58, 61))
    assert word in str(watch.alarms(steady[:10] + changed, 3))
    assert word not in str(watch.alarms(steady[:13], 3))


@pytest.mark.parametrize(("rows", "periods"), [(82, 1), (20, 3)])
def test_small_periods_in_cents_are_named_alone_or_pooled(watch, steady, rows, periods):
    is_kept = (pl.col("day") < 58) | (pl.int_range(pl.len()).over("day") < rows)
    few = banks.CHANGES["amount"](watch.bank, 58).filter(is_kept)
    changed = watch.profiles(few, range(58, 58 + periods))
    assert "amount has PSI" in str(watch.alarms(steady[:10] + changed, 1))


def test_a_healthy_period_after_a_fault_is_quiet(watch, steady):
    faulty = watch.profiles(banks.CHANGES["channel"](watch.bank, 58), range(58, 61))
    assert watch.alarms(steady[:10] + faulty + steady[13:15], 1) == [[]]


def test_a_model_without_training_periods_still_names_a_lasting_change(watch):
    card = watch.package.card
    stored = Reference(features=card.reference.features, score=card.reference.score)
    judge = DriftJudge(card.model_copy(update={"reference": stored}))
    changed = watch.profiles(banks.CHANGES["amount"](watch.bank, 58), range(58, 61))
    assert "amount has PSI" in str(judge.judge(changed, DAY, DriftSettings()).feature_drift)
