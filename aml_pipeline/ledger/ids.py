"""Decides which of the rows that share an id stands, and which only reuse that id."""

import polars as pl

from aml_pipeline.ledger.rows import OVERRULED_BY, REASON, RULE, STANDS, hold
from aml_pipeline.settings.clock import DAY
from aml_pipeline.sources.matching import is_repeated
from aml_pipeline.sources.overlap import RANK, replaced_rows
from aml_pipeline.sources.tables import BATCH
from aml_pipeline.validation.findings import quoted

# What the row was before this change: admitted, or held for its id.
WAS_ADMITTED, WAS_REUSED = "was_admitted", "was_reused"
_COMPARED = ["time", "sender", "receiver", "amount"]


def settle_ids(rows: pl.DataFrame) -> pl.DataFrame:
    """Sets which rows stand. It needs every row of each id, with the RANK of its batch."""
    rows = rows.with_columns(pl.lit(None, pl.Int32).alias(OVERRULED_BY))
    rows = rows.with_columns(pl.col(RULE).is_null().alias(STANDS))
    is_shared = is_repeated(rows["id"])
    if not is_shared.any():
        return rows
    shared = _hold_reused(_hold_twins(rows.filter(is_shared)))
    return pl.concat([rows.filter(~is_shared), _let_latest_stand(shared)])


def _hold_twins(rows: pl.DataFrame) -> pl.DataFrame:
    """Nothing says which of two different rows of one batch is right, unless a later batch does."""
    differs = pl.col("tie").filter(STANDS).n_unique().over("id", BATCH) > 1
    is_latest = pl.col(RANK) == pl.col(RANK).max().over("id")
    first, last = (line.over("id", BATCH) for line in (pl.min("line"), pl.max("line")))
    other = pl.when(pl.col("line") == first).then(last).otherwise(first)
    why = pl.format("id {} is also on line {}, with other values", quoted("id"), other)
    return hold(rows, "unique_ids", differs & is_latest, why)


def _hold_reused(rows: pl.DataFrame) -> pl.DataFrame:
    """A correction must look like the payment that it corrects, or like an earlier correction."""
    rows = rows.with_row_index("place")
    free = rows.filter(pl.col(RULE).is_null())
    rivals = free.filter(pl.col("tie").n_unique().over("id") > 1)
    if rivals.is_empty():
        return rows.drop("place")
    rivals = rivals.sort(~pl.col(WAS_ADMITTED), WAS_REUSED, RANK, "line")
    owners = rivals.filter(pl.col(WAS_ADMITTED) | pl.col("id").is_first_distinct())
    claimants = rivals.join(owners, on=["id", "tie"], how="anti")
    fresh = claimants.filter(~pl.col(WAS_REUSED))
    unlike = _unlike(fresh, owners)
    # Where most of a batch's ids are plainly reused, the rest are alike only by chance.
    counts = fresh.group_by(BATCH).agg(is_reused=pl.col("place").is_in(unlike.implode()).mean())
    reusers = counts.filter(pl.col("is_reused") > 0.5)[BATCH]
    reused = claimants.filter(
        pl.col(WAS_REUSED)
        | pl.col("place").is_in(unlike.implode())
        | pl.col(BATCH).is_in(reusers.implode())
    )
    why = pl.format(
        "id {} belongs to another payment, which came on line {} of {}",
        quoted("id"),
        "line_right",
        "file_right",
    )
    owner = owners.unique("id", keep="first").select("id", "file", "line")
    reasons = reused.join(owner, on="id").select("place", why.alias(REASON))
    rows = rows.join(reasons, on="place", how="left", suffix="_new")
    is_reused = pl.col(f"{REASON}_new").is_not_null()
    return hold(rows, "no_reused_ids", is_reused, pl.col(f"{REASON}_new")).drop(
        "place", f"{REASON}_new"
    )


def _unlike(claimants: pl.DataFrame, owners: pl.DataFrame) -> pl.Series:
    """The places of the claimants that no chain of likenesses links to an owner of their id."""
    same = {name: pl.col(name) == pl.col(f"{name}_right") for name in _COMPARED}
    is_near = (pl.col("time") - pl.col("time_right")).abs() < DAY
    is_alike = (
        (pl.sum_horizontal(same.values()) >= len(_COMPARED) - 1)
        | (same["time"] & same["amount"])
        | (same["sender"] & same["receiver"] & is_near)
    )
    claimants = claimants.select("place", "id", *_COMPARED)
    while len(owners):
        pairs = claimants.join(owners.select("id", *_COMPARED).unique(), on="id")
        is_accepted = pl.col("place").is_in(pairs.filter(is_alike)["place"].implode())
        owners, claimants = claimants.filter(is_accepted), claimants.filter(~is_accepted)
    return claimants["place"]


def _let_latest_stand(rows: pl.DataFrame) -> pl.DataFrame:
    """A held row that a later batch corrects is overruled too, and needs nobody's attention."""
    is_free = pl.col(RULE).is_null()
    free, held = rows.filter(is_free).sort(RANK, "line"), rows.filter(~is_free)
    stands = pl.repeat(True, len(free), eager=True).scatter(replaced_rows(free), False)
    rows = pl.concat(
        [free.with_columns(stands.alias(STANDS)), held.with_columns(pl.lit(False).alias(STANDS))]
    )
    winners = rows.filter(STANDS).select("id", "tie", RANK, BATCH).unique("id", keep="last")
    is_overruled = (
        (pl.col("tie") != pl.col("tie_right"))
        & (pl.col(RANK) < pl.col(f"{RANK}_right"))
        & pl.col(RULE).ne_missing("no_reused_ids")
    )
    joined = rows.join(winners, on="id", how="left", maintain_order="left")
    overruler = pl.when(is_overruled).then(f"{BATCH}_right").alias(OVERRULED_BY)
    return joined.with_columns(overruler).select(rows.columns)
