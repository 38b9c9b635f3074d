from itertools import chain, zip_longest

import numpy as np
import polars as pl
import pytest

from aml_pipeline.cases.accounts import account_cases
from aml_pipeline.cases.nodes import node_cases
from aml_pipeline.features.sequences import account_sequences, node_sequences, payment_sequences
from aml_pipeline.features.sequences.layout import Role
from aml_pipeline.settings.cases import CaseSettings
from aml_pipeline.settings.clock import DAY, HOUR
from aml_pipeline.settings.review_periods import EvenPeriods
from aml_pipeline.tensors.slices import PADDING, ROLE_COUNT
from aml_pipeline_tests.cases.examples import (
    CLOCK,
    OUTSIDE,
    SEEDS,
    graph_of,
    ledger_of,
    named,
    payments_of,
    random_nodes_and_edges,
    random_payments,
    rows_of,
    shuffled,
    streams_of,
)


def assert_row(sequences, row, tokens, roles, elapsed):
    padding = sequences.indices.shape[1] - len(tokens)
    assert sequences.indices[row].tolist() == [PADDING] * padding + tokens
    assert sequences.roles[row].tolist() == [Role.NONE] * padding + roles
    gaps = np.log1p(np.array([0] * padding + elapsed) / HOUR)
    assert np.allclose(sequences.gaps[row], gaps, rtol=1e-3)


def described(sequences, ids, token_ids):
    tokens = named(sequences.indices, ids, token_ids)
    return {
        name: (tokens[name], roles.tolist(), gaps.tolist())
        for name, roles, gaps in zip(ids, sequences.roles, sequences.gaps, strict=True)
    }


def payment_histories(payments):
    ledger = ledger_of(payments)
    ids = ledger.payments["id"]
    return described(payment_sequences(ledger, 8, 3 * DAY), ids, ids)


def account_histories(payments):
    ledger = ledger_of(payments)
    cases = account_cases(ledger, CaseSettings(), EvenPeriods(5 * DAY, CLOCK))
    sequences = account_sequences(ledger, cases, 4)
    return described(sequences, cases.table["case_id"], ledger.payments["id"])


def payment_role(own, token):
    sender, receiver = (None if own[end] in OUTSIDE else own[end] for end in ("sender", "receiver"))
    matches = {
        Role.OWN: own is token,
        Role.SAME_PAIR: (token["sender"], token["receiver"]) == (sender, receiver),
        Role.REVERSE_PAIR: (token["sender"], token["receiver"]) == (receiver, sender),
        Role.OUT_OF_SENDER: token["sender"] == sender,
        Role.INTO_SENDER: token["receiver"] == sender,
        Role.INTO_RECEIVER: token["receiver"] == receiver,
        Role.OUT_OF_RECEIVER: token["sender"] == receiver,
    }
    return next(role for role, holds in matches.items() if holds)


def account_role(account, token):
    matches = {
        Role.TO_ITSELF: token["sender"] == token["receiver"],
        Role.FROM_OUTSIDE: token["sender"] in OUTSIDE,
        Role.TO_OUTSIDE: token["receiver"] in OUTSIDE,
        Role.OUTGOING: token["sender"] == account,
        Role.INCOMING: token["receiver"] == account,
    }
    return next(role for role, holds in matches.items() if holds)


def test_roles_fit_the_embedding():
    assert max(Role) < ROLE_COUNT


@pytest.mark.parametrize("length", [1, 4, 16])
@pytest.mark.parametrize("seed", SEEDS)
def test_node_sequences_equal_a_plain_walk(seed, length):
    graph = node_cases(graph_of(*random_nodes_and_edges(seed)), CaseSettings())
    time, parents = graph.cases.table["time"].to_numpy(), rows_of(graph.parents)
    sequences = node_sequences(time, graph.parents, length)
    for row in range(len(time)):
        path = [row]
        while len(path) < length and (unvisited := set(parents[path[0]]) - set(path)):
            path.insert(0, max(unvisited))
        roles = [Role.ANCESTOR] * (len(path) - 1) + [Role.OWN]
        assert_row(sequences, row, path, roles, list(time[row] - time[path]))


@pytest.mark.parametrize("length", [1, 4, 16])
@pytest.mark.parametrize("seed", SEEDS)
def test_payment_sequences_equal_brute_force(seed, length):
    ledger = ledger_of(random_payments(seed))
    sequences, payments = payment_sequences(ledger, length, 3 * DAY), ledger.payments.to_dicts()
    for row, own in enumerate(payments):
        turns = chain.from_iterable(zip_longest(*streams_of(payments, row, 3 * DAY)))
        others = [other for other in dict.fromkeys(turns) if other is not None]
        tokens = [*sorted(others[: length - 1]), row]
        roles = [payment_role(own, payments[token]) for token in tokens]
        assert_row(sequences, row, tokens, roles, list(own["time"] - ledger.time[tokens]))


@pytest.mark.parametrize("period", [None, 5 * DAY])
@pytest.mark.parametrize("seed", SEEDS)
def test_account_sequences_equal_brute_force(seed, period):
    ledger = ledger_of(random_payments(seed))
    cases = account_cases(ledger, CaseSettings(), period and EvenPeriods(period, CLOCK))
    sequences, payments = account_sequences(ledger, cases, 6), ledger.payments.to_dicts()
    for row, case in enumerate(cases.table.to_dicts()):
        tokens = [
            token
            for token, payment in enumerate(payments)
            if case["account"] in (payment["sender"], payment["receiver"])
            and case["start"] <= payment["time"] <= case["time"]
        ][-6:]
        roles = [account_role(case["account"], payments[token]) for token in tokens]
        assert_row(sequences, row, tokens, roles, list(case["time"] - ledger.time[tokens]))


def test_a_busy_account_does_not_crowd_out_the_other():
    sales = [(1, f"customer{number}", "shop", 1) for number in range(50)]
    histories = payment_histories(payments_of((0, "x", "a", 1), *sales, (2, "a", "shop", 1)))
    tokens, _, _ = histories["2/a/shop/1#1"]
    assert len(tokens) == 8
    assert tokens[0] == "0/x/a/1#1"


@pytest.mark.parametrize("seed", SEEDS)
def test_identical_rows_have_identical_sequences(seed):
    seen = {}
    for name, (tokens, roles, gaps) in payment_histories(random_payments(seed)).items():
        history = ([token.split("#")[0] for token in tokens], roles, gaps)
        assert seen.setdefault(name.split("#")[0], history) == history


@pytest.mark.parametrize("seed", SEEDS)
def test_a_shuffled_slice_with_its_look_back_equals_the_whole(seed):
    payments = random_payments(seed)
    period = payments.filter(pl.col("time").is_between(5 * DAY, 9 * DAY))
    assert account_histories(shuffled(period)).items() <= account_histories(payments).items()

    with_look_back = payments.filter(pl.col("time").is_between(2 * DAY, 9 * DAY))
    alone, whole = payment_histories(shuffled(with_look_back)), payment_histories(payments)
    assert all(alone[name] == whole[name] for name in period["id"])
