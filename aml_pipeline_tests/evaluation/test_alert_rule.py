import math

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from aml_pipeline.evaluation.alert_rule import AlertRule
from aml_pipeline.settings.operations import AlertSettings

SCORES = st.integers(0, 8).map(lambda eighths: eighths / 8)
PAYMENT = st.tuples(st.integers(0, 2), SCORES, st.integers(-1, 1), st.integers(-1, 0))


@given(
    st.lists(PAYMENT, min_size=1, max_size=60),
    st.sampled_from([0.125, 0.5, 1, 3]),
    st.none() | SCORES,
)
def test_alerts_equal_those_picked_one_by_one(payments, budget, threshold):
    expected = []
    for period in range(3):
        own = [row for row, payment in enumerate(payments) if payment[0] == period]
        room = budget if budget >= 1 else math.ceil(budget * len(own))
        for row in sorted(own, key=lambda row: -payments[row][1]):
            _, score, *parties = payments[row]
            if room and parties != [-1, -1] and score >= (threshold or 0):
                expected.append(row)
                room -= 1
    columns = ["period", "score", "sender_code", "receiver_code"]
    found = AlertRule(budget, threshold).apply(pl.DataFrame(payments, columns, orient="row"))
    assert found["alerted"].arg_true().to_list() == sorted(expected)
    assert found.filter("alerted")["flagged"].all()


def test_an_account_that_was_alerted_before_leaves_its_place_to_the_next():
    cases = pl.DataFrame({"period": 0, "account": ["a", "b", "c"], "score": [0.9, 0.8, 0.7]})
    assert AlertRule(1, 0.5).apply(cases, {"a"})["alerted"].to_list() == [False, True, False]


@pytest.mark.parametrize(
    ("written", "threshold"),
    [("model", 0.4), ("none", None), ("None", None), (None, None), (0, 0), ("0.25", 0.25)],
)
def test_the_threshold_is_the_models_a_number_or_none(written, threshold):
    assert AlertRule.of(AlertSettings(threshold=written), 0.4).threshold == threshold


@pytest.mark.parametrize("written", [50, -0.1, "nan", "50%", True])
def test_any_other_threshold_is_refused(written):
    with pytest.raises(ValidationError, match="a score from 0 to 1"):
        AlertSettings(threshold=written)
