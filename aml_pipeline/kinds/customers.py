"""Customers as cases. A customer is reviewed as an account is, over all of their accounts."""

import polars as pl

from aml_pipeline.cases.customers import between_customers
from aml_pipeline.cases.labels import labels_by_accounts
from aml_pipeline.cases.ledger import Ledger
from aml_pipeline.cases.table import Cases
from aml_pipeline.kinds.accounts import Accounts
from aml_pipeline.sources.tables import Tables


class Customers(Accounts):
    def ledger(self, tables: Tables) -> Ledger:
        return between_customers(super().ledger(tables), self.party_table(tables, "owners"))

    def customer_ids(self, tables: Tables, cases: pl.DataFrame) -> pl.Series:
        return cases["account"]

    def labels(self, tables: Tables, cases: Cases, ledger: Ledger | None) -> pl.DataFrame:
        if ledger is not None and tables.facts.labelled == "account":
            return labels_by_accounts(tables, cases.table, ledger)
        return super().labels(tables, cases, ledger)

    def evidence_order(self) -> pl.Expr:
        """Cash and card payments both go outside, and only the large ones matter."""
        return pl.col("amount").abs()
