"""What the user decided about held rows. It holds also when their file is read again."""

import polars as pl

# A row that is admitted under an id of its own takes its key for that id.
ADMIT, OWN_ID, FORGET = "admit", "own id", "forget"
DECISIONS = pl.Schema({"key": pl.String(), "decision": pl.String()})


def row_key(has_ids: bool) -> pl.Expr:
    """What a row is known by in any file: its content, and its id where the source gives one."""
    tie = pl.col("tie").cast(pl.String)
    return (pl.col("id") + "@" + tie if has_ids else tie).alias("key")


def decided(rows: pl.DataFrame, decisions: pl.DataFrame, has_ids: bool) -> pl.Series:
    """For each row, its decision or null."""
    if decisions.is_empty():
        return pl.repeat(None, len(rows), dtype=pl.String, eager=True)
    keys = rows.select(row_key(has_ids))
    return keys.join(decisions, on="key", how="left", maintain_order="left")["decision"]
