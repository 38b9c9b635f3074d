import numpy as np
import polars as pl
import pytest

from aml_pipeline.cases.accounts import account_cases
from aml_pipeline.cases.build import CaseRecipe
from aml_pipeline.cases.nodes import node_cases
from aml_pipeline.cases.payments import payment_cases
from aml_pipeline.cases.table import CASE_LABEL_SCHEMA
from aml_pipeline.errors import UserError
from aml_pipeline.kinds.registry import kind_of
from aml_pipeline.settings.cases import CaseSettings
from aml_pipeline.settings.clock import DAY
from aml_pipeline.settings.review_periods import EvenPeriods
from aml_pipeline.sources.tables import LABEL_SCHEMA, Facts, Tables
from aml_pipeline_tests.cases.examples import (
    CLOCK,
    SEEDS,
    graph_of,
    ledger_of,
    payments_of,
    random_nodes_and_edges,
    random_payments,
)

SETTINGS = CaseSettings()
LEDGER = ledger_of(payments_of(*[(day, "a", "b", 1) for day in (0, 1, 5, 10)]))
IDS = LEDGER.payments["id"].to_list()


def tables_of(verdicts, labelled, missing="unknown"):
    labels = pl.DataFrame(verdicts, schema=LABEL_SCHEMA)
    return Tables({"labels": labels}, Facts(CLOCK, labelled, missing))


def case_labels(tables, cases, ledger):
    columns = cases.table.columns
    unit = "account" if "start" in columns else "payment" if ledger else "node"
    recipe = CaseRecipe(unit=unit, labelled=tables.facts.labelled, clock=CLOCK, links=SETTINGS)
    return kind_of(recipe).labels(tables, cases, ledger)


def by_case(tables, cases, ledger, column="label"):
    labels = case_labels(tables, cases, ledger)
    assert labels.schema == CASE_LABEL_SCHEMA
    assert labels["row"].to_list() == sorted(set(labels["row"]))
    return dict(zip(cases.table["case_id"].gather(labels["row"]), labels[column], strict=True))


def by_period(tables, ledger=LEDGER, column="label"):
    return by_case(
        tables, account_cases(ledger, SETTINGS, EvenPeriods(5 * DAY, CLOCK)), ledger, column
    )


def test_node_labels_follow_their_nodes():
    cases = node_cases(graph_of(*random_nodes_and_edges(0)), SETTINGS).cases
    verdicts = [{"id": "n3", "label": 1}, {"id": "n7", "label": 0}, {"id": "other", "label": 1}]
    assert by_case(tables_of(verdicts, "node"), cases, None) == {"n3": 1, "n7": 0}


def test_a_missing_label_is_licit_only_when_declared():
    cases, verdicts = payment_cases(LEDGER, SETTINGS), [{"id": IDS[1], "label": 1}]
    assert by_case(tables_of(verdicts, "payment"), cases, LEDGER) == {IDS[1]: 1}
    filled = by_case(tables_of(verdicts, "payment", "licit"), cases, LEDGER)
    assert filled == dict(zip(IDS, [0, 1, 0, 0], strict=True))


@pytest.mark.parametrize("step", [1, -1])
def test_the_latest_verdict_wins_in_any_row_order(step):
    history = [(0, 1, 5), (0, 0, 9), (1, 1, None), (1, 0, 2), (2, 0, 3), (2, 1, 3)]
    verdicts = [{"id": IDS[row], "label": label, "known_at": at} for row, label, at in history]
    tables, cases = tables_of(verdicts[::step], "payment"), payment_cases(LEDGER, SETTINGS)
    assert case_labels(tables, cases, LEDGER).drop("typology", "open_ended").rows() == [
        (0, 0, 9),
        (1, 0, 2),
        (2, 1, 3),
    ]


@pytest.mark.parametrize(
    ("active_from", "active_to", "starts"),
    [
        (None, None, [0, 5, 10]),
        (5 * DAY - 1, 5 * DAY, [0, 5]),
        (5 * DAY, 10 * DAY - 1, [5]),
        (6 * DAY, None, [5, 10]),
        (None, DAY, [0]),
        (20 * DAY, 21 * DAY, []),
    ],
)
def test_an_account_label_covers_the_periods_that_it_overlaps(active_from, active_to, starts):
    verdict = {"id": "a", "label": 1, "active_from": active_from, "active_to": active_to}
    tables = tables_of([verdict], "account")
    assert by_period(tables) == {f"a@{start}": 1 for start in starts}


def test_an_account_label_never_spreads_to_payments():
    tables = tables_of([{"id": "a", "label": 1}], "account")
    with pytest.raises(UserError, match="unit: account"):
        case_labels(tables, payment_cases(LEDGER, SETTINGS), LEDGER)


@pytest.mark.parametrize("missing", ["unknown", "licit"])
@pytest.mark.parametrize("seed", SEEDS)
def test_payment_labels_on_account_periods_equal_brute_force(seed, missing):
    ledger, rng = ledger_of(random_payments(seed)), np.random.default_rng(seed)
    known = {name: int(rng.random() < 0.08) for name in ledger.payments["id"] if rng.random() < 0.8}
    verdicts = [{"id": name, "label": label} for name, label in known.items()]
    expected = {}
    for case in account_cases(ledger, SETTINGS, EvenPeriods(5 * DAY, CLOCK)).table.to_dicts():
        labels = {
            known.get(payment["id"], 0 if missing == "licit" else None)
            for payment in ledger.payments.to_dicts()
            if case["account"] in (payment["sender"], payment["receiver"])
            and case["start"] <= payment["time"] <= case["time"]
        }
        if 1 in labels or labels == {0}:
            expected[case["case_id"]] = int(1 in labels)

    tables = tables_of(verdicts, "payment", missing)
    assert by_period(tables, ledger) == expected


@pytest.mark.parametrize(
    ("label", "dates", "known_at"), [(1, (7, 3), 3), (0, (7, 3), 7), (0, (7, None), None)]
)
def test_a_period_is_known_illicit_at_the_first_verdict_and_licit_at_the_last(
    label, dates, known_at
):
    verdicts = [{"id": IDS[row], "label": label, "known_at": dates[row]} for row in (0, 1)]
    found = by_period(tables_of(verdicts, "payment"), column="known_at")
    assert found == {"a@0": known_at, "b@0": known_at}


def test_a_period_takes_the_typology_that_its_payments_have():
    verdicts = [{"id": IDS[0], "label": 1}, {"id": IDS[1], "label": 1, "typology": "cycle"}]
    assert by_period(tables_of(verdicts, "payment"), column="typology")["a@0"] == "cycle"


@pytest.mark.parametrize("labelled", ["payment", "account"])
def test_no_verdicts_give_no_labels(labelled):
    assert by_period(tables_of([], labelled)) == {}
