"""Customers as cases, against answers by hand and by brute force."""

from collections import Counter
from datetime import date, timedelta

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from aml_pipeline.cases.accounts import party_rows
from aml_pipeline.evaluation.alert_rule import AlertRule
from aml_pipeline.settings.clock import DAY
from aml_pipeline.sources.tables import Tables
from aml_pipeline_tests.kinds.banks import always, bank, features, kind, plan_for, random_bank

CUSTOMERS = kind()
OWNERS = always(ann1=["ann"], ann2=["ann"], joint=["ann", "bob"], cy1=["cy"])


def case(table, case_id):
    return table.filter(case_id=case_id).row(0, named=True)


def test_a_joint_account_counts_once_for_each_holder_and_own_moves_are_no_turnover():
    payments = [
        (1, "cy1", "joint", 100),
        (2, "ann1", "joint", 30),
        (3, "ann1", "ann2", 7),
        (4, "joint", "far", 50),
    ]
    found = features(CUSTOMERS, bank(payments, OWNERS))
    shown = ("sent_sum", "received_sum", "own_moves_sum", "sent_count", "sent_sum_to_other_bank")
    assert found.select("case_id", *shown).rows() == [
        ("ann@1970-01-01", 50, 100, 37, 1, 50),
        ("bob@1970-01-01", 50, 130, 0, 1, 50),
        ("cy@1970-01-01", 100, 0, 0, 1, 0),
    ]


def test_structuring_across_accounts_is_visible():
    deposits = [
        (day, "CASH", account, 9500)
        for day, account in [(1, "ann1"), (2, "ann2"), (3, "joint"), (20, "ann1")]
    ]
    found = features(CUSTOMERS, bank([*deposits, (4, "CASH", "ann1", 12_000)], OWNERS))
    shown = ("under_limit_deposits", "under_limit_accounts", "under_limit_sum_7d")
    assert found.select(shown).rows() == [(4, 3, 28_500), (1, 1, 9500)]


def test_a_customer_is_compared_with_their_past_their_declaration_and_their_peers():
    others = [f"p{n}" for n in range(4)]
    owners = always(ann1=["ann"], **{f"of {name}": [name] for name in others})
    payments = [(40, "far", "ann1", 100), (70, "far", "ann1", 300), (100, "far", "ann1", 2000)]
    payments += [(100, "far", f"of {name}", 50) for name in others]
    kyc = [("ann", 0, 95 * DAY - 1, "student", 100.0), ("ann", 95 * DAY, None, "sme", 500.0)]
    found = features(
        CUSTOMERS, bank(payments, owners, kyc + [(n, 0, None, "sme", 50.0) for n in others])
    )
    march, april = case(found, "ann@1970-03-01"), case(found, "ann@1970-04-01")
    assert (march["received_against_declared"], april["received_against_declared"]) == (3, 4)
    assert (march["customer's segment=sme"], april["customer's segment=sme"]) == (0, 1)
    assert april["received_money_against_own_past"] == 10
    assert april["received_money_against_peers"] == 40
    assert found.filter(case_id="ann@1970-02-01")["received_money_against_own_past"].is_nan().all()


@pytest.mark.parametrize("seed", range(3))
def test_turnover_and_edges_equal_a_brute_force_count(seed):
    tables, sums, links = random_bank(seed), Counter(), set()

    def holders(account, time):
        return {
            name
            for held, name, first, last in tables["owners"].rows()
            if held == account and (first or 0) <= time <= (time if last is None else last)
        }

    for payment in tables["payments"].to_dicts():
        month = f"@{(date(1970, 1, 1) + timedelta(microseconds=payment['time'])).replace(day=1)}"
        payers, payees = (
            holders(payment[side], payment["time"]) for side in ("sender", "receiver")
        )
        groups = {
            "sent_sum": payers - payees,
            "received_sum": payees - payers,
            "own_moves_sum": payers & payees,
        }
        for feature, names in groups.items():
            sums.update({(name + month, feature): payment["amount"] for name in names})
        links |= {frozenset((a + month, b + month)) for a in payers for b in payees if a != b}
    found = features(CUSTOMERS, tables)
    assert set(found["case_id"]) == {case_id for case_id, _ in sums}
    for row in found.to_dicts():
        assert [row[name] for name in groups] == [sums[row["case_id"], name] for name in groups]
    cases = CUSTOMERS.build(tables).cases
    ids = cases.table["case_id"]
    ends = zip(ids.gather(cases.edges.owners()), ids.gather(cases.edges.indices), strict=True)
    assert set(map(frozenset, ends)) == links


@pytest.mark.parametrize("unit", ["customer", "account"])
@pytest.mark.parametrize("seed", range(3))
def test_nothing_later_changes_a_feature_and_nothing_before_the_look_back(seed, unit):
    cases_kind, tables, cut = kind(unit), random_bank(seed), 181 * DAY  # 1 July
    plan = plan_for(cases_kind, cases_kind.build(tables))

    def as_then(rows):
        """What the table held before the cut: later rows are absent, and later ends unknown."""
        rows = rows.filter(pl.col("valid_from").fill_null(0) < cut)
        return rows.with_columns(pl.when(pl.col("valid_to") < cut - 1).then("valid_to"))

    first = 151 * DAY - plan.look_back
    then = {name: as_then(tables[name]) for name in ("owners", "customers")}
    then["payments"] = tables["payments"].filter(pl.col("time").is_between(first, cut - 1))
    shuffled = {
        name: rows.sample(fraction=1, shuffle=True, seed=seed) for name, rows in then.items()
    }
    is_june = pl.col("case_id").str.ends_with("1970-06-01")
    whole = features(cases_kind, tables, plan).filter(is_june)
    alone = features(cases_kind, Tables(tables.frames | shuffled, tables.facts), plan)
    assert len(whole) > 5
    assert_frame_equal(whole, alone.filter(is_june), check_exact=True)


def test_outside_counterparties_are_distinct_parties_but_never_cases_or_alerts():
    payments = [(1, f"far{n}", "cy1", 10) for n in range(3)] + [(2, "far0", "far1", 5)]
    tables = bank(payments, OWNERS)
    assert features(kind("account"), tables).select("case_id", "fan_in").rows() == [
        ("cy1@1970-01-01", 3)
    ]
    data = kind("payment").build(tables)
    scored = data.cases.table.with_row_index("row").with_columns(score=0.9, period=0)
    alerted = (
        AlertRule(10, None).apply(kind("payment").with_parties(data, scored)).filter("alerted")
    )
    named = kind("payment").with_alerted_party(alerted)
    assert named.select("case_id", "account").rows() == [(f"p{n}", "cy1") for n in range(3)]


def test_a_sequence_has_each_payment_once():
    data = CUSTOMERS.build(bank([(1, "cy1", "joint", 100), (2, "ann1", "joint", 30)], OWNERS))
    indices = CUSTOMERS.sequences(data, plan_for(CUSTOMERS, data), 4).indices
    ids = [data.rows["id"].gather(row[row >= 0]).to_list() for row in indices]
    found = dict(zip(data.cases.table["account"], ids, strict=True))
    assert found == {"ann": ["p0", "p1"], "bob": ["p0", "p1"], "cy": ["p0"]}
    assert (party_rows(data.ledger, data.cases.table) >= 0).sum() == 6


@pytest.mark.parametrize(
    ("labelled", "verdicts", "expected"),
    [
        ("customer", {"ann": 1, "cy": 0}, {"ann": 1, "cy": 0}),
        ("payment", {"p0": 1}, {"ann": 1, "bob": 1, "cy": 1}),
        ("payment", {"p0": 0}, {"bob": 0, "cy": 0}),
        ("account", {"joint": 1}, {"ann": 1, "bob": 1}),
        ("account", {"joint": 0}, {"bob": 0}),
        ("account", {"joint": 0, "ann1": 0}, {"ann": 0, "bob": 0}),
    ],
)
def test_verdicts_reach_every_holder(labelled, verdicts, expected):
    rows = [{"id": name, "label": label} for name, label in verdicts.items()]
    tables = bank([(1, "cy1", "joint", 100), (2, "ann1", "far", 30)], OWNERS, (), rows, labelled)
    data = CUSTOMERS.build(tables)
    found = CUSTOMERS.labels(tables, data.cases, data.ledger)
    names = data.cases.table["account"].gather(found["row"])
    assert dict(zip(names, found["label"], strict=True)) == expected
