"""Everything about a model but its weights."""

from typing import Any

from pydantic import BaseModel, ConfigDict

from aml_pipeline.cases.build import CaseRecipe
from aml_pipeline.features.ledger.money import UNNAMED
from aml_pipeline.features.ledger.plan import FeaturePlan
from aml_pipeline.features.ledger.rates import with_further_rates
from aml_pipeline.features.table import Feature
from aml_pipeline.kinds.base import CaseKind
from aml_pipeline.kinds.registry import kind_of
from aml_pipeline.model.reference import Reference
from aml_pipeline.settings.parties import PARTY_TABLES
from aml_pipeline.settings.sources import SOURCE_TYPES, LedgerSource, PaymentsSource, Source
from aml_pipeline.sources.tables import ATTRIBUTE


class Card(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    name: str  # the recipe, such as "gbdt-af 100% seed 0"
    source: dict[str, Any]  # how its rows were spelt, without any path
    cases: CaseRecipe
    plan: FeaturePlan | None
    features: list[Feature]
    local_only: bool
    sequence_length: int | None
    hops: int
    threshold: float
    reference: Reference
    ledger_start: int | None = None  # the time of the first payment that it was trained with
    ledger_gaps: dict[int, int] = {}  # the `long_gaps` of those payments

    @property
    def kind(self) -> CaseKind:
        return kind_of(self.cases)

    @property
    def context(self) -> int:
        """How long before a case the other cases that shape its score can lie."""
        return self.kind.context(self.hops)

    @property
    def look_back(self) -> int:
        """The history of rows that a case needs, before its own time."""
        periods, features = self.cases.periods, self.plan.look_back if self.plan else 0
        return self.context + (periods.longest if periods else 0) + features

    @property
    def hindsight(self) -> int:
        """How long after its time a case can be scored. An account's whole file has no after."""
        return self.plan.hindsight if self.plan and not self.cases.spans_whole_file else 0

    @property
    def time_zone(self) -> str:
        return self.source.get("time_zone", "UTC")

    @property
    def numeric_attributes(self) -> list[str]:
        categories = self.plan.categories if self.plan else {}
        return [
            name for name in self.source.get("attributes", []) if ATTRIBUTE + name not in categories
        ]

    @property
    def rated_currencies(self) -> list[str] | None:
        """None where its payments name no currency."""
        rates = self.plan.money.rates if self.plan else {}
        return sorted(rates.keys() - {UNNAMED}) or None

    def span_of_cases(self, first: int, last: int) -> tuple[int, int]:
        """The times of the cases that payments from `first` to `last` belong to."""
        periods = self.cases.periods
        return first, periods.span(last)[1] if periods else last

    def with_rates(self, given: dict[str, float]) -> "Card":
        """With the currencies that the settings have named since the model was trained."""
        if not self.plan:
            return self
        rates = with_further_rates(self.plan.money.rates, given)
        money = self.plan.money.model_copy(update={"rates": rates})
        return self.model_copy(update={"plan": self.plan.model_copy(update={"money": money})})

    def trained_source(self) -> Source:
        return SOURCE_TYPES[self.source["format"]](**self.source)

    def reading(self, source: Source) -> Source:
        """Today's paths and spelling, with the zone, accounts and attributes that the model knows.

        Numeric times keep the model's unit, unless the settings name one.
        """
        source = source.model_copy(update={"time_zone": self.time_zone})
        if not self.cases.clock.dated:
            source = source.with_default_unit(self.cases.clock.unit)
        if isinstance(source, PaymentsSource):
            source = source.model_copy(update={"account_case": self.source.get("account_case")})
            if source.calendar_zone != (then := self.trained_source()).calendar_zone:
                # Review periods decide what a bare date means.
                kept = {name: getattr(then, name) for name in ("unit", "review_period")}
                source = source.model_copy(update=kept)
        if not isinstance(source, LedgerSource) or not self.plan:
            return source
        attributes = self.source.get("attributes", [])
        text = [name for name in attributes if name not in self.numeric_attributes]
        parties = self.source.get("parties")
        trained = {"attributes": attributes, "text_attributes": text, "parties": parties}
        return source.model_copy(update=trained)


def describe_source(source: Source) -> dict[str, Any]:
    for_training = {"labels", "patterns", "rules"}
    described = source.model_dump(mode="json", exclude_unset=True, exclude=for_training)
    tables = (described.get(name) or {} for name in ("nodes", "edges", *PARTY_TABLES))
    for section in (described, *tables):
        if "path" in section:
            section["path"] = "."
        section.pop("sql", None)
        section.pop("s3_url", None)
    return described
