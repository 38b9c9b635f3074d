"""The kind of a dataset's cases: nodes, payments, accounts or customers."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import polars as pl

from aml_pipeline.cases.build import CaseData, CaseRecipe
from aml_pipeline.cases.ledger import Ledger
from aml_pipeline.cases.table import Cases
from aml_pipeline.features.ledger.plan import FeaturePlan
from aml_pipeline.features.table import FeatureTable
from aml_pipeline.sources.tables import Tables
from aml_pipeline.tensors.slices import Sequences

# What a verdict names, and the first and last time of the activity if the verdict must say so.
Subject = tuple[str, int | None, int | None]
# Gives the payments or edges that an alert shows, from the alert's cases.
Evidence = Callable[[pl.DataFrame], list[dict[str, Any]]]
MOST_EVIDENCE = 30  # payments or edges in one alert


@dataclass(frozen=True)
class CaseKind(ABC):
    """Everything that differs between the kinds. Training and scoring both come through here."""

    recipe: CaseRecipe

    has_ledger: ClassVar[bool] = True
    # Whether each payment is a case, so that features can be made for any stretch of rows.
    is_payment: ClassVar[bool] = False
    # Whether a case is a party's payments over a stretch of time, from `start` to `time`.
    is_party: ClassVar[bool] = False

    @abstractmethod
    def build(self, tables: Tables, linked: bool = True) -> CaseData:
        """The cases with their ids and edges. Without `linked`, the edges may be left out."""

    @abstractmethod
    def labels(self, tables: Tables, cases: Cases, ledger: Ledger | None) -> pl.DataFrame:
        """The labelled cases, in CASE_LABEL_SCHEMA. Only parties need the `ledger`."""

    @abstractmethod
    def features(
        self, data: CaseData, plan: FeaturePlan | None, local_only: bool, rows: range
    ) -> FeatureTable:
        """The features of the consecutive cases `rows`. A graph has no plan."""

    @abstractmethod
    def sequences(self, data: CaseData, plan: FeaturePlan | None, length: int) -> Sequences:
        """The sequence of every case. Only parties need the plan, for their tokens."""

    @abstractmethod
    def context(self, hops: int) -> int:
        """How long before a case the other cases within `hops` edges of it can lie."""

    @abstractmethod
    def probe(self, data: CaseData, chosen: np.ndarray) -> Tables:
        """The rows around the chosen cases, without their ids."""

    @abstractmethod
    def subject(self, case_id: str) -> Subject:
        """What a verdict must say in order to settle the case."""

    @abstractmethod
    def evidence(self, data: CaseData, plan: FeaturePlan | None, alerted: pl.DataFrame) -> Evidence:
        """Prepares the evidence for one period's alerted cases."""

    def subjects(self, case_id: str) -> list[Subject]:
        """The subject, cut at the ends of review periods, so that each gets its own verdict."""
        return [self.subject(case_id)]

    def reviewed_as(self, case_id: str) -> list[str]:
        """The cases that a verdict on this one labels. A trailing window can overlap two."""
        return [case_id]

    def holding(self, payments: pl.DataFrame, data: CaseData) -> pl.Expr:
        """Marks the cases of `data` that any of `payments` belongs to. A graph has none."""
        return pl.lit(False)

    def with_parties(self, data: CaseData, cases: pl.DataFrame) -> pl.DataFrame:
        """Adds the names of each case's parties, where the table with `row` lacks them."""
        return cases

    def with_alerted_party(self, cases: pl.DataFrame) -> pl.DataFrame:
        """Adds `account`, whom each case's alert names, to one period's alerted cases."""
        return cases

    def describe(self, case: dict[str, Any]) -> str:
        """Names the case that an alert's reasons are about."""
        return f"{self.recipe.unit} {case['case_id']}"
