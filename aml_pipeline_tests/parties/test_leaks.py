import polars as pl

from aml_pipeline.validation.split import validate_split


def test_a_rating_set_after_a_report_leaks_and_a_customers_own_value_does_not(tmp_path):
    """Every tenth customer is illicit in each of six months."""
    customer = pl.int_range(1200) // 6
    is_illicit = customer % 10 == 0
    cases = pl.select(
        customer.cast(pl.String).alias("account"),
        is_illicit.cast(pl.Int8).alias("label"),
        (customer * 10.0).alias("attribute:turnover"),
        pl.when(is_illicit).then(pl.lit("high")).otherwise(pl.lit("low")).alias("attribute:risk"),
    )
    _, check = validate_split({"train": (1080, 120)}, pl.DataFrame(), None, [], tmp_path, cases)
    assert [example["attribute"] for example in check.examples] == ["risk"]
    assert "finds 20 of 20 illicit training customers and flags 0 of 180" in check.message
