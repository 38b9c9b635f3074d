"""How a ledger's payments become features."""

from pydantic import Field, PositiveFloat, field_validator

from aml_pipeline.settings.base import Duration, Section
from aml_pipeline.settings.clock import microseconds


class FeatureSettings(Section):
    """Features of ledgers. Graphs bring their own."""

    windows: list[Duration] | None = Field(
        None,
        description="A short, a medium and a long window of history; "
        "by default they follow the data's time grain and span.",
    )
    reporting_limits: list[PositiveFloat] = Field(
        [10_000], description="Amounts, in a payment's own currency, that launderers stay under."
    )
    exchange_rates: dict[str, PositiveFloat] = Field(
        {},
        description="The worth of one unit of each currency; "
        "needed for those that the ledger's own conversions do not link.",
    )
    max_categories: int = Field(
        8, ge=1, le=256, description="The commonest values of an attribute that get a column each."
    )
    max_links: int = Field(
        24, ge=2, le=1024, description="An account's latest links that a pattern search follows."
    )

    @field_validator("windows")
    @classmethod
    def _three_growing_windows(cls, windows: list[str] | None) -> list[str] | None:
        if windows is None:
            return None
        lengths = [microseconds(window) for window in windows]
        if len(lengths) != 3 or not 0 < lengths[0] < lengths[1] < lengths[2]:
            raise ValueError("give three durations, each longer than the last, as in [1d, 7d, 28d]")
        return windows
