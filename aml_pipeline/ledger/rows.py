"""The columns of a ledger's stored rows."""

import polars as pl

from aml_pipeline.sources.attributes import NUMBER
from aml_pipeline.sources.bookings import BOOKING
from aml_pipeline.sources.payments import DOUBTFUL, LABEL_TEXT
from aml_pipeline.sources.tables import ATTRIBUTE, BATCH, REJECTED_SCHEMA

# Only the rows that do not stand are stored with these.
RULE, REASON = "rule", "reason"  # of a held row
STANDS, OVERRULED_BY = "stands", "overruled_by"  # the latter is the batch that has it otherwise
STATE = pl.Schema(
    {RULE: pl.String(), REASON: pl.String(), OVERRULED_BY: pl.Int32(), STANDS: pl.Boolean()}
)
IS_HELD = pl.col(RULE).is_not_null() & pl.col(OVERRULED_BY).is_null()
UNREADABLE = pl.Schema({**REJECTED_SCHEMA, BATCH: pl.Int32()})


def row_schema(attributes: list[str], has_bookings: bool = False) -> pl.Schema:
    """An attribute is kept both as text and as a number, since models may differ on which it is."""
    return pl.Schema(
        {
            "id": pl.String(),
            "time": pl.Int64(),
            "sender": pl.String(),
            "receiver": pl.String(),
            "amount": pl.Float64(),
            "currency": pl.String(),
            "amount_received": pl.Float64(),
            "currency_received": pl.String(),
            **{ATTRIBUTE + name: pl.String() for name in attributes},
            **{NUMBER + name: pl.Float64() for name in attributes},
            "tie": pl.UInt64(),
            "label": pl.Int8(),
            "known_at": pl.Int64(),
            "typology": pl.String(),
            LABEL_TEXT: pl.String(),
            DOUBTFUL: pl.Boolean(),
            "file": pl.String(),
            "line": pl.Int64(),
            BATCH: pl.Int32(),
            **(BOOKING if has_bookings else {}),
        }
    )


def with_state(rows: pl.LazyFrame, stands: bool) -> pl.LazyFrame:
    """Adds the columns of STATE to rows that are not held."""
    blank = {name: pl.lit(None, dtype) for name, dtype in STATE.items()}
    return rows.with_columns(**blank | {STANDS: pl.lit(stands)})


def hold(rows: pl.DataFrame, rule: str, where: pl.Expr | pl.Series, why: pl.Expr) -> pl.DataFrame:
    """A row that is held already keeps its rule."""
    is_caught = rows.select(pl.col(RULE).is_null() & where).to_series().fill_null(False)
    if not is_caught.any():
        return rows
    return rows.with_columns(
        pl.when(is_caught).then(pl.lit(rule)).otherwise(RULE).alias(RULE),
        pl.when(is_caught).then(why).otherwise(REASON).alias(REASON),
    )
