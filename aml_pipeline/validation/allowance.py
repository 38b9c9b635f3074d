"""Settings that take a count, or a share under 1."""

import polars as pl


def allowance(setting: float, total: pl.Expr) -> pl.Expr:
    """How many of `total`. A share may give a fraction, which the caller rounds."""
    if setting >= 1:
        return pl.lit(float(int(setting)))
    return (total * setting).round(9)  # as floats, 0.29 of 100 is less than 29
