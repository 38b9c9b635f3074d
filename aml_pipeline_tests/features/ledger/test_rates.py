import re

import numpy as np
import polars as pl
import pytest
import yaml

from aml_pipeline.admission.start import start_run
from aml_pipeline.alerts.reasons import explain_targets
from aml_pipeline.catalog import data_entries
from aml_pipeline.errors import UserError
from aml_pipeline.features.ledger.build import fit_plan
from aml_pipeline.features.ledger.money import is_money
from aml_pipeline.features.ledger.rates import complete_rates
from aml_pipeline.model.archive import Archive
from aml_pipeline.settings.clock import DAY, FOREVER
from aml_pipeline.settings.features import FeatureSettings
from aml_pipeline.sources.formats import read_source
from aml_pipeline.training.features import PLAN, Features
from aml_pipeline_tests.features.ledger.ledgers import (
    all_accounts,
    all_payments,
    ledger_of,
    plan_for,
    random_payments,
)
from aml_pipeline_tests.released import released_home


def ledger_with(**columns):
    rows = pl.DataFrame({"sender": "a", "receiver": "b", "amount": 1.0} | columns)
    return ledger_of(rows.with_columns(time=pl.int_range(pl.len())))


def plan_of(ledger, until=FOREVER, **rates):
    return fit_plan(ledger, until, FeatureSettings(exchange_rates=rates), hindsight=0)


def test_currencies_convert_at_the_rates_that_the_ledger_implies():
    ledger = ledger_with(
        amount=[10.0, 20.0, 30.0, 100.0, 3_000.0, 7.0, 7.0],
        currency=["EUR", "EUR", "EUR", "SEK", "JPY", "NEW", "NEW"],
        amount_received=[10.0, 20.0, 300.0, 1_500.0, 3_000.0, 50.0, 7.0],
        currency_received=["EUR", "EUR", "SEK", "JPY", "JPY", "SEK", "NEW"],
    )
    plan = plan_of(ledger, until=5)
    assert plan.money.rates == pytest.approx({"EUR": 1, "SEK": 0.1, "JPY": 1 / 150})
    table = all_payments(ledger, plan)
    np.testing.assert_allclose(table["amount"], [10, 20, 30, 10, 20, 5, np.nan])
    np.testing.assert_allclose(table["sender_sent_sum_1m"], [10, 30, 60, 70, 90, 95, 95])
    assert list(table["converted"]) == [0, 0, 1, 1, 0, 1, 0]
    assert list(table["paid in (other)"]) == [0, 0, 0, 0, 0, 1, 1]


def test_given_rates_win_over_implied_ones():
    ledger = ledger_with(
        currency=["EUR", "SEK"], amount_received=[10.0, 5.0], currency_received=["SEK", "JPY"]
    )
    rates = plan_of(ledger, EUR=2, SEK=0.5).money.rates
    assert rates == pytest.approx({"EUR": 2, "SEK": 0.5, "JPY": 0.1})


@pytest.mark.parametrize(
    ("currencies", "given", "asked"),
    [
        (["GBP", "GBP", "USD"], {}, {"GBP": 1, "USD": "RATE"}),
        (["EUR", "NO", "a, b"], {"EUR": 1}, {"EUR": 1, "NO": "RATE", "a, b": "RATE"}),
        (["Euro"], {"EUR": 1}, {"EUR": 1, "Euro": "RATE"}),
    ],
)
def test_a_missing_rate_is_asked_for_with_a_line_to_fill_in(currencies, given, asked):
    with pytest.raises(UserError, match="no exchange rate for") as refusal:
        plan_of(ledger_with(currency=currencies), **given)
    assert yaml.safe_load(str(refusal.value).splitlines()[-1]) == {"features.exchange_rates": asked}


def test_one_currency_needs_no_rate():
    assert plan_of(ledger_with(currency=["GBP"])).money.rates == {"GBP": 1}
    assert plan_of(ledger_with(amount=[5.0]), EUR=1, USD=0.9).money.rates == {"": 1}


def test_earlier_rates_fill_only_the_gaps_and_then_stay_as_they_are():
    payments = ledger_with(currency=["EUR", "USD", "GBP"]).payments
    earlier = {"EUR": 1, "USD": 0.9, "GBP": 1.2}
    rates = complete_rates({"USD": 1}, payments, earlier, payments.clear())
    assert rates == pytest.approx({"USD": 1, "EUR": 1 / 0.9, "GBP": 1.2 / 0.9})
    assert complete_rates({"USD": 1}, payments, rates, payments.clear()) == rates
    assert complete_rates({}, payments.filter(currency="EUR"), earlier, payments.clear()) == {}


def test_later_conversions_fill_only_the_gaps():
    payments = ledger_with(
        currency=["EUR", "EUR", "GBP", "EUR", "GBP"],
        amount_received=[10.0, 10.0, 1.0, 99.0, 1.25],
        currency_received=["SEK", "SEK", "GBP", "SEK", "EUR"],
    ).payments
    rates = complete_rates({}, payments.head(3), {}, payments.tail(2))
    assert rates == pytest.approx({"EUR": 1, "SEK": 0.1, "GBP": 1.25})
    assert complete_rates({}, payments.head(3), rates, payments.tail(2)) == rates
    assert complete_rates({}, payments.head(2), {}, payments.tail(2)) == {}


def test_money_features_are_those_that_grow_with_the_rates():
    has_worth = (pl.col("currency") != "NOK") & (pl.col("amount") != 0)
    ledger = ledger_of(random_payments(0).filter(has_worth))
    plan = plan_for(ledger)
    rates = {name: 8 * rate for name, rate in plan.money.rates.items()}
    dearer = plan.model_copy(update={"money": plan.money.model_copy(update={"rates": rates})})
    for build in (all_payments, lambda *given: all_accounts(*given, (0, 30 * DAY))):
        low, high = build(ledger, plan), build(ledger, dearer)
        sizes = [np.nansum(np.abs(table.values), axis=0) for table in (low, high)]
        grown = np.array(low.names)[sizes[1] > 7 * sizes[0]]
        assert {column.name for column in low.columns if is_money(column)} == set(grown)


@pytest.fixture(scope="module")
def home_without_given_rates(tmp_path_factory):
    return released_home(tmp_path_factory.mktemp("stored"))


def test_a_trained_home_keeps_its_rates(home_without_given_rates):
    run = start_run(home_without_given_rates, "bank", overrides={"features.exchange_rates.SEK": 1})
    for entry in data_entries(run.settings):
        entry.bind(run).materialise()
    then = Archive.of(run).card(1).plan.money.rates
    now = Features(run, "lf").ensure().json(PLAN)["money"]["rates"]
    assert now == pytest.approx({name: rate / then["SEK"] for name, rate in then.items()})


def test_reasons_say_that_an_amount_is_converted(home_without_given_rates):
    package = Archive(home_without_given_rates, "bank").package(1)
    scored = package.score(read_source(home_without_given_rates.settings("bank").source))
    highest = scored.inputs.aimed_at(np.argsort(scored.scores)[-50:])
    reasons = [reason for own in explain_targets(package, highest, 5) for reason in own]
    amounts = [reason["text"] for reason in reasons if reason["feature"] == "amount"]
    assert amounts
    assert all(re.match(r"an amount of [\d,.]+ \(converted to EUR\)", text) for text in amounts)
