"""A ledger's payments as cases."""

from typing import Any

import polars as pl

from aml_pipeline.cases.build import CaseData
from aml_pipeline.cases.labels import labels_by_id
from aml_pipeline.cases.ledger import SIDES, Ledger
from aml_pipeline.cases.owners import owners
from aml_pipeline.cases.payments import payment_cases
from aml_pipeline.cases.table import Cases
from aml_pipeline.errors import UserError
from aml_pipeline.features.ledger.build import payment_features
from aml_pipeline.features.ledger.plan import FeaturePlan
from aml_pipeline.features.sequences import payment_sequences
from aml_pipeline.features.table import FeatureTable
from aml_pipeline.kinds.base import Subject
from aml_pipeline.kinds.ledgers import LedgerKind
from aml_pipeline.settings.clock import microseconds
from aml_pipeline.sources.tables import Tables
from aml_pipeline.tensors.slices import Sequences


class Payments(LedgerKind):
    is_payment = True

    def build(self, tables: Tables, linked: bool = True) -> CaseData:
        ledger = self.ledger(tables)
        cases = payment_cases(ledger, self.recipe.links if linked else None)
        return CaseData(self.recipe, cases, ledger.payments)

    def labels(self, tables: Tables, cases: Cases, ledger: Ledger | None) -> pl.DataFrame:
        if (named := tables.facts.labelled) != "payment":
            raise UserError(
                f"The labels name {named}s, but the cases are payments, and such a label says "
                f"nothing about any one payment. Set `unit: {named}`, or label payments."
            )
        return labels_by_id(tables, cases.table["case_id"])

    def features(
        self, data: CaseData, plan: FeaturePlan | None, local_only: bool, rows: range
    ) -> FeatureTable:
        assert plan
        return payment_features(data.ledger, plan, rows, local_only)

    def sequences(self, data: CaseData, plan: FeaturePlan | None, length: int) -> Sequences:
        return payment_sequences(data.ledger, length, microseconds(self.recipe.links.look_back))

    def context(self, hops: int) -> int:
        return hops * microseconds(self.recipe.links.look_back)

    def holding(self, payments: pl.DataFrame, data: CaseData) -> pl.Expr:
        return pl.col("case_id").is_in(payments["id"].implode())

    def subject(self, case_id: str) -> Subject:
        return case_id, None, None

    def with_parties(self, data: CaseData, cases: pl.DataFrame) -> pl.DataFrame:
        return cases.hstack(data.rows.select(SIDES)[cases["row"]].cast(pl.String))

    def with_alerted_party(self, cases: pl.DataFrame) -> pl.DataFrame:
        owner = pl.Series(owners(cases, cases["score"].to_numpy()))
        account = pl.when(owner == pl.col("sender_code")).then("sender").otherwise("receiver")
        return cases.with_columns(account=account, account_code=owner)

    def describe(self, case: dict[str, Any]) -> str:
        """The reasons speak of the sender and the receiver, so both are named."""
        return f"{super().describe(case)} from {case['sender']} to {case['receiver']}"
