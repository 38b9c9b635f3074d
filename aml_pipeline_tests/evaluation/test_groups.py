"""Figures by customer attribute."""

import polars as pl
import pytest

from aml_pipeline.evaluation.groups import figures_by_attribute

NUMBER = pl.int_range(200)


def grouped(attribute, fewest=5, audited=False):
    """Every tenth case is illicit. Those under 100 are flagged, as is every seventh."""
    cases = pl.select(
        attribute.alias("attribute:a"),
        flagged=(NUMBER < 100) & (NUMBER % 10 == 0) | (NUMBER % 7 == 0),
        alerted=NUMBER < 30,
        verdict=(NUMBER % 10 == 0).cast(pl.Int8),
    ).with_columns(chance=pl.lit(1 if audited else None, pl.Float64), asked=1, stands_for=1)
    cases = cases.with_columns(label=pl.when(audited).then("verdict"))
    return {row["group"]: row for row in figures_by_attribute(cases, fewest)}


def test_each_group_has_its_own_figures_and_a_small_one_has_none():
    segment = pl.when(NUMBER < 100).then(pl.lit("sme")).when(NUMBER < 190).then(pl.lit("retail"))
    groups = grouped(segment, audited=True)
    assert list(groups) == ["retail", "sme", "(unknown)"]
    sme, retail, unknown = groups["sme"], groups["retail"], groups["(unknown)"]
    assert (sme["cases"], sme["alert_rate"], sme["recall"]) == (100, 0.3, 1)
    assert sme["precision"] == pytest.approx(10 / 23)
    assert retail["recall"] == pytest.approx(1 / 9)
    assert retail["population"]["recall"] == pytest.approx([1 / 9] * 3)
    assert [unknown[name] for name in ("precision", "recall", "population")] == [None] * 3
    assert grouped(segment)["sme"]["population"] is None


@pytest.mark.parametrize(
    ("attribute", "sizes"),
    [
        (
            pl.when(NUMBER < 160).then(NUMBER * 100.0),
            {
                "up to 4,000": 41,
                "over 4,000, up to 8,000": 40,
                "over 8,000, up to 12,000": 40,
                "over 12,000": 39,
                "(unknown)": 40,
            },
        ),
        (pl.max_horizontal(NUMBER - 180.0, 0), {"up to 0": 181, "over 0": 19}),
        (NUMBER % 2 * 8 + 2.0, {"2": 100, "10": 100}),
        (pl.repeat(None, 200, dtype=pl.Float64), {"(unknown)": 200}),
        (
            (NUMBER % 25 + 10).cast(pl.String),
            dict.fromkeys(map(str, range(10, 30)), 8) | {"(others)": 40},
        ),
    ],
)
def test_numbers_come_in_bands_and_rare_values_together(attribute, sizes):
    assert [(name, row["cases"]) for name, row in grouped(attribute).items()] == [*sizes.items()]
