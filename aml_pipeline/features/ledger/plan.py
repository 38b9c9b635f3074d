"""Everything that features learn from the data, so that scoring can repeat it."""

from pydantic import BaseModel, ConfigDict

from aml_pipeline.features.ledger.money import Money
from aml_pipeline.features.ledger.windows import Window, duration_words


class CustomerPlan(BaseModel):
    """What the features of customers have learnt. The columns are those of the case table."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    past: int  # how far before its period a customer's own past reaches
    numbers: tuple[str, ...]
    categories: dict[str, tuple[str, ...]]
    turnover: str | None  # the column of the declared turnover
    peers: str | None  # the column whose value a customer's peers share


class FeaturePlan(BaseModel):
    """Times are microseconds."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    grain: int  # the step of the data's clock
    window_lengths: tuple[int, int, int]
    hindsight: int
    money: Money
    reporting_limits: tuple[float, ...]
    numbers: tuple[str, ...]  # the numeric attributes' columns
    categories: dict[str, tuple[str, ...]]  # by column, the values that have a feature each
    max_links: int
    customers: CustomerPlan | None = None

    @property
    def windows(self) -> tuple[Window, Window, Window]:
        short, medium, long = (Window(length, self.hindsight) for length in self.window_lengths)
        return short, medium, long

    @property
    def memory(self) -> int:
        """A counterparty is new after a longer silence than this.

        It exceeds the long window, so that monthly rent is not new after four weeks.
        """
        return 2 * self.window_lengths[-1]

    @property
    def memory_words(self) -> str:
        return duration_words(self.memory)

    @property
    def look_back(self) -> int:
        """The history that any feature needs, before a payment or an account's period."""
        own_past = self.customers.past if self.customers else 0
        return max(self.window_lengths[-1] + self.memory, own_past)
