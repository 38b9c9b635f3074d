"""From any source's tables to cases. Training and scoring both come through here."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import polars as pl
from pydantic import BaseModel

from aml_pipeline.cases.ledger import Ledger
from aml_pipeline.cases.table import Cases
from aml_pipeline.settings.cases import CaseSettings
from aml_pipeline.settings.clock import Clock, microseconds
from aml_pipeline.settings.sources import PaymentsSource, Source
from aml_pipeline.sources.tables import Tables
from aml_pipeline.tensors.csr import Csr

Unit = Literal["node", "payment", "account"]


class CaseRecipe(BaseModel):
    """What was settled about a dataset's cases when a model was trained."""

    unit: Unit
    labelled: Unit  # what the source's labels name
    clock: Clock
    links: CaseSettings
    external_accounts: list[str] = []
    review_period: int | None = None  # None where an account's case spans the whole file
    local_features: list[str] = []
    add_aggregates: bool = False  # Elliptic brings its own
    per_time: bool = False  # whether a node had a case for each time

    @property
    def spans_whole_file(self) -> bool:
        return self.unit == "account" and not self.review_period

    @classmethod
    def settle(cls, tables: Tables, source: Source, links: CaseSettings) -> "CaseRecipe":
        if not isinstance(source, PaymentsSource):
            return cls(
                unit="node",
                labelled="node",
                clock=tables.facts.clock,
                links=links,
                local_features=tables.facts.local_features,
                add_aggregates=source.format != "elliptic",
                per_time=tables.facts.per_time,
            )
        return cls(
            unit=source.unit,
            labelled=tables.facts.labelled,
            clock=tables.facts.clock,
            links=links,
            external_accounts=source.external_accounts,
            review_period=microseconds(source.review_period) if source.has_review_periods else None,
        )


@dataclass(frozen=True)
class CaseData:
    """Cases with the rows that their features are made from."""

    recipe: CaseRecipe
    cases: Cases
    rows: pl.DataFrame  # a graph's given features, or the ledger's payments
    parents: Csr | None = None  # of a graph

    @cached_property
    def ledger(self) -> Ledger:
        return Ledger(self.rows)


def build_cases(tables: Tables, recipe: CaseRecipe, linked: bool = True) -> CaseData:
    """Payments are `linked` only for the detectors that follow edges."""
    from aml_pipeline.cases.accounts import account_cases
    from aml_pipeline.cases.nodes import node_cases
    from aml_pipeline.cases.payments import payment_cases

    if recipe.unit == "node":
        nodes = node_cases(tables, recipe.links)
        return CaseData(recipe, nodes.cases, nodes.features, nodes.parents)
    ledger = Ledger.from_payments(tables["payments"], recipe.external_accounts)
    if recipe.unit == "payment":
        return CaseData(
            recipe, payment_cases(ledger, recipe.links if linked else None), ledger.payments
        )
    cases = account_cases(ledger, recipe.links, recipe.review_period, recipe.clock)
    return CaseData(recipe, cases, ledger.payments)
