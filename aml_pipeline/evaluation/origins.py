"""Where each label came from, which decides whom a figure on those labels is about."""

import polars as pl

from aml_pipeline.sources.tables import ORIGIN, ORIGINS

__all__ = ["BY_MODEL", "ORIGIN", "ORIGINS", "infer_origins"]

# A model's scores chose these cases for review. An audit draws more of those that score high.
BY_MODEL = ("alerts", "audit")
# A case that would have been judged without our model keeps the origin that says so.
_PRECEDENCE = pl.Enum(["rules", "other", "audit", "alerts"])


def infer_origins(verdicts: pl.DataFrame) -> pl.DataFrame:
    """The `row` and `origin` of each case, from a row for each verdict and each case it covers.

    `verdicts` has the `verdict`'s number and its `origin` where its file shows that, and says
    whether the case was `ruled`, `alerted` or `drawn`. A verdict that one case led to has that
    origin for its other cases too, unless the rules alerted them. A draw is the weakest sign, since
    its sheet may still be blank.
    """

    def led_to(column: str) -> pl.Expr:
        return pl.col(column).any().over("verdict")

    inferred = (
        pl.when("ruled")
        .then(pl.lit("rules"))
        .when(led_to("alerted"))
        .then(pl.lit("alerts"))
        .when(led_to("drawn"))
        .then(pl.lit("audit"))
        .when(led_to("ruled"))
        .then(pl.lit("rules"))
        .otherwise(pl.lit("other"))
    )
    origin = pl.col("origin").cast(pl.String).fill_null(inferred).cast(_PRECEDENCE)
    found = verdicts.select("row", origin).sort("row", "origin").unique("row", keep="first")
    return found.cast({"origin": pl.String}).cast({"origin": ORIGIN}).sort("row")
