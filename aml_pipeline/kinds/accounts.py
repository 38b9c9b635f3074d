"""The bank's own accounts as cases, in each review period or over the whole ledger."""

from dataclasses import replace

import polars as pl

from aml_pipeline.cases.accounts import account_cases
from aml_pipeline.cases.build import CaseData
from aml_pipeline.cases.kyc import attributes_at, holders_at
from aml_pipeline.cases.labels import labels_by_payments, labels_by_period
from aml_pipeline.cases.ledger import SIDES, Ledger
from aml_pipeline.cases.table import Cases
from aml_pipeline.errors import UserError
from aml_pipeline.features.ledger.build import account_features, payment_features
from aml_pipeline.features.ledger.plan import FeaturePlan
from aml_pipeline.features.sequences import account_sequences
from aml_pipeline.features.table import FeatureTable
from aml_pipeline.kinds.base import Subject
from aml_pipeline.kinds.ledgers import LedgerKind
from aml_pipeline.settings.clock import FOREVER
from aml_pipeline.sources.tables import Tables
from aml_pipeline.tensors.slices import Sequences


class Accounts(LedgerKind):
    is_party = True

    def build(self, tables: Tables, linked: bool = True) -> CaseData:
        ledger = self.ledger(tables)
        cases = account_cases(ledger, self.recipe.links, self.recipe.periods)
        if self.recipe.knows_customers:
            table, known = cases.table, self.party_table(tables, "customers")
            attributes = attributes_at(known, self.customer_ids(tables, table), table["time"])
            cases = replace(cases, table=table.hstack(attributes.get_columns()))
        return CaseData(self.recipe, cases, ledger.payments)

    def customer_ids(self, tables: Tables, cases: pl.DataFrame) -> pl.Series:
        """The customer whose attributes each case has."""
        return holders_at(self.party_table(tables, "owners"), cases["account"], cases["time"])

    def labels(self, tables: Tables, cases: Cases, ledger: Ledger | None) -> pl.DataFrame:
        assert ledger is not None
        if tables.facts.labelled == "payment":
            return labels_by_payments(tables, cases.table, ledger)
        if tables.facts.labelled != self.recipe.unit:
            raise UserError(
                "The labels name customers, but the cases are accounts, and a customer's label "
                "says nothing about any one account. Set `unit: customer`, or label accounts."
            )
        return labels_by_period(tables, cases.table)

    def features(
        self, data: CaseData, plan: FeaturePlan | None, local_only: bool, rows: range
    ) -> FeatureTable:
        assert plan
        cases = data.cases.table[rows.start : rows.stop]
        return account_features(data.ledger, plan, cases, local_only)

    def sequences(self, data: CaseData, plan: FeaturePlan | None, length: int) -> Sequences:
        assert plan
        tokens = payment_features(data.ledger, plan, range(len(data.rows)), local_only=True).values
        return replace(account_sequences(data.ledger, data.cases, length), tokens=tokens)

    def context(self, hops: int) -> int:
        return 0 if self.recipe.periods else FOREVER

    def holding(self, payments: pl.DataFrame, data: CaseData) -> pl.Expr:
        rows = data.ledger.own.payments.filter(pl.col("id").is_in(payments["id"].implode()))
        codes = pl.concat(rows[f"{side}_code"] for side in SIDES)
        return pl.col("account_code").is_in(codes.implode())

    def subject(self, case_id: str) -> Subject:
        if not self.recipe.periods:
            return case_id, None, None
        party, _, period = case_id.rpartition("@")
        return party, *self.recipe.periods.span_named(period)

    def subjects(self, case_id: str) -> list[Subject]:
        party, first, last = self.subject(case_id)
        if not self.recipe.periods or first is None or last is None:
            return [(party, first, last)]
        parts: list[Subject] = []
        while first <= last:
            end = min(self.recipe.periods.span(first)[1], last)
            parts.append((party, first, end))
            first = end + 1
        return parts

    def reviewed_as(self, case_id: str) -> list[str]:
        periods = self.recipe.periods
        return [
            f"{party}@{periods.name(periods.span(first)[0])}"
            if periods and first is not None
            else party
            for party, first, _ in self.subjects(case_id)
        ]
