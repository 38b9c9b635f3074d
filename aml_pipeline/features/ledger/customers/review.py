"""One review period of customers, and what their features have learnt from training."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from aml_pipeline.cases.ledger import Ledger
from aml_pipeline.errors import UserError
from aml_pipeline.features.ledger.accounts.period import Period
from aml_pipeline.features.ledger.own_fields import fit_categories, fit_numbers
from aml_pipeline.features.ledger.plan import CustomerPlan
from aml_pipeline.settings.clock import WEEK
from aml_pipeline.settings.parties import CustomersFile
from aml_pipeline.settings.review_periods import ReviewPeriods
from aml_pipeline.sources.tables import ATTRIBUTE

# A customer's own past is the longer of these two.
_PAST_PERIODS, _SHORTEST_PAST = 3, 12 * WEEK


@dataclass(frozen=True)
class Review:
    """`cases` are the period's rows of the case table. `ledger` also has the time before it."""

    period: Period
    cases: pl.DataFrame
    ledger: Ledger
    plan: CustomerPlan

    @cached_property
    def turnover(self) -> dict[str, np.ndarray]:
        """What each party sent and received, by its code."""
        return {verb: self.money(owners) for verb, owners in self.period.sides.items()}

    def money(self, owners: np.ndarray, where: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Each party's sum of the period's payments, or of those that `where` marks."""
        flows = self.period.flows
        units = self.period.inside(flows.units)
        return self.period.total(owners[where], units[where]) * flows.plan.money.unit


def fit_customer_plan(
    cases: pl.DataFrame,
    periods: ReviewPeriods | None,
    settings: CustomersFile | None,
    max_categories: int,
) -> CustomerPlan:
    """`cases` are those that may shape a model."""
    numbers, categories = fit_numbers(cases), fit_categories(cases, max_categories)
    listed = [ATTRIBUTE + name for name in settings.attributes] if settings else []
    turnovers = [c for c in listed if c in numbers and re.search("turnover|income", c.lower())]
    groupings = [column for column in listed if column in categories]
    if settings and settings.turnover:
        turnovers = [ATTRIBUTE + settings.turnover]
        if turnovers[0] not in numbers:
            raise UserError(
                f"customers.turnover is {settings.turnover!r}, which is not a column of numbers "
                "among customers.attributes. List it there, or correct its values."
            )
    if settings and settings.peers:
        groupings = [ATTRIBUTE + settings.peers]
    return CustomerPlan(
        past=max(_PAST_PERIODS * periods.longest, _SHORTEST_PAST) if periods else 0,
        numbers=numbers,
        categories=categories,
        turnover=next(iter(turnovers), None),
        peers=next(iter(groupings), None),
    )
