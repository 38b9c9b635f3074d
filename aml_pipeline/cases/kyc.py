"""What the bank knew of its customers at a given time."""

import polars as pl

from aml_pipeline.sources.tables import ATTRIBUTE

# Whether a row of owners or customers holds at `time`. A missing date is open.
IS_VALID = (pl.col("valid_from") <= pl.col("time")).fill_null(True) & (
    pl.col("time") <= pl.col("valid_to")
).fill_null(True)


def attributes_at(customers: pl.DataFrame, ids: pl.Series, times: pl.Series) -> pl.DataFrame:
    """Each customer's `attribute:<name>` columns at that time, row for row. Unknown is null."""
    asked = pl.DataFrame({"id": ids.cast(pl.String), "time": times}).with_row_index("row")
    found = asked.join(customers, "id").filter(IS_VALID)
    found = asked.select("row").join(found, "row", "left", maintain_order="left")
    return found.select(pl.selectors.starts_with(ATTRIBUTE))


def holders_at(owners: pl.DataFrame, accounts: pl.Series, times: pl.Series) -> pl.Series:
    """Each account's holder at that time, or null. Of several, it is the earliest."""
    asked = pl.DataFrame({"account": accounts, "time": times}).with_row_index("row")
    found = asked.join(owners, "account").filter(IS_VALID).sort("valid_from", "customer")
    found = found.unique("row", keep="first")
    return asked.select("row").join(found, "row", "left", maintain_order="left")["customer"]
