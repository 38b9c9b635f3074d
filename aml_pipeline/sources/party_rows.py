"""Sorts the rows of one table of parties into those that can be used and those with a fault."""

from collections.abc import Collection
from dataclasses import dataclass

import polars as pl

from aml_pipeline.sources.attributes import stray_words
from aml_pipeline.sources.parties import STARTS
from aml_pipeline.sources.party_files import SUBJECTS, WRITTEN_END, PartyRows
from aml_pipeline.sources.tables import REJECTED_SCHEMA


@dataclass(frozen=True)
class SortedRows:
    sound: pl.DataFrame  # of the subjects that have no faulty row
    rejected: pl.DataFrame  # in REJECTED_SCHEMA, also with the kinds `alias` and `overlap`
    doubtful: pl.Series | None  # the other subjects, or None where a row's subject is unreadable


def sort_rows(role: str, read: PartyRows, numeric: Collection[str]) -> SortedRows:
    """`numeric` names the attributes in which a word is a mistake."""
    subject, rows = SUBJECTS[role], read.rows
    words = stray_words(rows, numeric)
    rejected = [read.rejected, words.drop("index")]
    doubtful = [read.doubtful, rows[subject].gather(words["index"])]
    rows = rows.unique(pl.exclude("file", "line"), keep="first", maintain_order=True)
    conflicts = _shared_names(rows) if role == "accounts" else None
    if role == "customers":
        rows = rows.sort("id", STARTS, maintain_order=True)
        conflicts, rows = _overlaps(rows), _until_next_row(rows)
    if conflicts is not None:
        rejected.append(conflicts.select("kind", "file", "line", "reason"))
        doubtful.append(conflicts[subject])
    subjects = pl.concat(doubtful).unique()
    is_sound = ~pl.col(subject).is_in(subjects.implode())
    if role == "accounts":  # an account stays the bank's own, whatever else claims its id
        is_sound |= pl.col("id") == pl.col("name")
    faults = pl.concat(rejected, how="diagonal").cast(REJECTED_SCHEMA)
    is_anyones = faults["kind"].is_in(["shape", "id"]).any()
    sound = rows.filter(is_sound).drop(WRITTEN_END, strict=False)
    return SortedRows(sound, faults, None if is_anyones else subjects)


def _shared_names(rows: pl.DataFrame) -> pl.DataFrame:
    shared = rows.filter(pl.col("name").is_duplicated()).sort("file", "line")
    first = pl.col("id", "file", "line").first().over("name").name.prefix("first_")
    reason = pl.format(
        "'{}' names the account '{}' here, but '{}' on line {} of {}",
        *("name", "id", "first_id", "first_line", "first_file"),
    )
    later = shared.with_columns(first).filter(~pl.col("name").is_first_distinct())
    return later.with_columns(kind=pl.lit("alias"), reason=reason)


def _overlaps(rows: pl.DataFrame) -> pl.DataFrame:
    """A row may end on the day when the next begins, as many warehouses write a change."""
    before = pl.col("id", "valid_from", WRITTEN_END, "file", "line").shift().name.prefix("before_")
    pairs = rows.with_columns(before).filter(pl.col("id") == pl.col("before_id"))
    is_twin = pl.col("valid_from").eq_missing(pl.col("before_valid_from"))
    place = ("id", "before_line", "before_file")
    reason = (
        pl.when(is_twin)
        .then(pl.format("'{}' has other values for the same time on line {} of {}", *place))
        .when(pl.col(f"before_{WRITTEN_END}") > pl.col("valid_from"))
        .then(pl.format("this row of '{}' begins before the one on line {} of {} ends", *place))
    )
    return pairs.with_columns(kind=pl.lit("overlap"), reason=reason).drop_nulls("reason")


def _until_next_row(rows: pl.DataFrame) -> pl.DataFrame:
    has_next = pl.col("id") == pl.col("id").shift(-1)
    replaced_at = pl.when(has_next).then(pl.col("valid_from").shift(-1) - 1)
    return rows.with_columns(valid_to=pl.min_horizontal("valid_to", replaced_at))
