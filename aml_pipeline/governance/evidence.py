"""The labels that the promotion rule judges by, and who chose them."""

from dataclasses import dataclass
from functools import cached_property

import polars as pl

from aml_pipeline.engine.run import Run
from aml_pipeline.evaluation.metrics import has_evidence
from aml_pipeline.evaluation.origins import BY_MODEL
from aml_pipeline.evaluation.selection import FEW, is_silence_misleading
from aml_pipeline.model.archive import Archive
from aml_pipeline.model.summaries import Basis
from aml_pipeline.settings.clock import microseconds
from aml_pipeline.training.audit import Audit
from aml_pipeline.training.cases import CaseLabels, CaseTable
from aml_pipeline.training.origins import (
    alerted_cases,
    are_selected,
    case_origins,
    is_silence_licit,
)
from aml_pipeline.training.rule_alerts import RuleAlerts, has_rules
from aml_pipeline.training.split import SplitCases


@dataclass(frozen=True, eq=False)
class Evidence:
    """What is known of the cases from `start` on, or of the test part if that is None."""

    run: Run
    start: int | None = None

    @cached_property
    def every_case(self) -> pl.DataFrame:
        """The whole case table, with `row`, `period`, `part`, `label` and `mature`."""
        run, length = self.run, microseconds(self.run.settings.period)
        cases = (
            CaseTable(run)
            .table()
            .drop("part", strict=False)
            .hstack(SplitCases(run).parts(run.settings.seeds[0]))
        )
        return cases.with_row_index("row").with_columns(period=pl.col("time") // length * length)

    @cached_property
    def cases(self) -> pl.DataFrame:
        if self.start is None:
            return self.every_case.filter(part="test")
        cases = self.every_case.filter(pl.col("time") >= self.start)
        return cases.with_columns(label=pl.when(~self._is_remembered(self.start)).then("label"))

    def _is_remembered(self, start: int) -> pl.Expr:
        """A verdict without an end also covers later cases, where it would only test the memory.

        The split hides those that were learnt before the test. A model may have learnt more.
        """
        if "account_code" not in self.every_case.columns:
            return pl.lit(False)
        rows = CaseLabels(self.run).scan().filter("open_ended").select("row").collect()["row"]
        learnt = self.every_case[rows].filter(pl.col("time") < start, part="test")
        is_open = pl.col("row").is_in(rows.cast(pl.UInt32).implode())
        return is_open & pl.col("account_code").is_in(learnt["account_code"].implode())

    @property
    def labelled(self) -> pl.DataFrame:
        return self.cases.filter("mature").drop_nulls("label")

    @cached_property
    def reviewed(self) -> pl.DataFrame:
        """The cases with `origin`, `ruled`, `alerted`, and the columns that `illicit_total` reads.

        Silence stays licit only for a case that was raised, since nobody looked at the others.
        """
        run, cases = self.run, self.cases
        ruled = RuleAlerts(run).fired()["row"].to_list() if has_rules(run.settings.source) else []
        audit = Audit.of(run).cases.select("case_id", "chance", answer="label")
        is_reviewed = pl.col("origin").is_not_null() | pl.col("raised")
        return (
            cases.with_columns(
                origin=case_origins(run).gather(cases["row"]),
                ruled=pl.col("row").is_in(ruled),
                alerted=pl.col("case_id").is_in(alerted_cases(run)["case_id"].implode()),
            )
            .join(audit, "case_id", "left", maintain_order="left")
            .with_columns(pl.col("chance").fill_null(0), raised=pl.col("ruled") | pl.col("alerted"))
            .with_columns(
                label=pl.coalesce("answer", pl.when(is_reviewed).then("label")),
                answered=pl.col("answer").is_not_null(),
            )
        )

    @cached_property
    def basis(self) -> Basis:
        run, is_silent = self.run, is_silence_licit(self.run)
        if not (are_selected(run) or (is_silent and self._has_asked_for_reviews())):
            return "complete"
        is_whole = len(self.labelled) >= (1 - FEW) * int(self.cases["mature"].sum())
        if is_whole and not is_silent and len(self.labelled):
            return "complete"
        audited = self.reviewed.filter(pl.col("chance") > 0)["label"].drop_nulls()
        if has_evidence(audited.to_numpy(), run.settings.promotion_rule.min_illicit):
            return "audit"
        if is_silent:
            return "alerts" if is_silence_misleading(self.reviewed) else "complete"
        by_model = pl.col("origin").is_in(BY_MODEL).mean()
        shares = self.reviewed.drop_nulls("label").group_by("label").agg(by_model)["origin"]
        return "alerts" if (shares > FEW).any() else "others"

    def _has_asked_for_reviews(self) -> bool:
        return bool(Archive.of(self.run).alerts.all() or Audit.of(self.run).returned)

    @property
    def favours_champion(self) -> bool:
        """Whether a model's scores chose the labels, so that no plain figure on them is fair."""
        return self.basis in ("alerts", "audit")

    def whom(self) -> str:
        """A clause that says whom a plain figure on these labels is about, unless it is all."""
        if self.basis == "complete":
            return ""
        count, reviewed = self.cases["mature"].sum(), self.reviewed.filter("mature")
        reviewed = reviewed.drop_nulls("label")
        chosen = "that the rules raised" if reviewed["ruled"].all() else "that were reviewed"
        return f"; this is only about the {len(reviewed):,} of {count:,} cases {chosen}"
