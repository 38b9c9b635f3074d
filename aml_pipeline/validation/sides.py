"""The bookings that did not become one payment as they should. Each still counts."""

import polars as pl

from aml_pipeline.settings.bookings import NO_COUNTERPARTY
from aml_pipeline.sources.bookings import ACCOUNT, COUNTERPARTY
from aml_pipeline.sources.sides import FIRST, Sides
from aml_pipeline.sources.tables import BATCH
from aml_pipeline.validation.findings import quoted

UNMATCHED, DISAGREEING, PARTED = "sides_meet", "sides_agree", "sides_join"
# `due` is when the fault is certain: for a side without a partner, the end of its window.
FAULTS = pl.Schema(
    {
        **dict.fromkeys(
            ["rule", "reason", "id", "sender", "receiver", "currency", "file"], pl.String()
        ),
        **dict.fromkeys(["time", "line", "due"], pl.Int64()),
        "amount": pl.Float64(),
        BATCH: pl.Int32(),
    }
)


def side_faults(sides: Sides) -> pl.DataFrame:
    partners = sides.partners
    rows = sides.bookings.with_row_index("row").with_columns(ACCOUNT, COUNTERPARTY)
    is_paired = pl.col("row").is_in(pl.concat([partners["row"], partners[f"row{FIRST}"]]).implode())
    own = rows["account"] if sides.accounts is None else sides.accounts["id"]
    rows = rows.with_columns(
        is_alone=~is_paired & ~sides.taken,
        is_internal=pl.col("counterparty").is_in(own.implode()),
        due=pl.col("time") + sides.window,
    )
    rivals = _rivals(rows)
    unmatched = rows.filter("is_alone", "is_internal").join(rivals, on="row", how="anti")
    partners = partners.with_columns(due="time")
    has_fee = pl.col("currency").eq_missing(pl.col(f"currency{FIRST}")) & (
        pl.col("amount") != pl.col(f"amount{FIRST}")
    )
    missing = pl.format("{}, which has no booking that matches it", _described())
    unnamed = pl.format(
        "its other side, on line {} of {}, was booked earlier and does not name the account {}",
        *(f"line{FIRST}", f"file{FIRST}", quoted("account")),
    )
    found = [
        _faults(unmatched, UNMATCHED, missing),
        _faults(rivals, DISAGREEING, _disagreement("They count as two payments")),
        _faults(
            partners.filter("is_joined", has_fee),
            DISAGREEING,
            _disagreement("They count as one payment"),
        ),
        _faults(partners.filter(~pl.col("is_joined")), PARTED, unnamed),
    ]
    return pl.concat(found).sort("due", "id")


def _rivals(rows: pl.DataFrame) -> pl.DataFrame:
    """Each of two lone bookings that seem to be one payment by their reference, by the other."""
    is_shared_by_two = pl.len().over("reference") == 2
    lone = rows.drop_nulls("reference").filter(is_shared_by_two).filter("is_alone")
    both = lone.join(lone, on="reference", suffix=FIRST).filter(
        pl.col("account") != pl.col(f"account{FIRST}")
    )
    is_opposite = pl.col("is_debit") != pl.col(f"is_debit{FIRST}")
    is_together = is_opposite & (pl.col("time") == pl.col(f"time{FIRST}"))
    is_within = (pl.col("time") <= pl.col(f"due{FIRST}")) & (
        pl.col(f"time{FIRST}") <= pl.col("due")
    )
    return both.filter(is_within, pl.col("is_internal") | is_together)


def _disagreement(outcome: str) -> pl.Expr:
    return pl.format(
        f"{{}}, but line {{}} of {{}} has the same reference and is {{}}. {outcome}",
        *(_described(), f"line{FIRST}", f"file{FIRST}", _described(FIRST)),
    )


def _described(suffix: str = "") -> pl.Expr:
    money = pl.concat_str(f"amount{suffix}", f"currency{suffix}", separator=" ", ignore_nulls=True)
    kind = pl.when(f"is_debit{suffix}").then(pl.lit("debit")).otherwise(pl.lit("credit"))
    other = (
        pl.when(pl.col(f"counterparty{suffix}") == NO_COUNTERPARTY)
        .then(pl.lit("no counterparty"))
        .otherwise(pl.format("the counterparty {}", quoted(f"counterparty{suffix}")))
    )
    return pl.format("a {} of {} on {} with {}", kind, money, quoted(f"account{suffix}"), other)


def _faults(rows: pl.DataFrame, rule: str, reason: pl.Expr) -> pl.DataFrame:
    return rows.with_columns(rule=pl.lit(rule), reason=reason).select(FAULTS.names())
