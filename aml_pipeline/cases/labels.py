"""From a source's verdicts to one label for each case that has one."""

from collections.abc import Callable
from functools import partial

import numpy as np
import polars as pl

from aml_pipeline.cases.accounts import party_rows
from aml_pipeline.cases.ledger import EXTERNAL, Ledger
from aml_pipeline.cases.table import CASE_LABEL_SCHEMA, Cases
from aml_pipeline.errors import UserError
from aml_pipeline.sources.matching import find_rows
from aml_pipeline.sources.tables import Tables
from aml_pipeline.sources.verdicts import standing_verdicts


def case_labels(tables: Tables, cases: Cases, ledger: Ledger | None) -> pl.DataFrame:
    """The labelled cases, in CASE_LABEL_SCHEMA. Verdicts that name no case are left out."""
    facts, table = tables.facts, cases.table.with_row_index("row")
    if facts.per_time:
        # A node is labelled as an account is, and each of its periods is a single moment.
        moments = table.with_columns(start="time")
        found = _with_missing(tables, len(table), partial(_by_account, table=moments))
    elif "account" not in table.columns:
        if facts.labelled == "account":
            raise UserError(
                "The labels name accounts, but the cases are payments, and an account's label "
                "says nothing about any one payment. Set `unit: account`, or label payments."
            )
        found = _with_missing(tables, len(table), partial(_by_id, ids=table["case_id"]))
    elif facts.labelled == "account":
        found = _with_missing(tables, len(table), partial(_by_account, table=table))
    else:
        assert ledger is not None, "account cases come from a ledger"
        verdicts = _with_missing(tables, len(ledger), partial(_by_id, ids=ledger.payments["id"]))
        found = _by_payments(verdicts, party_rows(ledger, table)).with_columns(open_ended=False)
    found = found.with_columns(pl.col("open_ended").fill_null(False))
    return found.select(CASE_LABEL_SCHEMA.names()).cast(CASE_LABEL_SCHEMA).sort("row")


def _by_id(labels: pl.DataFrame, ids: pl.Series) -> pl.DataFrame:
    return labels.with_columns(row=find_rows(labels["id"], ids)).drop_nulls("row")


def _by_account(labels: pl.DataFrame, table: pl.DataFrame) -> pl.DataFrame:
    """An account's verdict covers the cases that its dates overlap; a missing date is open."""
    periods = table.select("row", "start", "time", id="account")
    covering = labels.join(periods, on="id").with_columns(
        first=pl.max_horizontal("active_from", "start"), last=pl.min_horizontal("active_to", "time")
    )
    return covering.filter(pl.col("first") <= pl.col("last"))


def _by_payments(verdicts: pl.DataFrame, parties: np.ndarray) -> pl.DataFrame:
    """A period is illicit if any of its payments is, and licit only if all are known to be."""
    payments = verdicts["row"].to_numpy()
    sides = [verdicts.with_columns(payment="row", row=side[payments]) for side in parties.T]
    judged = pl.concat(sides).filter(pl.col("row") != EXTERNAL)
    known_at = pl.col("known_at")
    illicit = (
        judged.filter(label=1)
        .sort("payment")
        .group_by("row", "label")
        .agg(known_at.min(), pl.col("typology").drop_nulls().first())
    )
    # An undated verdict matures by `label_delay`, so a dated one beside it must not hurry it.
    last_known = pl.when(known_at.null_count() == 0).then(known_at.max())
    licit = judged.filter(label=0).group_by("row", "label").agg(last_known, pl.len())
    payment_counts = np.bincount(parties[parties != EXTERNAL])
    licit = licit.filter(licit["len"] == payment_counts[licit["row"].to_numpy()]).drop("len")
    return pl.concat([illicit, licit], how="diagonal")


def _with_missing(
    tables: Tables, count: int, locate: Callable[[pl.DataFrame], pl.DataFrame]
) -> pl.DataFrame:
    """A verdict for those of `count` rows that have one. `locate` gives labels their `row`."""
    located = locate(tables["labels"]).drop("id", "file", "line", strict=False)
    spans_cases = tables.facts.labelled == "account" or tables.facts.per_time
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
