"""From a source's verdicts to one label for each case that has one."""

from collections.abc import Callable
from functools import partial

import numpy as np
import polars as pl

from aml_pipeline.cases.accounts import party_rows
from aml_pipeline.cases.ledger import EXTERNAL, SIDES, Ledger
from aml_pipeline.cases.table import CASE_LABEL_SCHEMA
from aml_pipeline.sources.matching import find_rows
from aml_pipeline.sources.tables import Tables
from aml_pipeline.sources.verdicts import standing_verdicts


def labels_by_id(tables: Tables, ids: pl.Series) -> pl.DataFrame:
    """The labels of nodes or payments, each of which is one case."""
    return _as_labels(_with_missing(tables, len(ids), partial(_by_id, ids=ids)))


def labels_by_period(tables: Tables, table: pl.DataFrame) -> pl.DataFrame:
    """The labels of cases that cover the `account` of the verdicts from `start` to `time`."""
    return _as_labels(_of_periods(tables, table))


def labels_by_payments(tables: Tables, table: pl.DataFrame, ledger: Ledger) -> pl.DataFrame:
    """The labels of accounts or customers, from verdicts on their payments."""
    ids = ledger.payments["id"]
    # A payment of a joint account has a row for each holder, and those rows are consecutive.
    rows = ids.rle_id().cast(pl.Int64).to_frame("payment").with_row_index("row")
    distinct = ids.filter(rows["payment"].is_first_distinct())
    verdicts = _with_missing(tables, len(distinct), partial(_by_id, ids=distinct))
    if len(distinct) < len(ids):
        verdicts = (
            verdicts.rename({"row": "payment"}).cast({"payment": pl.Int64}).join(rows, "payment")
        )
    return _as_labels(_by_parts(verdicts, party_rows(ledger, table)))


def labels_by_accounts(tables: Tables, table: pl.DataFrame, ledger: Ledger) -> pl.DataFrame:
    """The labels of customers, from verdicts on the accounts that they used in each period."""
    sides = zip(SIDES, party_rows(ledger, table).T, strict=True)
    used = pl.concat(
        ledger.payments.select(account=pl.col(f"{side}_account").cast(pl.String), case=cases)
        for side, cases in sides
    )
    used = used.filter(pl.col("case") != EXTERNAL).unique().sort("case", "account")
    used = used.hstack(table.select("start", "time")[used["case"]])
    return _as_labels(_by_parts(_of_periods(tables, used), used.select("case").to_numpy()))


def _as_labels(found: pl.DataFrame) -> pl.DataFrame:
    """In CASE_LABEL_SCHEMA. Verdicts that name no case have been left out."""
    found = found.with_columns(pl.col("open_ended").fill_null(False))
    return found.select(CASE_LABEL_SCHEMA.names()).cast(CASE_LABEL_SCHEMA).sort("row")


def _of_periods(tables: Tables, table: pl.DataFrame) -> pl.DataFrame:
    return _with_missing(
        tables, len(table), partial(_by_account, table=table.with_row_index("row"))
    )


def _by_id(labels: pl.DataFrame, ids: pl.Series) -> pl.DataFrame:
    return labels.with_columns(row=find_rows(labels["id"], ids)).drop_nulls("row")


def _by_account(labels: pl.DataFrame, table: pl.DataFrame) -> pl.DataFrame:
    """An account's verdict covers the cases that its dates overlap; a missing date is open."""
    periods = table.select("row", "start", "time", id="account")
    covering = labels.join(periods, on="id").with_columns(
        first=pl.max_horizontal("active_from", "start"), last=pl.min_horizontal("active_to", "time")
    )
    return covering.filter(pl.col("first") <= pl.col("last"))


def _by_parts(verdicts: pl.DataFrame, cases: np.ndarray) -> pl.DataFrame:
    """A case is illicit if any of its parts is, and licit only if all are known to be.

    The parts are payments or accounts, and `cases` has a row of cases for each of them.
    """
    parts = verdicts["row"].to_numpy()
    sides = [verdicts.with_columns(part="row", row=side[parts]) for side in cases.T]
    judged = pl.concat(sides).filter(pl.col("row") != EXTERNAL)
    known_at, open_ended = pl.col("known_at"), pl.col("open_ended").any()
    illicit = (
        judged.filter(label=1)
        .sort("part")
        .group_by("row", "label")
        .agg(known_at.min(), open_ended, pl.col("typology").drop_nulls().first())
    )
    # An undated verdict matures by `label_delay`, so a dated one beside it must not hurry it.
    last_known = pl.when(known_at.null_count() == 0).then(known_at.max())
    licit = judged.filter(label=0).group_by("row", "label").agg(last_known, open_ended, pl.len())
    part_counts = np.bincount(cases[cases != EXTERNAL])
    licit = licit.filter(licit["len"] == part_counts[licit["row"].to_numpy()]).drop("len")
    return pl.concat([illicit, licit], how="diagonal")


def _with_missing(
    tables: Tables, count: int, locate: Callable[[pl.DataFrame], pl.DataFrame]
) -> pl.DataFrame:
    """A verdict for those of `count` rows that have one. `locate` gives labels their `row`."""
    located = locate(tables["labels"]).drop("id", "file", "line", strict=False)
    spans_cases = tables.facts.labelled in ("account", "customer") or tables.facts.per_time
    is_open = pl.col("active_to").is_null() if spans_cases else False
    found = standing_verdicts(located.with_columns(open_ended=is_open))
    if tables.facts.missing_label == "unknown":
        return found
    is_unnamed = np.ones(count, bool)
    is_unnamed[found["row"].to_numpy()] = False
    if "doubtful" in tables.frames:  # a label that could not be read is not a missing one
        is_unnamed[locate(tables["doubtful"])["row"].to_numpy()] = False
    licit = pl.DataFrame({"row": np.flatnonzero(is_unnamed)}).with_columns(label=0)
    licit = licit.cast(pl.Schema({name: found.schema[name] for name in licit.columns}))
    return pl.concat([found, licit], how="diagonal")
