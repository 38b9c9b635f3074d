"""Rules about the labels table."""

from dataclasses import replace

import polars as pl

from aml_pipeline.settings.clock import DAY
from aml_pipeline.sources.matching import find_rows
from aml_pipeline.sources.parties import known_customers
from aml_pipeline.sources.tables import Tables
from aml_pipeline.sources.verdicts import contradictions
from aml_pipeline.validation.findings import Finding, faulty, quoted
from aml_pipeline.validation.rows import unreadable

# An id without case, spaces, a trailing ".0", or leading zeros in any of its parts.
BARE_ID = pl.col("id").str.to_lowercase().str.replace_all(r"\s|\.0+$|\b0+\B", "").alias("bare")


def unknown_values(labels: pl.DataFrame, rejected: pl.DataFrame) -> Finding:
    strange = labels.filter(~pl.col("label").is_in([0, 1]).fill_null(False))
    return Finding.of_rows(
        unreadable(rejected, "label"),
        faulty(strange, pl.format("the label is {}", quoted("label"))),
        counted="Unreadable labels",
        fix="Correct these labels, or leave them empty where they are unknown.",
    )


def contradicted(labels: pl.DataFrame) -> Finding:
    reason = pl.format(
        "{} is licit here, but illicit on line {} of {}", quoted("id"), "line_right", "file_right"
    )
    return Finding.of_rows(
        faulty(contradictions(labels), reason),
        counted="Contradicted labels",
        fix="Remove the wrong label. If the verdict changed, map a known_at column and "
        "give the newer verdict the later date.",
    )


def disordered_dates(tables: Tables) -> Finding:
    labels = tables["labels"]
    backwards = labels.filter(pl.col("active_from") > pl.col("active_to"))
    faults = [
        faulty(backwards, pl.format("the activity of {} ends before it begins", quoted("id")))
    ]
    if tables.facts.labelled == "payment" and labels["known_at"].count():
        paid = tables["payments"]["time"].gather(find_rows(labels["id"], tables["payments"]["id"]))
        # A verdict dated by the day alone reads as midnight, before that day's payments.
        early = labels.filter(labels["known_at"] + DAY <= paid)
        faults.append(faulty(early, pl.format("{} was judged before it was paid", quoted("id"))))
    return Finding.of_rows(
        *faults,
        counted="Labels with dates out of order",
        fix="Correct the dates, or check the columns given as known_at, active_from and active_to.",
    )


def ledger_mismatches(tables: Tables, allowed_strangers: int = 0) -> Finding:
    """Labels beyond the ledger are ordinary: dormant accounts, or payments of another month.

    They are a fault when no label matches, or when another spelling of the id would.
    """
    labels, unit = tables["labels"], tables.facts.labelled
    known = _ledger_ids(tables)
    strays = labels.filter(find_rows(labels["id"], known["id"]).is_null())
    suspects = known if len(strays) else known.clear()
    finding = _respelt(strays, suspects, labels, unit)
    if finding.count or strays.is_empty() or known.is_empty():
        return finding
    if len(strays) < len(labels) and unit == "customer":
        return replace(_unknown_customers(strays), allowed=allowed_strangers)
    if len(strays) < len(labels):
        remark = f"Labels that name no {unit} in the ledger, and go unused: {len(strays):,}."
        return replace(finding, remark=remark)
    return Finding.of_rows(
        faulty(strays, pl.format(f"no {unit} has the id {{}}", quoted("id"))),
        counted="Labels that match nothing",
        fix=f"Not one label matches. Check that labels.id names the column of {unit} ids, which "
        f"in the ledger look like {known.select(quoted('id').min()).item()}, and that unit is "
        "what the labels are about.",
    )


def _unknown_customers(strays: pl.DataFrame) -> Finding:
    """The bank's tables list its dormant customers too, so such a label is a mistake."""
    return Finding.of_rows(
        faulty(strays, pl.format("{} is in neither `owners` nor `customers`", quoted("id"))),
        counted="Labels of unknown customers",
        fix="Correct the ids, or keep former customers in `owners`. To go on without these "
        "labels, remove them or raise max_bad_rows.",
    )


def _ledger_ids(tables: Tables) -> pl.DataFrame:
    if tables.facts.labelled == "customer":
        return known_customers(tables.frames).to_frame("id")
    payments = tables["payments"]
    if tables.facts.labelled == "payment":
        return payments.select("id")
    accounts = pl.concat([payments["sender"].unique(), payments["receiver"].unique()])
    return accounts.unique().to_frame("id")


def _respelt(strays: pl.DataFrame, known: pl.DataFrame, labels: pl.DataFrame, unit: str) -> Finding:
    """The stray labels whose ids a spreadsheet seems to have changed."""
    twins = strays.with_columns(BARE_ID).join(known.select(BARE_ID, twin="id"), on="bare")
    if len(twins):
        # A file that holds both spellings has kept them apart, so they are two ids.
        twins = twins.join(labels.select("file", twin="id"), on=["file", "twin"], how="anti")
    rounded = strays.filter(pl.col("id").str.contains(r"^\d[.,]\d+[eE]\+\d+$"))
    fix = "Ids are text, so 007 is not 7. Export both files again with their ids as text."
    only_by_case = twins["id"].str.to_lowercase() == twins["twin"].str.to_lowercase()
    if len(twins) and only_by_case.all() and rounded.is_empty():
        fix = "The ids differ only in case. Write them alike in both files"
        fix += ", or set `account_case: lower`." if unit == "account" else "."
    return Finding.of_rows(
        faulty(twins, pl.format("{} is spelt {} in the ledger", quoted("id"), quoted("twin"))),
        faulty(rounded, pl.format("{} is an id rounded as a number", quoted("id"))),
        counted="Labels with a misspelt id",
        fix=fix,
    )
