"""From a source's verdicts to one label for each case that has one."""

import numpy as np
import polars as pl

from aml_pipeline.cases.accounts import party_rows
from aml_pipeline.cases.ledger import EXTERNAL, Ledger
from aml_pipeline.cases.table import CASE_LABEL_SCHEMA, Cases
from aml_pipeline.errors import UserError
from aml_pipeline.sources.tables import Facts, Tables

_VERDICT = ("label", "known_at", "typology")


def has_dated_labels(tables: Tables) -> bool:
    """Whether the labels say when the activity took place, so that accounts get review periods."""
    dates = tables["labels"].select("active_from", "active_to")
    return tables.facts.labelled == "payment" or any(date.count() for date in dates)


def case_labels(tables: Tables, cases: Cases, ledger: Ledger | None) -> pl.DataFrame:
    """The labelled cases, in CASE_LABEL_SCHEMA. Verdicts that name no case are left out."""
    labels, facts = tables["labels"], tables.facts
    table = cases.table.with_row_index("row")
    if "account" not in table.columns:
        if facts.labelled == "account":
            raise UserError(
                "The labels name accounts, but the cases are payments, and an account's label "
                "says nothing about any one payment. Set `unit: account`, or label payments."
            )
        found = _by_id(labels, table.select("row", id="case_id"))
    elif facts.labelled == "account":
        found = _by_account(labels, table)
    else:
        assert ledger is not None, "account cases come from a ledger"
        payments = ledger.payments.select("id").with_row_index("row")
        verdicts = _with_missing(_by_id(labels, payments), payments, facts)
        found = _by_payments(verdicts, party_rows(ledger, table))
    found = _with_missing(found, table, facts)
    return found.select(CASE_LABEL_SCHEMA.names()).cast(CASE_LABEL_SCHEMA).sort("row")


def _by_id(labels: pl.DataFrame, ids: pl.DataFrame) -> pl.DataFrame:
    return _latest_verdicts(labels.select("id", *_VERDICT).join(ids, on="id").drop("id"))


def _by_account(labels: pl.DataFrame, table: pl.DataFrame) -> pl.DataFrame:
    """An account's verdict covers the cases that its dates overlap; a missing date is open."""
    periods = table.select("row", "start", "time", id="account")
    overlapping = labels.join(periods, on="id").filter(
        (pl.col("active_from") <= pl.col("time")).fill_null(True),
        (pl.col("active_to") >= pl.col("start")).fill_null(True),
    )
    return _latest_verdicts(overlapping.select("row", *_VERDICT))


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


def _latest_verdicts(verdicts: pl.DataFrame) -> pl.DataFrame:
    """The last to become known wins. Undated ones come first, and illicit wins a tie."""
    disputed = verdicts["row"].is_duplicated()
    settled = verdicts.filter(disputed).sort("known_at", "label", "typology")
    return pl.concat([verdicts.filter(~disputed), settled.unique("row", keep="last")])


def _with_missing(found: pl.DataFrame, table: pl.DataFrame, facts: Facts) -> pl.DataFrame:
    if facts.missing_label == "unknown":
        return found
    every_row = table.select("row").join(found.cast({"row": table["row"].dtype}), "row", "left")
    return every_row.with_columns(pl.col("label").fill_null(0))
