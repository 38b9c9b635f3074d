"""From a source's verdicts to one label for each case that has one."""

import polars as pl

from aml_pipeline.cases.ledger import Ledger
from aml_pipeline.cases.table import CASE_LABEL_SCHEMA, Cases
from aml_pipeline.errors import UserError
from aml_pipeline.sources.tables import Tables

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
                "says nothing about any one of its payments. Set `unit: account`, or label payments."
            )
        found = _by_id(labels, table.select("row", id="case_id"))
    elif facts.labelled == "account":
        found = _by_account(labels, table)
    else:
        assert ledger is not None, "account cases come from a ledger"
        found = _by_payments(labels, table, ledger, facts.missing_label == "licit")
    if facts.missing_label == "licit":
        found = _rest_licit(found, table)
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


def _by_payments(
    labels: pl.DataFrame, table: pl.DataFrame, ledger: Ledger, rest_licit: bool
) -> pl.DataFrame:
    """Illicit from the first illicit verdict on a payment; licit from the last, if all are."""
    payments = ledger.payments.with_row_index("row")
    verdicts = _by_id(labels, payments.select("row", "id"))
    if rest_licit:
        verdicts = _rest_licit(verdicts, payments)
    parties = _parties(payments, table).join(
        verdicts, left_on="payment", right_on="row", how="left"
    )
    illicit = (
        parties.filter(label=1)
        .sort("known_at", "payment", nulls_last=True)
        .unique("row", keep="first")
        .select("row", *_VERDICT)
    )
    licit = (
        parties.group_by("row")
        .agg(pl.col("label").fill_null(1).max(), pl.col("known_at").max())
        .filter(label=0)
    )
    return pl.concat([illicit, licit], how="diagonal")


def _parties(payments: pl.DataFrame, table: pl.DataFrame) -> pl.DataFrame:
    """Each `payment` beside the `row` of its sender's case and of its receiver's."""
    periods = table.select("row", "account_code", "start")
    starts = periods["start"].unique().sort()
    start = starts.gather(starts.search_sorted(payments["time"], side="right") - 1)
    sides = [
        payments.select(payment="row", account_code=side, start=start)
        .join(periods, on=["account_code", "start"])
        .select("row", "payment")
        for side in ("sender_code", "receiver_code")
    ]
    return pl.concat(sides)


def _latest_verdicts(verdicts: pl.DataFrame) -> pl.DataFrame:
    """The last to become known wins. Undated ones come first, and illicit wins a tie."""
    disputed = verdicts["row"].is_duplicated()
    settled = verdicts.filter(disputed).sort("known_at", "label", "typology")
    return pl.concat([verdicts.filter(~disputed), settled.unique("row", keep="last")])


def _rest_licit(found: pl.DataFrame, table: pl.DataFrame) -> pl.DataFrame:
    return (
        table.select("row")
        .join(found, on="row", how="left")
        .with_columns(pl.col("label").fill_null(0))
    )
