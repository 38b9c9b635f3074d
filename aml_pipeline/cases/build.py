"""How a dataset's cases are made, and the cases together with the rows that they come from."""

from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property
from typing import Literal
from zoneinfo import ZoneInfo

import polars as pl
from pydantic import BaseModel, Field

from aml_pipeline.cases.ledger import Ledger
from aml_pipeline.cases.table import Cases
from aml_pipeline.errors import UserError
from aml_pipeline.settings.cases import CaseSettings
from aml_pipeline.settings.clock import DAY, Clock, microseconds
from aml_pipeline.settings.review_periods import (
    CALENDAR_PERIODS,
    CalendarPeriods,
    CalendarUnit,
    EvenPeriods,
    ReviewPeriods,
    TrailingWindows,
)
from aml_pipeline.settings.sources import PaymentsSource, Source
from aml_pipeline.sources.tables import Tables
from aml_pipeline.tensors.csr import Csr

Unit = Literal["node", "payment", "account", "customer"]


class CaseRecipe(BaseModel):
    """What was settled about a dataset's cases when a model was trained."""

    unit: Unit
    labelled: Unit  # what the source's labels name
    clock: Clock
    links: CaseSettings
    external_accounts: list[str] = []
    review_period: int | CalendarUnit | None = None  # None where a case spans the whole file
    time_zone: str = "UTC"  # of the calendar
    knows_own_accounts: bool = False  # otherwise every account that is not external is the bank's
    knows_customers: bool = False  # whether the cases have their customers' attributes
    local_features: list[str] = []
    add_aggregates: bool = False  # Elliptic brings its own
    per_time: bool = False  # whether a node had a case for each time
    # Only one night's scoring sets this, in place of the review periods.
    window: TrailingWindows | None = Field(None, exclude=True)

    @property
    def periods(self) -> ReviewPeriods | None:
        if self.window:
            return self.window
        if isinstance(self.review_period, str):
            return CalendarPeriods(self.review_period, self.time_zone)
        return EvenPeriods(self.review_period, self.clock) if self.review_period else None

    def read_time(self, moment: float | date, setting: str) -> int:
        """The time that a setting names. Without a zone, it is in that of the calendar, if any."""
        if isinstance(moment, date) and isinstance(self.review_period, str):
            if not isinstance(moment, datetime):
                moment = datetime(moment.year, moment.month, moment.day)
            moment = moment.replace(tzinfo=moment.tzinfo or ZoneInfo(self.time_zone))
        return self.clock.read(moment, setting)

    def read_night(self, moment: float | date, option: str) -> int:
        """A time in the night that scores this day. West of UTC, that is the next night."""
        if isinstance(self.review_period, str) and not isinstance(moment, datetime):
            return (self.read_time(moment, option) + DAY - 1) // DAY * DAY
        return self.read_time(moment, option)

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
            review_period=_review_period(source, tables.facts.clock),
            time_zone=source.time_zone,
            knows_own_accounts=bool(source.accounts or source.owners),
            knows_customers=bool(source.customers),
        )


def _review_period(source: PaymentsSource, clock: Clock) -> int | CalendarUnit | None:
    if not source.has_review_periods:
        return None
    for unit in CALENDAR_PERIODS:
        if source.review_period == unit:
            if not clock.dated:
                raise UserError(
                    f"review_period is {unit}, but this dataset's times are numbers and have no "
                    "calendar. Set it to a duration, such as 30d or 7d."
                )
            return unit
    return microseconds(source.review_period)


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
