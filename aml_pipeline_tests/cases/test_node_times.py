"""A graph whose nodes have a row at each time."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from aml_pipeline.cases.nodes import node_cases
from aml_pipeline.errors import UserError
from aml_pipeline.settings.cases import CaseSettings
from aml_pipeline.settings.clock import DAY, Clock
from aml_pipeline.sources.tables import Facts
from aml_pipeline.validation.refusal import refuse_invalid
from aml_pipeline_tests.validation.examples import graph, in_file, labels

RNG = np.random.default_rng(0)
ROWS = [(node, step) for node in "abcdefgh" for step in range(8) if RNG.random() < 0.5]
EDGES = [(*RNG.choice(list("abcdefgh"), 2).tolist(), int(RNG.integers(9))) for _ in range(30)]


def tables_of(rows, edges, timed=False, values=None, per_time=True):
    ids, steps = zip(*rows, strict=True)
    sources, targets, times = zip(*edges, strict=True)
    ends = {"source": sources, "target": targets}
    if timed:
        ends["time"] = np.array(times) * DAY
    values = values or [ord(node) + step / 8 for node, step in rows]
    tables = graph(
        nodes=in_file("nodes.csv", {"id": ids, "time": np.array(steps) * DAY, "part": None}),
        features=pl.DataFrame({"f": values}, {"f": pl.Float32}),
        edges=in_file("edges.csv", ends),
        labels=labels([], []),
    )
    return replace(tables, facts=Facts(Clock(dated=False), "node", per_time=per_time))


def pairs(found, links):
    ids = found.cases.table["case_id"]
    return set(zip(ids[links.owners()], ids[links.indices], strict=True))


def seen_by_hand(own, other, time, timed):
    own_steps, other_steps = ([step for node, step in ROWS if node == end] for end in (own, other))
    if own == other:
        return set()
    if not timed:
        return {(f"{own}@{step}", f"{other}@{step}") for step in own_steps if step in other_steps}
    first = min((step for step in own_steps if step >= time), default=-1)
    earlier = [step for step in other_steps if step <= first]
    return {(f"{own}@{first}", f"{other}@{max(earlier)}")} if earlier else set()


@pytest.mark.parametrize("timed", [True, False])
def test_edges_link_the_cases_of_their_time(timed):
    found = node_cases(tables_of(ROWS, EDGES, timed), CaseSettings())
    payers = set().union(*(seen_by_hand(to, of, time, timed) for of, to, time in EDGES))
    payees = set().union(*(seen_by_hand(of, to, time, timed) for of, to, time in EDGES))
    assert pairs(found, found.parents) == payers
    assert pairs(found, found.cases.edges) == payers | payees > payers
    assert dict(zip(found.cases.table["case_id"], found.features["f"], strict=True)) == {
        f"{node}@{step}": ord(node) + step / 8 for node, step in ROWS
    }


@pytest.mark.parametrize("timed", [True, False])
def test_later_rows_copies_and_row_order_change_no_case(timed):
    whole = node_cases(tables_of(ROWS[::-1] + ROWS[:5], EDGES[::-1], timed), CaseSettings())
    edges = [edge for edge in EDGES if edge[2] <= 4 or not timed]
    early = node_cases(tables_of([r for r in ROWS if r[1] <= 4], edges, timed), CaseSettings())
    count = len(early.cases.table)
    assert len(whole.cases.table) == len(ROWS) > count
    assert early.cases.table.equals(whole.cases.table[:count])
    assert pairs(early, early.cases.edges) == pairs(whole, whole.cases.edges.span(0, count))


def test_only_identical_rows_may_share_a_node_and_a_time():
    rows, edges = [("a", 1), ("b", 1), ("a", 2), ("a", 1)], [("a", "b", 1)]
    copied = refuse_invalid(tables_of(rows, edges, values=[np.nan, 2, 3, np.nan]))
    assert len(node_cases(copied, CaseSettings()).cases.table) == 3
    with pytest.raises(UserError, match="line 5: id 'a@1' is also on line 2"):
        refuse_invalid(tables_of(rows, edges, values=[1, 2, 3, 4]))


def test_a_node_comes_back_only_where_the_settings_say_so():
    tables = tables_of([("a", 1), ("b", 1), ("a", 2)], [("a", "b", 1)], per_time=False)
    with pytest.raises(UserError, match=r"(?s)'a' is also on line 2.*nodes.per_time: true"):
        refuse_invalid(tables)


@pytest.mark.parametrize("timed", [True, False])
def test_many_edges_that_link_nothing_are_refused(timed):
    rows, sound, idle = [("a", 1), ("b", 1), ("c", 2)], ("a", "b", 1), ("a", "c", 3)
    refuse_invalid(tables_of(rows, [idle] + [sound] * 19, timed))
    with pytest.raises(UserError, match=r"(?s)link no cases: 2.*edges.csv, line 2: 'a' and 'c'"):
        refuse_invalid(tables_of(rows, [idle] * 2 + [sound] * 18, timed))
