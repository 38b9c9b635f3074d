"""What a model's scores achieve on everyone, and on each group of customers."""

import hashlib

import numpy as np
import polars as pl

from aml_pipeline.cases.kyc import attributes_at, holders_at
from aml_pipeline.cases.ledger import SIDES
from aml_pipeline.engine.run import Run
from aml_pipeline.evaluation.audit.estimates import estimate
from aml_pipeline.evaluation.groups import figures_by_attribute
from aml_pipeline.evaluation.metrics import IS_TESTED, Figures
from aml_pipeline.evaluation.origins import BY_MODEL
from aml_pipeline.evaluation.selection import has_silence
from aml_pipeline.settings.clock import Clock
from aml_pipeline.sources.tables import ATTRIBUTE, whole
from aml_pipeline.training.audit import Audit, end_of_knowledge
from aml_pipeline.training.cases import CaseLabels, CaseTable
from aml_pipeline.training.cells import Cell
from aml_pipeline.training.origins import case_origins
from aml_pipeline.training.tables import ValidatedTables

NO_AUDIT: Figures = {"population": None, "audit": None}


def population_inputs(run: Run) -> list[object]:
    """For a fingerprint. Only the cases of parties hold their customers' attributes themselves."""
    reads_customers = CaseTable(run).kind.is_payment and CaseTable(run).recipe().knows_customers
    return [audit_inputs(run), reads_customers and ValidatedTables(run).digest()]


def audit_inputs(run: Run) -> list[object]:
    """For a fingerprint: the answers, and the other verdicts that limit their estimates."""
    if not Audit.of(run).returned:
        return []
    known = _audited(run).drop_nulls("known").select("case_id", "known").sort("case_id")
    return [Audit.of(run).inputs(), hashlib.sha256(known.write_csv().encode()).hexdigest()]


def _audited(run: Run) -> pl.DataFrame:
    """The cases that the audit speaks for, with the label that is `known` from any verdict.

    Silence is no verdict. Once the audit has overturned a clearance, the other clearances prove
    nothing, and likewise for reports.
    """
    audit = Audit.of(run)
    if not audit.returned:
        return audit.cases.with_columns(known=pl.lit(None, pl.Int8))
    labels = CaseLabels(run).before(end_of_knowledge(run))
    rows = labels["row"]
    labels = labels.with_columns(CaseTable(run).table("case_id")["case_id"].gather(rows))
    is_trusted = ~pl.col("label").is_in(list(audit.overturned()))
    known = labels.filter(case_origins(run).gather(rows).is_not_null(), is_trusted)
    return audit.cases.join(known.select("case_id", known="label"), "case_id", "left")


def population_figures(cell: Cell, cases: pl.DataFrame) -> Figures:
    """A result's `population`, `audit` and `by_attribute`, from every case as `cell` scores it."""
    run = cell.run
    recipe = CaseTable(run).recipe()
    cases = cases.with_row_index("row").with_columns(stands_for=_stands_for(cell, cases))
    is_fair = IS_TESTED
    if "origin" in cases.columns:  # labels that a model's scores chose would flatter each group
        is_fair &= ~pl.col("origin").is_in(BY_MODEL).fill_null(False)
        is_fair &= not has_silence(cases)  # without those labels, silence would pull it down
    cases = cases.filter(pl.col("stands_for") > 0).select(
        *("row", "case_id", "period", "flagged", "alerted", "stands_for"),
        verdict=pl.when(is_fair).then("label"),
    )
    cases = cases.join(_audited(run), "case_id", "left", maintain_order="left")
    groups = []
    if recipe.knows_customers:
        described = cases.hstack(_attributes(cell, cases["row"]).get_columns())
        groups = figures_by_attribute(described, run.settings.promotion_rule.min_illicit)
    return _audit_figures(cases.drop_nulls("chance"), recipe.clock) | {"by_attribute": groups}


def issued_figures(run: Run, issued: list[pl.LazyFrame]) -> Figures:
    """`population` and `audit` of issued scores, with case_id, period, flagged and alerted."""
    audit, clock = Audit.of(run), CaseTable(run).recipe().clock
    if not (issued and audit.returned):
        return dict(NO_AUDIT)
    cases = pl.concat(issued).unique("case_id", keep="last").join(_audited(run).lazy(), "case_id")
    return _audit_figures(cases.with_columns(stands_for=1).collect(), clock)


def _audit_figures(audited: pl.DataFrame, clock: Clock) -> Figures:
    """`population` and `audit`, from the cases that `estimate` needs, with alerted and period."""
    if not audited["label"].count():
        return dict(NO_AUDIT)
    periods = audited.select(first=pl.min("period"), last=pl.max("period")).row(0)
    audit = {
        "span": [clock.write(period) for period in periods],
        "cases": round(audited["stands_for"].sum()),
        "answers": audited["label"].count(),
        "illicit_answers": int(audited["label"].sum()),
        "blank": len(audited.filter(pl.col("asked") > 0, pl.col("label").is_null())),
        "at_budget": estimate(audited.with_columns(flagged="alerted")),
    }
    return {"population": estimate(audited), "audit": audit}


def _stands_for(cell: Cell, cases: pl.DataFrame) -> pl.Expr:
    """How many of the population each case stands for. One that the model knows stands for none.

    A random split tests only a share of the labelled cases, and those stand for the rest.
    """
    is_test = pl.col("part") == "test"
    if cell.run.settings.split.protocol != "random":
        return is_test.cast(pl.Float64)
    is_fitted = np.zeros(len(cases), bool)
    is_fitted[cell.budget().everything.rows] = True
    of_labelled = pl.when(is_test).then((pl.len() / is_test.sum()).over("label")).otherwise(0)
    return pl.when(pl.col("label").is_null()).then(pl.Series(~is_fitted)).otherwise(of_labelled)


def _attributes(cell: Cell, rows: pl.Series) -> pl.DataFrame:
    """Each case's customer as of its time. A payment's is who sent it, or else who received it."""
    step = CaseTable(cell.run)
    if not step.kind.is_payment:
        return step.table().select(pl.selectors.starts_with(ATTRIBUTE))[rows]
    parties = ValidatedTables(cell.run).load(owners=whole, customers=whole)
    payments = step.rows().select("time", *SIDES).collect()[rows]
    holders = [holders_at(parties["owners"], payments[side], payments["time"]) for side in SIDES]
    return attributes_at(parties["customers"], holders[0].fill_null(holders[1]), payments["time"])
