from itertools import chain

import polars as pl
from hypothesis import given
from hypothesis import strategies as st

from aml_pipeline.cases.order import in_order
from aml_pipeline.cases.slicing import even_slices, slices_of_time


@given(st.integers(0, 20_000), st.integers(1, 5_000))
def test_slices_hold_every_row_once_and_keep_to_their_limit(count, most):
    slices = even_slices(count, most)
    assert list(chain(*slices)) == list(range(count))
    assert max(map(len, slices)) <= most


def test_time_is_cut_only_where_a_period_starts():
    periods = {0: 99, 10: 3, 20: 2, 30: 9, 50: 1, 60: 1, 70: 99}
    assert slices_of_time(periods, 15, 64, most=5) == [(15, 29), (30, 49), (50, 64)]


@given(
    st.lists(st.tuples(st.integers(0, 2), st.sampled_from([0, 5, 2**64 - 1]), st.text(max_size=2))),
    st.sampled_from([1, 40]),
)
def test_payments_are_ordered_by_time_tie_and_id(rows, copies):
    schema = {"time": pl.Int64, "tie": pl.UInt64, "id": pl.String}
    payments = pl.DataFrame(rows * copies, schema, orient="row")
    assert in_order(payments).rows() == sorted(rows * copies)
