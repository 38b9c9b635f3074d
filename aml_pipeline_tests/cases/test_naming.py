"""From what a verdict or a rule's alert names to cases, against answers worked out by hand."""

import polars as pl
import pytest

from aml_pipeline.cases.naming import CaseFinder

PAYMENTS = pl.LazyFrame(
    [("p1", 1, "a", "b"), ("p2", 12, "a", "out"), ("p3", 15, "b", "c")],
    ["id", "time", "sender", "receiver"],
    orient="row",
)
# Account a is joint. Account b passes from Ann to Cy at time 10.
OWNERS = pl.DataFrame(
    [
        ("a", "ann", None, None),
        ("a", "bo", None, None),
        ("b", "ann", None, 9),
        ("b", "cy", 10, None),
    ],
    ["account", "customer", "valid_from", "valid_to"],
    orient="row",
)
CASES = {
    "payment": ["p1", "p2", "p3"],
    "account": ["a@0", "b@0", "a@10", "b@10", "c@10"],
    "customer": ["ann@0", "bo@0", "ann@10", "bo@10", "cy@10"],
}


@pytest.mark.parametrize(
    ("of", "named", "unit", "expected"),
    [
        ("payment", ("p2", None, None), "payment", ["p2"]),
        ("payment", ("p1", None, None), "account", ["a@0", "b@0"]),
        ("payment", ("p3", None, None), "customer", ["cy@10"]),
        ("account", ("a", 10, 19), "payment", ["p2"]),
        ("account", ("a", 9, 10), "account", ["a@0", "a@10"]),
        ("account", ("a", 0, 9), "customer", ["ann@0", "bo@0"]),
        ("account", ("b", None, None), "customer", ["ann@0", "cy@10"]),
        ("customer", ("cy", 0, 19), "payment", ["p3"]),
        ("customer", ("ann", 0, 19), "account", ["a@0", "a@10", "b@0"]),
        ("customer", ("ann", 10, None), "customer", ["ann@10"]),
        ("customer", ("nobody", 0, 19), "customer", []),
    ],
)
def test_each_kind_of_name_finds_each_kind_of_case(of, named, unit, expected):
    cases = pl.DataFrame({"case_id": CASES[unit]})
    if unit != "payment":
        parts = pl.col("case_id").str.split("@")
        start = parts.list.last().cast(pl.Int64)
        cases = cases.with_columns(account=parts.list.first(), start=start, time=start + 9)
    schema = {"id": pl.String, "active_from": pl.Int64, "active_to": pl.Int64}
    rows = pl.DataFrame([named], schema, orient="row")
    found = CaseFinder(unit, cases, lambda: PAYMENTS, OWNERS).find(rows, of)
    assert sorted(set(cases["case_id"][found["row"]])) == expected
