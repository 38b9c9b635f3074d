import numpy as np

from aml_pipeline.cases.accounts import account_cases
from aml_pipeline.cases.nodes import node_cases
from aml_pipeline.cases.payments import payment_cases
from aml_pipeline.cases.reported import never_reported
from aml_pipeline.settings.cases import CaseSettings
from aml_pipeline.settings.clock import DAY
from aml_pipeline.settings.review_periods import EvenPeriods
from aml_pipeline_tests.cases.examples import (
    CLOCK,
    graph_of,
    ledger_of,
    payments_of,
    random_nodes_and_edges,
)

LEDGER = ledger_of(payments_of((0, "cash", "a", 1), (1, "a", "b", 1), (2, "cash", "b", 1)))


def test_a_report_marks_a_payments_internal_accounts_only():
    cases = payment_cases(LEDGER, CaseSettings())
    assert never_reported(cases, np.array([0])).tolist() == [False, False, True]
    assert never_reported(cases, np.array([], int)).all()


def test_a_report_marks_every_period_of_its_account():
    cases = account_cases(LEDGER, CaseSettings(), EvenPeriods(DAY, CLOCK))
    fresh = cases.table.filter(never_reported(cases, np.array([0])))
    assert fresh["case_id"].to_list() == ["b@1", "b@2"]


def test_a_graph_has_no_accounts():
    cases = node_cases(graph_of(*random_nodes_and_edges(0)), CaseSettings()).cases
    assert never_reported(cases, np.array([0])) is None
