import numpy as np
import polars as pl
import pytest

from aml_pipeline.features.ledger.build import payment_features
from aml_pipeline.settings.clock import DAY
from aml_pipeline_tests.features.ledger import brute_force
from aml_pipeline_tests.features.ledger.ledgers import (
    OUTSIDE,
    all_payments,
    ledger_of,
    plan_for,
    random_payments,
    written,
)


@pytest.mark.parametrize(
    ("seed", "hindsight", "max_links", "count"),
    [(0, 0, 3, 260), (1, 0, 99, 260), (2, 2 * DAY, 4, 260), (3, 14 * DAY, 99, 90)],
)
def test_every_wider_feature_equals_a_brute_force_count(seed, hindsight, max_links, count):
    ledger = ledger_of(random_payments(seed, count))
    plan = plan_for(ledger, hindsight, max_links)
    payments, unit = brute_force.listed(ledger), plan.money.unit
    links, new_links = brute_force.links_of(payments), brute_force.new_links_of(payments)
    expected = [
        brute_force.party_features(payment, "sender", payments, new_links, hindsight, unit)
        | brute_force.party_features(payment, "receiver", payments, new_links, hindsight, unit)
        | brute_force.pair_features(payment, payments, hindsight, unit)
        | brute_force.pattern_features(payment, links, new_links, hindsight, max_links)
        for payment in payments
    ]
    table = all_payments(ledger, plan)
    for name in table.names[len(all_payments(ledger, plan, local_only=True).names) :]:
        wanted = [row[name] for row in expected]
        np.testing.assert_allclose(table[name], wanted, rtol=2e-3, atol=1e-6, err_msg=name)


def test_own_fields_describe_the_payment():
    frame = pl.DataFrame(
        {
            "time": [0, 1, 2, 3, 30 * DAY],
            "sender": ["a", "a", OUTSIDE, OUTSIDE, "c"],
            "receiver": ["a", "b", "b", OUTSIDE, OUTSIDE],
            "amount": [9_000.0, -9_999.5, 0.0, 10_000.0, 1e300],
            "attribute:channel": ["app", "app", None, "{card}", "post"],
            "attribute:fee": [1.5, None, 0.0, 2.0, 3.0],
        }
    )
    ledger = ledger_of(frame)
    table = all_payments(ledger, plan_for(ledger), local_only=True)
    table.values[-1, 1] = 0  # so large a number has no last digits
    expected = {
        "amount": [9_000, -9_999.5, 0, 10_000, np.finfo(np.float32).max],
        "amount_zeros": [3, 0, 0, 4, 0],
        "fee (number)": [1.5, np.nan, 0, 2, 3],
        "just_under_limit": [1, 1, 0, 0, 0],
        "from_outside": [0, 0, 1, 1, 0],
        "to_outside": [0, 0, 0, 1, 1],
        "self_payment": [1, 0, 0, 0, 0],
        "channel=app": [1, 1, np.nan, 0, 0],
        "channel={card}": [0, 0, np.nan, 1, 0],
        "channel (other)": [0, 0, np.nan, 0, 1],
    }
    np.testing.assert_equal({name: list(table[name]) for name in table.names}, expected)
    assert "channel {card}" in table.columns[-2].phrase.format(value=1)
    assert not np.isinf(all_payments(ledger, plan_for(ledger)).values).any()


@pytest.mark.parametrize(("size", "found"), [(2, 2), (3, 3), (4, 4), (5, 5), (6, np.nan)])
def test_the_payment_that_closes_a_ring_sees_its_size(size, found):
    ring = [(0, f"a{step}", f"a{step + 1}") for step in range(size - 1)]
    ledger = written(*ring, (1, f"a{size - 1}", "a0"))
    cycles = all_payments(ledger, plan_for(ledger))["shortest_cycle_3d"]
    np.testing.assert_equal(cycles, [np.nan] * (size - 1) + [found])


def test_a_ring_through_the_outside_world_is_none():
    ledger = written((0, "b", OUTSIDE), (0, OUTSIDE, "a"), (1, "a", "b"))
    assert np.isnan(all_payments(ledger, plan_for(ledger))["shortest_cycle_3d"]).all()


def test_the_scatter_is_seen_whole_only_with_hindsight():
    mules = ["m1", "m2", "m3"]
    ledger = written(*((0, "source", m) for m in mules), *((2, m, "sink") for m in mules))
    for hindsight, width in ((0, 0), (DAY, 0), (2 * DAY, 2)):
        table = all_payments(ledger, plan_for(ledger, hindsight))
        assert list(table["scatter_width_3d"][:3]) == [width] * 3
        assert list(table["gather_width_3d"][3:]) == [2] * 3


def test_a_hub_is_counted_in_full():
    """A search that grew with the hub's size would take 10 billion steps here."""
    spokes = pl.int_range(100_000, eager=True)
    names, hub = spokes.cast(pl.String), pl.lit("hub")
    paid = pl.DataFrame({"time": spokes, "amount": 5.0})
    frame = pl.concat(
        [
            paid.with_columns(sender=names, receiver=hub),
            paid.with_columns(sender=hub, receiver=names),
        ]
    )
    ledger = ledger_of(frame)
    table = all_payments(ledger, plan_for(ledger))
    from_hub = (ledger.payments["sender"] == "hub").to_numpy()
    np.testing.assert_equal(table["sender_gather_scatter_3d"][from_hub], spokes.to_numpy() + 1)


def test_a_ledger_that_links_nobody_has_no_patterns():
    ledger = written((0, OUTSIDE, OUTSIDE), (1, "a", OUTSIDE))
    table = all_payments(ledger, plan_for(ledger))
    np.testing.assert_equal(table["sender_sent_count_1d"], [np.nan, 1])
    assert np.isnan(table["cycles_of_3_3d"]).all()


def test_rows_must_be_a_stretch_of_the_ledger():
    ledger = written((0, "a", "b"))
    plan = plan_for(ledger)
    empty = payment_features(ledger, plan, range(1, 1), local_only=False)
    assert empty.values.shape == (0, len(all_payments(ledger, plan).columns))
    with pytest.raises(ValueError, match="not a stretch"):
        payment_features(ledger, plan, range(2), local_only=False)
